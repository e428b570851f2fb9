/* SPDX-License-Identifier: BSD-3-Clause */
/* The command table: filling it, and finding a command. */
#include <assert.h>
#include <errno.h>
#include <string.h>

#include "base/mapping.h"
#include "call.h"
#include "uroce_times.h"

void control_init(struct control *control, struct uroce_device *const *devices, unsigned int count)
{
	*control = (struct control){
		.devices = devices,
		.device_count = count,
		.timeout_ns = FORWARD_TIMEOUT_NS,
	};
	control_add(control, control_device_commands);
	control_add(control, control_stats_commands);
	control_add(control, control_optional_commands);
	control_add(control, control_qp_commands);
	control_add(control, control_set_commands);
	control_add(control, control_mr_commands);
	control_add(control, control_impair_commands);
	control_add(control, control_bottleneck_commands);
	control_add(control, control_cc_commands);
	control_add(control, control_capture_commands);
}

void control_add(struct control *control, const struct control_command *commands)
{
	for (; commands->syntax != NULL; commands++) {
		assert(control->command_count < CONTROL_MAX_COMMANDS);
		control->commands[control->command_count++] = commands;
	}
}

const struct control_command *control_find(const struct control *control, const char *path)
{
	for (unsigned int i = 0; i < control->command_count; i++) {
		const struct control_command *command = control->commands[i];

		if (command->path != NULL && strcmp(command->path, path) == 0)
			return command;
	}
	return NULL;
}

const struct control_param *control_params(const struct control_command *command)
{
	static const struct control_param none;

	return command->params != NULL ? command->params : &none;
}

const char *control_device_name(const struct uroce_device *device)
{
	struct uroce_device_info info;

	uroce_device_query(device, &info);
	return info.name;
}

const char *control_explain_stats_store(int error)
{
	if (error == -EBUSY)
		return "a program under an older uroce still uses the runtime directory. End it "
		       "first; its counts stay";
	if (error == -EPROTO)
		return "another version of uroce has used the runtime directory. Remove uroce0 "
		       "from $UROCE_RUNTIME_DIR, or else /dev/shm/uroce-*";
	return mapping_explain(error);
}
