/* SPDX-License-Identifier: BSD-3-Clause */
/* Telemetry's requests and replies, whatever carries them. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands/call.h"

json_t *control_answer(const struct control *control, const struct control_command *command,
		       const char *params)
{
	char copy[CONTROL_CUT_REQUEST];
	struct control_call call;
	json_t *reply = NULL;

	if (strlen(command->path) + strlen(",") + strlen(params) >= CONTROL_CUT_REQUEST)
		return control_error_reply("the request is too long: use at most 1022 bytes");
	snprintf(copy, sizeof(copy), "%s", params);
	if (control_parse_params(&call, control, command, copy) == 0)
		reply = control_run(&call);
	return reply != NULL ? reply : control_error_reply(call.error);
}

const char *control_help(const struct control_command *command, char help[CONTROL_STRING_LENGTH])
{
	const struct control_param *params = control_params(command);
	char whole[2 * CONTROL_STRING_LENGTH];

	snprintf(whole, sizeof(whole), "%s. %s", command->help,
		 params->key != NULL ? "Parameters: " : "Takes no parameters");
	for (const struct control_param *param = params; param->key != NULL; param++) {
		if (param == params && param->required)
			control_append(whole, sizeof(whole), "%s", param->key);
		else if (param->type == CONTROL_SWITCH)
			control_append(whole, sizeof(whole), "[,%s]", param->key);
		else
			control_append(whole, sizeof(whole), param->required ? "%s%s=" : "[%s%s=]",
				       param == params ? "" : ",", param->key);
	}
	return control_escape(whole, help, CONTROL_STRING_LENGTH);
}

json_t *control_greeting(void)
{
	return json_pack("{sssisi}", "version", "uroce " UROCE_VERSION, "pid", getpid(),
			 "max_output_len", CONTROL_MAX_MESSAGE);
}

static json_t *list_paths(const struct control *control)
{
	json_t *paths = json_pack("[sss]", "/", "/help", "/info");

	for (unsigned int i = 0; i < control->command_count; i++)
		if (control->commands[i]->path != NULL)
			control_push(paths, json_string(control->commands[i]->path));
	return paths;
}

static json_t *help_on(const struct control *control, const char *path)
{
	const struct control_command *command = control_find(control, path);
	char help[CONTROL_STRING_LENGTH];

	if (*path == '\0' || strcmp(path, "/help") == 0)
		return json_pack("{ss}", "/help", "Describe a command. Parameters: its path");
	if (strcmp(path, "/") == 0)
		return json_pack("{ss}", path, "List the commands. Takes no parameters");
	if (strcmp(path, "/info") == 0)
		return json_pack("{ss}", path, "Describe this process. Takes no parameters");
	return command != NULL ? json_pack("{ss}", path, control_help(command, help)) : json_null();
}

static json_t *follow(const struct control *control)
{
	int error = 0;

	for (unsigned int i = 0; i < control->device_count; i++) {
		error = uroce_device_sync_settings(control->devices[i]) ?: error;
		control_await_engines(control->devices[i]);
	}
	return error == 0 ? json_object() : control_error_reply(strerror(-error));
}

/* A null: no such command. */
static json_t *reply_to(const struct control *control, const char *path, const char *params)
{
	const struct control_command *command = control_find(control, path);

	if (command != NULL)
		return control_answer(control, command, params);
	if (strcmp(path, "/") == 0)
		return list_paths(control);
	if (strcmp(path, "/help") == 0)
		return help_on(control, params);
	if (strcmp(path, "/info") == 0)
		return control_greeting();
	return strcmp(path, FOLLOW_REQUEST) == 0 ? follow(control) : json_null();
}

char *control_respond(const struct control *control, const char *request)
{
	char *params = strndupa(request, CONTROL_CUT_REQUEST);
	const char *path = strsep(&params, ",");
	json_t *whole = json_object();
	int result =
		json_object_set_new_nocheck(whole, path, reply_to(control, path, params ?: ""));
	char *text = !control_take_loss() && result == 0 ? control_format_json(whole) : NULL;

	json_decref(whole);
	return text;
}
