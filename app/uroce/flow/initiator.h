/* SPDX-License-Identifier: BSD-3-Clause */
/* A flow at the initiator, the side that added it. All of this runs on the main lcore. */
#pragma once

#include "offer.h"
#include "traffic.h"

struct flow {
	struct endpoint endpoint;
	struct flow_params params;
	struct offer offer;
	enum flow_state state;
	bool start_wanted;    /* start as soon as it is connected */
	uint32_t unconnected; /* QPs */
	uint32_t remote_key;
	char reason[FLOW_ERROR_LENGTH]; /* why the flow has failed, or will once it drains */
};

/* Begins to connect. The caller has set `params`, `offer`, and the endpoint's `dev` and `plan`. */
int initiator_create(struct flow *flow, unsigned int first_engine);
/* Starts the flow, now or once it is connected. Returns false if it has failed. */
bool initiator_start(struct flow *flow);
void initiator_stop(struct flow *flow);
bool initiator_is_active(const struct flow *flow);
void initiator_report(const struct flow *flow, struct flow_report *report);
/* How many flows have ever failed. Any thread may call this. */
unsigned int initiator_failures(void);
