/* SPDX-License-Identifier: BSD-3-Clause */
/* The command that sets a bottleneck, whose parameters also serve uroce-run's --bottleneck. */
#include <string.h>

#include "call.h"
#include "device/settings.h"

static const struct bottleneck_settings cleared = {0, BOTTLENECK_DEFAULT, BOTTLENECK_DEFAULT,
						   BOTTLENECK_DEFAULT};

static json_t *describe_bottleneck(struct uroce_device *device)
{
	struct bottleneck_settings settings;
	json_t *reply = json_object();

	device_get_bottleneck(device, &settings);
	settings = bottleneck_resolve(settings);
	control_set_number(reply, "enabled", settings.mbps != 0);
	control_set_number(reply, "rate", settings.mbps);
	control_set_number(reply, "queue", settings.queue_bytes);
	control_set_number(reply, "ecn_min", settings.ecn_min);
	control_set_number(reply, "ecn_max", settings.ecn_max);
	return reply;
}

static int apply_args(struct control_call *call, struct bottleneck_settings *settings)
{
	bool sizes_queue = false;

	if (settings->mbps == 0 || control_number(call, "off"))
		*settings = cleared;
	call_take_number(call, "rate", &settings->mbps);
	sizes_queue |= call_take_number(call, "queue", &settings->queue_bytes);
	sizes_queue |= call_take_number(call, "ecn_min", &settings->ecn_min);
	sizes_queue |= call_take_number(call, "ecn_max", &settings->ecn_max);
	if (settings->mbps == 0 && sizes_queue)
		return control_error(call->error, "the bottleneck is off: give it a rate, in Mb/s");
	if (settings->ecn_min != BOTTLENECK_DEFAULT && settings->ecn_min > settings->ecn_max)
		return control_error(call->error, "ecn_min %u is above ecn_max %u",
				     settings->ecn_min, settings->ecn_max);
	return 0;
}

static int change_bottleneck(struct control_call *call)
{
	struct bottleneck_settings settings;
	uint32_t seen = device_get_bottleneck(call->device, &settings);

	if (apply_args(call, &settings) < 0)
		return -EINVAL;
	return device_set_bottleneck(call->device, seen, settings);
}

static json_t *set_bottleneck(struct control_call *call)
{
	if (call_change_setting(call, change_bottleneck) < 0)
		return NULL;
	return describe_bottleneck(call->device);
}

const struct control_command control_bottleneck_commands[] = {
	{
		.path = "/rdma/bottleneck",
		.syntax = "bottleneck DEVICE",
		.help = "Queue what arrives, as a switch's port does",
		.params = CONTROL_PARAMS(CONTROL_DEVICE_PARAM,
					 {"off", CONTROL_SWITCH, .help = "Clear every setting"},
					 {"rate", .min = 1, .max = BOTTLENECK_MAX_MBPS,
					  .help = "Mb/s at which the queue drains"},
					 {"queue", .min = 1, .max = BOTTLENECK_MAX_BYTES,
					  .help = "Bytes that the queue holds"},
					 {"ecn_min", .max = BOTTLENECK_MAX_BYTES,
					  .help = "Bytes of queue at which marks begin"},
					 {"ecn_max", .max = BOTTLENECK_MAX_BYTES,
					  .help = "Bytes of queue above which all is marked"}),
		.handler = set_bottleneck,
	},
	{0},
};

int control_parse_bottleneck(const char *spec, struct bottleneck_settings *settings,
			     char error[CONTROL_STRING_LENGTH])
{
	struct control_spec parsed;

	*settings = cleared;
	if (call_parse_spec(&parsed, control_bottleneck_commands, spec) < 0 ||
	    apply_args(&parsed.call, settings) < 0)
		return control_error(error, "%s", parsed.call.error);
	if (settings->mbps == 0)
		return control_error(error, "it needs a rate, in Mb/s");
	return 0;
}
