/* SPDX-License-Identifier: BSD-3-Clause */
/* What the commands for the impairment, the bottleneck and DCQCN have in common. */
#include <errno.h>
#include <string.h>

#include "call.h"
#include "device/settings.h"
#include "shared_impairment.h"
#include "transport/congestion/cc_params.h"

bool call_has_only_device(const struct control_call *call)
{
	for (unsigned int i = 1; call->command->params[i].key != NULL; i++)
		if (call->args[i].text != NULL)
			return false;
	return true;
}

bool call_take_number(const struct control_call *call, const char *key, uint32_t *number)
{
	if (control_given(call, key))
		*number = control_number(call, key);
	return control_given(call, key);
}

int call_change_setting(struct control_call *call, int (*change)(struct control_call *call))
{
	int error;

	if (call_has_only_device(call))
		return 0;
	do
		error = change(call);
	while (error == -EAGAIN);
	if (error != 0 && call->error[0] == '\0')
		control_error(call->error, "can't change the setting: %s", strerror(-error));
	if (error != 0)
		return error;
	control_wait_for_next_step(call->device);
	return call_sync_others(call);
}

static int reset_settings(struct uroce_device *device)
{
	const struct stats_store *store = device_store(device);
	static const struct uroce_impair_settings unimpaired;
	struct uroce_impair_settings impairment;
	struct bottleneck_settings bottleneck;
	struct cc_params params;
	int error = shared_impairment_store(device, shared_impairment_load(device, &impairment),
					    &unimpaired);

	if (error == 0)
		error = device_set_bottleneck(device, device_get_bottleneck(device, &bottleneck),
					      (struct bottleneck_settings){0});
	if (error == 0)
		error = cc_params_store(store, cc_params_load(store, &params), &cc_default_params);
	return error;
}

int control_reset_settings(struct uroce_device *device)
{
	int error;

	if (stats_setting_changes(device_store(device)) == 0)
		return 0;
	do
		error = reset_settings(device);
	while (error == -EAGAIN);
	return error;
}

int call_parse_spec(struct control_spec *parsed, const struct control_command *command,
		    const char *spec)
{
	parsed->command = (struct control_command){.params = command->params + 1};
	if (snprintf(parsed->text, sizeof(parsed->text), "%s", spec) >= (int)sizeof(parsed->text))
		return control_error(parsed->call.error, "it is too long");
	return control_parse_params(&parsed->call, NULL, &parsed->command, parsed->text);
}
