/* SPDX-License-Identifier: BSD-3-Clause */
/* The command that shows and sets DCQCN's parameters. */
#include "call.h"
#include "device/settings.h"
#include "transport/congestion/cc_params.h"

#define TAKE(name, ...) call_take_number(call, #name, &params.name);
#define SHOW(name, ...) control_set_number(reply, #name, params.name);
#define PARAM(name, least, most, value, text)                                                      \
	{#name, (most) == 1 ? CONTROL_FLAG : CONTROL_NUMBER, .min = (least), .max = (most),        \
	 .help = (text)},

static int change_params(struct control_call *call)
{
	const struct stats_store *store = device_store(call->device);
	struct cc_params params;
	uint32_t seen = cc_params_load(store, &params);

	if (control_number(call, "reset"))
		params = cc_default_params;
	CC_PARAMS(TAKE)
	return cc_params_store(store, seen, &params);
}

static json_t *set_cc(struct control_call *call)
{
	struct cc_params params;
	json_t *reply;

	if (call_change_setting(call, change_params) < 0)
		return NULL;
	cc_params_load(device_store(call->device), &params);
	reply = json_object();
	CC_PARAMS(SHOW)
	return reply;
}

const struct control_command control_cc_commands[] = {
	{
		.path = "/rdma/cc",
		.syntax = "set cc DEVICE",
		.help = "Set DCQCN's parameters",
		.params = CONTROL_PARAMS(CONTROL_DEVICE_PARAM,
					 {"reset", CONTROL_SWITCH, .help = "Restore every default"},
					 CC_PARAMS(PARAM){0}),
		.handler = set_cc,
	},
	{0},
};
