/* SPDX-License-Identifier: BSD-3-Clause */
/* What the console's files share. */
#pragma once

#include "console.h"
#include "control_syntax.h"

struct session {
	const struct control *control;
	struct input *keyboard; /* while commands come from a terminal */
	bool json;
	bool failed;
	json_t *baselines; /* the values at `clear stats`; see stats_view.c */
	json_t *shown;	   /* the flows as the last `wait` saw them */
};

extern struct session session;

/* Handlers. A handler that has no reply returns json_null(). */
json_t *quit(struct control_call *call);
json_t *clear_stats(struct control_call *call);
json_t *wait_for_flows(struct control_call *call);
json_t *sleep_for_seconds(struct control_call *call);

/* If the call is of a testpmd command that stands for another, makes it a call of that one. */
void testpmd_resolve(struct control_call *call);

/* Lists the commands that begin with the words, or explains the only one. */
int print_help(const struct control_words *words, char error[CONTROL_STRING_LENGTH]);

/* Subtracts the values at the last `clear stats` from a reply of /rdma/stats. */
void subtract_baseline(struct control_call *call, json_t *values);

/* These print a reply. For DEVICE|all, the reply is {DEVICE: REPLY}. */
void print_reply(struct control_call *call, json_t *reply);
void print_stats(struct control_call *call, json_t *reply);
/* Prints the items of /rdma/flow/list. */
void print_flows(json_t *flows);
