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
	json_t *baselines; /* see stats_view.c */
	json_t *shown;	   /* see wait.c */
};

extern struct session session;

/* Handlers. Those that have no reply return json_null(). */
json_t *clear_stats(struct control_call *call);
json_t *wait_for_flows(struct control_call *call);
json_t *sleep_a_while(struct control_call *call);

/* Prints the commands that begin with the words, or all about one. */
int print_help(const struct control_words *words, char error[CONTROL_STRING_LENGTH]);

/* Takes away from a reply of /rdma/stats what `clear stats` saw. */
void subtract_baseline(struct control_call *call, json_t *values);

/* Views. For DEVICE|all, the reply is {DEVICE: REPLY}. */
void print_reply(struct control_call *call, json_t *reply);
void print_stats(struct control_call *call, json_t *reply);
/* Takes the items of /rdma/flow/list. */
void print_flows(json_t *flows);
