/* SPDX-License-Identifier: BSD-3-Clause */
/* What the commands, their two parsers and the two servers share inside lib/control. */
#pragma once

#include "control.h"

extern const struct control_command control_device_commands[];
extern const struct control_command control_stats_commands[];
extern const struct control_command control_qp_commands[];
extern const struct control_command control_optional_commands[];
extern const struct control_command control_set_commands[];
extern const struct control_command control_mr_commands[];
extern const struct control_command control_impair_commands[];
extern const struct control_command control_bottleneck_commands[];
extern const struct control_command control_cc_commands[];
extern const struct control_command control_capture_commands[];

#define CONTROL_MAX_QPN 0xffffff
#define CONTROL_QPN_PARAM                                                                          \
	{.key = "qpn", .required = true, .max = CONTROL_MAX_QPN, .help = "The QP's number"}

/* commands/call.c */

/* Starts a call, with each parameter at its default. */
void call_begin(struct control_call *call, const struct control *control,
		const struct control_command *command);
/* The parameter whose key is the first `length` bytes of `key`, or NULL. */
const struct control_param *call_find_param(const struct control_command *command, const char *key,
					    size_t length);
/* Parses `text` as the value of `param`. */
int call_set(struct control_call *call, const struct control_param *param, const char *text);
/* Fails the call because the command has no parameter `key`. */
int call_unknown_key(struct control_call *call, const char *key);
/* Fails if a required parameter is missing, unless its bit is in `excused`. */
int call_check_required(struct control_call *call, uint32_t excused);

/* The impairment and the capture in the link of the call's device. */
struct link_wrappers call_wrappers(const struct control_call *call);

/* telemetry/request.c */
/* DPDK cuts a request to this length, so a request that reaches it may have lost its end. */
#define CONTROL_REQUEST_LIMIT 1023
/* The request by which a process of the local device makes another apply new settings. */
#define SYNC_SETTINGS_REQUEST "/follow"

/* Parses `params` and runs the command. Returns one page of the reply, or {"error": TEXT}. */
json_t *control_handle_request(const struct control *control, const struct control_command *command,
			       const char *params);
/* The command's text for /help. */
const char *control_help(const struct control_command *command, char help[CONTROL_STRING_LENGTH]);
/* The first message to a new client, which is also the reply to /info. */
json_t *control_hello(void);

/* commands/setting.c */

bool call_has_only_device(const struct control_call *call);
/* Stores the parameter in `*number` if it is given, and returns whether it is. */
bool call_take_number(const struct control_call *call, const char *key, uint32_t *number);
/*
 * Unless the call only asks, runs `change` until it returns other than -EAGAIN, and waits until
 * the device's processes have applied the setting. Fails the call if `change` fails.
 */
int call_change_setting(struct control_call *call, int (*change)(struct control_call *call));

/* A call without a device, from an option. */
struct control_spec {
	struct control_call call;
	struct control_command command;
	char text[CONTROL_REQUEST_LIMIT + 1];
};

/* Parses `spec`, which is what follows the device in a request for `command`. */
int call_parse_spec(struct control_spec *parsed, const struct control_command *command,
		    const char *spec);

/* telemetry/forward.c */
/* Runs the call in the process that its command's `runs_on` names. */
json_t *call_forward(struct control_call *call);
/* Runs the call in one other process. */
json_t *call_ask_process(struct control_call *call, struct uroce_process process);
/* Makes the device's other processes apply its settings now. A silent one is no failure. */
int call_sync_others(struct control_call *call);

/* commands/suggest.c */
/* Adds the values that a parameter can have to `words`, as in control_suggest. */
void suggest_values(const struct control *control, const struct control_param *param,
		    json_t *words);
