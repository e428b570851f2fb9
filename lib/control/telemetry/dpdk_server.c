/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Serves the command table through DPDK's telemetry, for uroce. DPDK silently drops what does not
 * fit in a reply, so this file checks each step of converting one.
 */
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <rte_common.h>
#include <rte_telemetry.h>
#include <rte_version.h>

#include "base/host.h"
#include "call.h"

#if RTE_VERSION < RTE_VERSION_NUM(23, 3, 0, 0)
#define RTE_TEL_UINT_VAL RTE_TEL_U64_VAL
#define rte_tel_data_add_array_uint rte_tel_data_add_array_u64
#define rte_tel_data_add_dict_uint rte_tel_data_add_dict_u64
#endif

/* A telemetry callback has no argument and can't be unregistered, so it finds the table here. */
static const struct control *_Atomic served;
static atomic_uint running_commands;

/* The nested containers of a reply. DPDK frees them, but only if the reply is sent. */
struct parts {
	struct rte_tel_data *data[2 * RTE_TEL_MAX_ARRAY_ENTRIES];
	unsigned int count;
};

static int convert_container(json_t *container, struct rte_tel_data *data, struct parts *parts);

static int convert_array(json_t *array, struct rte_tel_data *data)
{
	bool of_strings = json_is_string(json_array_get(array, 0));
	char text[CONTROL_STRING_LENGTH];
	json_t *value;
	size_t index;

	rte_tel_data_start_array(data, of_strings ? RTE_TEL_STRING_VAL : RTE_TEL_UINT_VAL);
	json_array_foreach (array, index, value) {
		int result = -EINVAL;

		if (json_is_integer(value))
			result = rte_tel_data_add_array_uint(data, json_integer_value(value));
		else if (json_is_string(value))
			result = rte_tel_data_add_array_string(
				data, control_escape(json_string_value(value), text, sizeof(text)));
		if (result != 0)
			return result;
	}
	return 0;
}

/* NOLINTBEGIN(misc-no-recursion): the recursion is only as deep as a handler nests its reply. */
static int add_container(struct rte_tel_data *data, const char *key, json_t *container,
			 struct parts *parts)
{
	struct rte_tel_data *part;
	int result;

	if (parts->count == RTE_DIM(parts->data))
		return -ENOSPC;
	part = rte_tel_data_alloc();
	if (part == NULL)
		return -ENOMEM;
	parts->data[parts->count++] = part;
	result = convert_container(container, part, parts);
	if (result != 0)
		return result;
	return rte_tel_data_add_dict_container(data, key, part, 0);
}

static int add_member(struct rte_tel_data *data, const char *key, json_t *value,
		      struct parts *parts)
{
	char text[CONTROL_STRING_LENGTH];

	if (json_is_integer(value))
		return rte_tel_data_add_dict_uint(data, key, json_integer_value(value));
	if (json_is_real(value))
		return rte_tel_data_add_dict_int(data, key, (int)json_real_value(value));
	if (json_is_string(value))
		return rte_tel_data_add_dict_string(
			data, key, control_escape(json_string_value(value), text, sizeof(text)));
	return add_container(data, key, value, parts);
}

static int convert_container(json_t *container, struct rte_tel_data *data, struct parts *parts)
{
	const char *key;
	json_t *value;

	if (json_is_array(container))
		return convert_array(container, data);
	if (!json_is_object(container))
		return -EINVAL;
	rte_tel_data_start_dict(data);
	json_object_foreach (container, key, value) {
		int result = add_member(data, key, value, parts);

		if (result != 0)
			return result;
	}
	return 0;
}
/* NOLINTEND(misc-no-recursion) */

/* Puts the whole reply into `data`, or else an error. */
static void set_reply(json_t *reply, struct rte_tel_data *data)
{
	struct parts parts = {0};
	int result;

	if (reply == NULL)
		result = -ENOMEM;
	else if (control_write_json(NULL, reply) > CONTROL_MAX_REPLY)
		result = -ENOSPC;
	else
		result = convert_container(reply, data, &parts);
	if (result == 0)
		return;
	while (parts.count > 0)
		rte_tel_data_free(parts.data[--parts.count]);
	rte_tel_data_start_dict(data);
	rte_tel_data_add_dict_string(data, "error",
				     result == -ENOMEM ? CONTROL_NO_MEMORY
						       : "telemetry can't carry the whole reply");
}

static int handle_command(const char *path, const char *params, struct rte_tel_data *data)
{
	const struct control *control;
	json_t *reply;

	running_commands++;
	control = served;
	if (control != NULL)
		reply = control_handle_request(control, control_find(control, path), params ?: "");
	else
		reply = control_error_reply("shutting down");
	running_commands--;
	set_reply(reply, data);
	json_decref(reply);
	return 0;
}

static int register_command(const struct control_command *command)
{
	char help[CONTROL_STRING_LENGTH];

	return rte_telemetry_register_cmd(command->path, handle_command,
					  control_help(command, help));
}

int control_telemetry_open(const struct control *control)
{
	static unsigned int registered;

	served = control;
	for (; registered < control->command_count; registered++) {
		const struct control_command *command = control->commands[registered];
		int result = command->path != NULL ? register_command(command) : 0;

		if (result != 0)
			return result;
	}
	return 0;
}

bool control_telemetry_try_close(void)
{
	served = NULL;
	return running_commands == 0;
}

void control_telemetry_close(void)
{
	while (!control_telemetry_try_close())
		nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
}
