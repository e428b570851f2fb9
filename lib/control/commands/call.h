/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps of a call, which the two parsers share. */
#pragma once

#include <sys/un.h>

#include "control.h"

extern const struct control_command control_device_commands[];
extern const struct control_command control_stats_commands[];
extern const struct control_command control_qp_commands[];
extern const struct control_command control_optional_commands[];
extern const struct control_command control_set_commands[];
extern const struct control_command control_mr_commands[];
extern const struct control_command control_impair_commands[];
extern const struct control_command control_capture_commands[];

#define CONTROL_MAX_QPN 0xffffff
#define CONTROL_QPN_PARAM                                                                          \
	{.key = "qpn", .required = true, .max = CONTROL_MAX_QPN, .help = "The QP's number"}

void call_begin(struct control_call *call, const struct control *control,
		const struct control_command *command);
/* The parameter whose key is the first `length` bytes of `key`, or NULL. */
const struct control_param *call_find_param(const struct control_command *command, const char *key,
					    size_t length);
int call_set(struct control_call *call, const struct control_param *param, const char *text);
/* Fails, for a key that the command lacks. */
int call_refuse_key(struct control_call *call, const char *key);
/* Fails if a required parameter is missing, unless its bit is in `excused`. */
int call_check_required(struct control_call *call, uint32_t excused);

/* Those of the call's device. */
struct control_drivers call_drivers(const struct control_call *call);
/* After a change to the device's link: returns once every engine obeys it. */
void control_await_engines(struct uroce_device *device);

/* answer.c */
/* Telemetry cuts a request to this length, so one that reaches it may have lost its end. */
#define CONTROL_CUT_REQUEST 1023
/* What processes of a shared device ask each other after a change. */
#define FOLLOW_REQUEST "/follow"

/* One page of the reply, or {"error": TEXT}. */
json_t *control_answer(const struct control *control, const struct control_command *command,
		       const char *params);
const char *control_help(const struct control_command *command, char help[CONTROL_STRING_LENGTH]);
json_t *control_greeting(void);

/* server.c */
struct sockaddr_un control_socket_address(int directory, const char *name);

/* relay.c */
/* Runs the call where its command's reach says. */
json_t *call_relay(struct control_call *call);
/* After a change to a shared device: returns once its other processes obey it, if they answer. */
int call_alert_others(struct control_call *call);

/* Adds the values that a parameter can have to `words`, as in control_suggest. */
void suggest_values(const struct control *control, const struct control_param *param,
		    json_t *words);
