/* SPDX-License-Identifier: BSD-3-Clause */
/* One call of a command: its arguments, their parser for telemetry, and running the handler. */
#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "call.h"
#include "control_sockets.h"

void call_begin(struct control_call *call, const struct control *control,
		const struct control_command *command)
{
	const struct control_param *params = control_params(command);

	*call = (struct control_call){.control = control, .command = command};
	for (unsigned int i = 0; params[i].key != NULL; i++) {
		assert(i < CONTROL_MAX_PARAMS);
		call->args[i].number = params[i].default_number;
	}
}

const struct control_param *call_find_param(const struct control_command *command, const char *key,
					    size_t length)
{
	for (const struct control_param *param = control_params(command); param->key; param++)
		if (strlen(param->key) == length && strncasecmp(param->key, key, length) == 0)
			return param;
	return NULL;
}

/* A device also answers to its DPDK port's number, as in testpmd. */
static bool has_name(const struct control *control, const struct uroce_device *device,
		     const char *name)
{
	const struct uroce_link_port *port = uroce_device_link(device)->port;
	char number[CONTROL_NUMBER_LENGTH];

	if (strcasecmp(control_device_name(device), name) == 0)
		return true;
	if (port != NULL) {
		snprintf(number, sizeof(number), "%u", port->id);
		return strcmp(number, name) == 0;
	}
	/* The processes of a shared device may each have a name of their own for it. */
	return control->device_count == 1 && uroce_device_directory(device) >= 0 &&
	       strcasecmp(LOCAL_DEVICE, name) == 0;
}

static int find_device(struct control_call *call, const char *name)
{
	char known[2 * CONTROL_STRING_LENGTH] = "";

	for (unsigned int i = 0; i < call->control->device_count; i++) {
		const char *candidate = control_device_name(call->control->devices[i]);

		if (has_name(call->control, call->control->devices[i], name)) {
			call->device = call->control->devices[i];
			return 0;
		}
		control_append(known, sizeof(known), "%s%s", i == 0 ? ": use " : ", ", candidate);
	}
	return control_error(call->error, "unknown device '%s'%s", CONTROL_QUOTE(name), known);
}

int call_set(struct control_call *call, const struct control_param *param, const char *text)
{
	struct control_value *value = &call->args[param - call->command->params];
	int result;

	if (value->text != NULL)
		return control_error(call->error, "%s is given twice", param->key);
	result = control_parse_value(param, text, value, call->error);
	if (result == 0 && param->type == CONTROL_DEVICE)
		return find_device(call, text);
	return result;
}

int call_unknown_key(struct control_call *call, const char *key)
{
	return control_error(call->error, "unknown parameter '%s'", CONTROL_QUOTE(key));
}

int call_check_required(struct control_call *call, uint32_t excused)
{
	const struct control_param *params = control_params(call->command);
	char takes[CONTROL_STRING_LENGTH];

	for (unsigned int i = 0; params[i].key != NULL; i++)
		if (params[i].required && call->args[i].text == NULL &&
		    !(excused & (UINT32_C(1) << i)))
			return control_error(call->error, "missing parameter '%s': %s",
					     params[i].key, control_describe(&params[i], takes));
	return 0;
}

/* Parses "key=value", the bare key of a switch, or the bare value of a required first parameter. */
static int parse_field(struct control_call *call, char *field, bool is_first)
{
	const struct control_param *param = control_params(call->command);
	const char *key = control_trim(strsep(&field, "="));

	if (field == NULL && is_first && param->required)
		return call_set(call, param, key);
	if (field == NULL && *key == '\0')
		return 0;
	param = call_find_param(call->command, key, strlen(key));
	if (param == NULL)
		return call_unknown_key(call, key);
	if (field == NULL && param->type == CONTROL_SWITCH)
		return call_set(call, param, "1");
	return call_set(call, param, field != NULL ? control_trim(field) : "");
}

static bool begins_with_digit(const char *text)
{
	return isdigit((unsigned char)text[strspn(text, " \t")]);
}

/* Cuts the next field off `params`. A list of numbers has commas of its own, and is one field. */
static char *next_field(const struct control_command *command, char **params)
{
	char *key = *params + strspn(*params, " \t");
	const struct control_param *param = call_find_param(command, key, strcspn(key, "=, \t"));
	char *field = *params;

	if (param != NULL && param->type == CONTROL_NUMBERS)
		for (char *comma = strchr(field, ',');
		     comma != NULL && begins_with_digit(comma + 1); comma = strchr(*params, ','))
			*params = comma + 1;
	strsep(params, ",");
	return field;
}

int control_parse_params(struct control_call *call, const struct control *control,
			 const struct control_command *command, char *params)
{
	const struct control_param *names = call_find_param(command, "names", strlen("names"));

	call_begin(call, control, command);
	if (*control_trim(params) == '\0')
		params = NULL;
	for (bool is_first = true; params != NULL; is_first = false) {
		int result;

		/* The value of `names` has commas of its own, so it is the rest of the request. */
		if (names != NULL && !is_first)
			result = call_set(call, names, strsep(&params, ""));
		else
			result = parse_field(call, next_field(command, &params), is_first);
		if (result < 0)
			return result;
	}
	return call_check_required(call, 0);
}

static unsigned int param_index(const struct control_call *call, const char *key)
{
	const struct control_param *param = call_find_param(call->command, key, strlen(key));

	assert(param != NULL);
	return param - call->command->params;
}

const struct control_value *control_arg(const struct control_call *call, const char *key)
{
	return &call->args[param_index(call, key)];
}

uint64_t control_number(const struct control_call *call, const char *key)
{
	return control_arg(call, key)->number;
}

bool control_given(const struct control_call *call, const char *key)
{
	return control_arg(call, key)->text != NULL;
}

struct link_wrappers call_wrappers(const struct control_call *call)
{
	const struct control *control = call->control;

	for (unsigned int i = 0; i < control->device_count && control->wrappers != NULL; i++)
		if (control->devices[i] == call->device)
			return control->wrappers[i];
	return (struct link_wrappers){0};
}

static void do_nothing(void *argument)
{
}

void control_wait_for_engine(struct uroce_engine *engine)
{
	/* The first call may run in a step that began before the change. The second can't. */
	uroce_engine_call(engine, do_nothing, NULL);
	uroce_engine_call(engine, do_nothing, NULL);
}

void control_wait_for_next_step(struct uroce_device *device)
{
	struct uroce_engine *engine;

	for (unsigned int i = 0; (engine = uroce_device_engine(device, i)) != NULL; i++)
		control_wait_for_engine(engine);
}

json_t *control_check_complete(struct control_call *call, json_t *reply)
{
	bool out_of_memory = control_test_and_clear_oom();

	if (reply != NULL && !out_of_memory)
		return reply;
	/* A handler that returns NULL without an error has run out of memory. */
	if (reply == NULL && call->error[0] != '\0')
		return NULL;
	json_decref(reply);
	if (call->control->device_count != 0)
		uroce_device_count_error(
			call->device != NULL ? call->device : call->control->devices[0], -ENOMEM);
	return control_fail(call, CONTROL_NO_MEMORY);
}

json_t *control_run(struct control_call *call)
{
	json_t *reply;

	call->error[0] = '\0';
	if (call->command->runs_on != CONTROL_ON_CALLER &&
	    uroce_device_directory(call->device) >= 0)
		reply = call_forward(call);
	else
		reply = call->command->handler(call);
	return control_check_complete(call, reply);
}

json_t *control_run_all(struct control_call *call)
{
	json_t *reply = control_run(call);

	while (json_object_get(reply, "next") != NULL) {
		struct control_call next_call = *call;
		json_t *page;

		next_call.args[param_index(call, "from")].number =
			control_get_number(reply, "next");
		page = control_run(&next_call);
		if (page == NULL) {
			json_decref(reply);
			return control_fail(call, "%s", next_call.error);
		}
		control_merge_page(reply, page);
		reply = control_check_complete(call, reply);
	}
	return reply;
}
