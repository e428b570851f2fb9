/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Answers a telemetry request. Both servers call control_handle_request for the table's commands.
 * server.c calls it through control_respond, which adds the commands that DPDK has built in.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "call.h"

json_t *control_handle_request(const struct control *control, const struct control_command *command,
			       const char *params)
{
	char copy[CONTROL_REQUEST_LIMIT];
	struct control_call call;
	json_t *reply = NULL;

	if (strlen(command->path) + strlen(",") + strlen(params) >= CONTROL_REQUEST_LIMIT)
		return control_error_reply("the request is too long: use at most 1022 bytes");
	snprintf(copy, sizeof(copy), "%s", params);
	if (control_parse_params(&call, control, command, copy) == 0)
		reply = control_run(&call);
	return reply != NULL ? reply : control_error_reply(call.error);
}

const char *control_help(const struct control_command *command, char help[CONTROL_STRING_LENGTH])
{
	const struct control_param *params = control_params(command);
	size_t description_length = strlen(command->help) + strlen(". ");
	char text[2 * CONTROL_STRING_LENGTH];

	snprintf(text, sizeof(text), "%s. %s", command->help,
		 params->key != NULL ? "Parameters: " : "Takes no parameters");
	for (const struct control_param *param = params; param->key != NULL; param++) {
		const char *comma = param == params ? "" : ",";

		if (param == params && param->required)
			control_append(text, sizeof(text), "%s", param->key);
		else if (param->type == CONTROL_SWITCH)
			control_append(text, sizeof(text), "[,%s]", param->key);
		else if (param->required)
			control_append(text, sizeof(text), "%s%s=", comma, param->key);
		else
			control_append(text, sizeof(text), "[%s%s=]", comma, param->key);
	}
	/* If only one of the two fits, the parameters are worth more than the description. */
	if (strlen(text) >= CONTROL_STRING_LENGTH &&
	    strlen(text + description_length) < CONTROL_STRING_LENGTH)
		return control_escape(text + description_length, help, CONTROL_STRING_LENGTH);
	return control_escape(text, help, CONTROL_STRING_LENGTH);
}

json_t *control_hello(void)
{
	return json_pack("{sssisi}", "version", "uroce " UROCE_VERSION, "pid", getpid(),
			 "max_output_len", CONTROL_MAX_MESSAGE);
}

static json_t *list_paths(const struct control *control)
{
	json_t *paths = json_pack("[sss]", "/", "/help", "/info");

	for (unsigned int i = 0; i < control->command_count; i++)
		if (control->commands[i]->path != NULL)
			control_array_add(paths, json_string(control->commands[i]->path));
	return paths;
}

static json_t *help_for_path(const struct control *control, const char *path)
{
	const struct control_command *command = control_find(control, path);
	char help[CONTROL_STRING_LENGTH];

	if (*path == '\0' || strcmp(path, "/help") == 0)
		return json_pack("{ss}", "/help", "Describe a command. Parameters: its path");
	if (strcmp(path, "/") == 0)
		return json_pack("{ss}", path, "List the commands. Takes no parameters");
	if (strcmp(path, "/info") == 0)
		return json_pack("{ss}", path, "Describe this process. Takes no parameters");
	if (command == NULL)
		return json_null();
	return json_pack("{ss}", path, control_help(command, help));
}

static json_t *sync_settings(const struct control *control)
{
	int error = 0;

	for (unsigned int i = 0; i < control->device_count; i++) {
		int result = uroce_device_sync_settings(control->devices[i]);

		if (result != 0)
			error = result;
		control_wait_for_next_step(control->devices[i]);
	}
	return error == 0 ? json_object() : control_error_reply(strerror(-error));
}

/* Returns JSON's null for an unknown path, as DPDK does. */
static json_t *dispatch_request(const struct control *control, const char *path, const char *params)
{
	const struct control_command *command = control_find(control, path);

	if (command != NULL)
		return control_handle_request(control, command, params);
	if (strcmp(path, "/") == 0)
		return list_paths(control);
	if (strcmp(path, "/help") == 0)
		return help_for_path(control, params);
	if (strcmp(path, "/info") == 0)
		return control_hello();
	if (strcmp(path, SYNC_SETTINGS_REQUEST) == 0)
		return sync_settings(control);
	return json_null();
}

char *control_respond(const struct control *control, const char *request)
{
	char *params = strndupa(request, CONTROL_REQUEST_LIMIT);
	const char *path = strsep(&params, ",");
	json_t *message = json_object();
	int result = json_object_set_new_nocheck(message, path,
						 dispatch_request(control, path, params ?: ""));
	bool out_of_memory = control_test_and_clear_oom();
	char *text = NULL;

	if (result == 0 && !out_of_memory)
		text = control_format_json(message);
	json_decref(message);
	return text;
}
