/* SPDX-License-Identifier: BSD-3-Clause */
/* A flow, at the end that added it. All of this runs on the main lcore. */
#pragma once

#include "offer.h"
#include "traffic.h"

struct flow {
	struct end end;
	struct flow_params params;
	struct offer offer;
	enum flow_state state;
	bool start_wanted;
	uint32_t unconnected;
	uint32_t remote_key;
	char reason[FLOW_ERROR_LENGTH]; /* set while it still runs, if it is going to fail */
};

/* The flow has its end's host and plan, its params and its offer. It begins to connect. */
int initiator_create(struct flow *flow, unsigned int first_engine);
/* Returns whether it can run. */
bool initiator_start(struct flow *flow);
void initiator_stop(struct flow *flow);
bool initiator_is_active(const struct flow *flow);
void initiator_report(const struct flow *flow, struct flow_report *report);
/* Safe from any thread. */
unsigned int initiator_failures(void);
