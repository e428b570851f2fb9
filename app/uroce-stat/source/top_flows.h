/* SPDX-License-Identifier: BSD-3-Clause */
/* The flows of an instance that are most worth watching. */
#pragma once

#include "top_n.h"

#define FLOW_STATES 5

extern const char *const flow_state_names[FLOW_STATES];

/* Start with all zeros. */
struct top_flows {
	struct top_n top;
	size_t in_state[FLOW_STATES]; /* of all flows, when `top` was picked */
};

/*
 * Reads at most `most` flows, as {ID: ITEM}: the active ones, then the failed, then the rest, and
 * of each kind the newest first. NULL on failure, and for an instance without the flow commands.
 */
json_t *top_flows_read(struct instance *instance, size_t most);
