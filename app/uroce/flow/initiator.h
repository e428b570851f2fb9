/* SPDX-License-Identifier: BSD-3-Clause */
/* A flow at the initiator, the side that added it. All of this runs on the main lcore. */
#pragma once

#include "offer.h"
#include "remote.h"
#include "traffic.h"

struct flow {
	struct endpoint endpoint;
	struct flow_params params;
	struct offer offer;
	enum flow_state state;
	bool start_wanted; /* start as soon as it is connected */
	bool stop_wanted;
	bool is_warming_up;
	bool senders_have_ended;
	uint32_t run_number;  /* from 1 on */
	uint32_t unconnected; /* QPs */
	uint32_t remote_key;
	char reason[FLOW_ERROR_LENGTH]; /* why the flow has failed, or will once it drains */
	struct remote remote;
};

static inline struct sender *flow_sender(const struct flow *flow, unsigned int index)
{
	return container_of(flow->endpoint.workers[index], struct sender, worker);
}

static inline bool flow_is_reverse(const struct flow *flow)
{
	return flow->offer.flow_id & FLOW_REVERSE_BIT;
}

/* Begins to connect. The caller has set `params`, `offer`, and the endpoint's `dev` and `plan`. */
int initiator_create(struct flow *flow, unsigned int first_engine);
/* The flow is freed later, once the engines have destroyed its QPs. */
void initiator_destroy(struct flow *flow);
/* Starts the flow, now or once it is connected. Returns false if it has failed. */
bool initiator_start(struct flow *flow);
void initiator_stop(struct flow *flow);
bool initiator_is_active(const struct flow *flow);
/* How many flows have ever failed. Any thread may call this. */
unsigned int initiator_failures(void);

/* For remote.c. */

/* Moves the flow on if it has all that it waits for. */
void initiator_advance(struct flow *flow);
/*
 * Records the first reason for a failure. A running flow drains before it fails, and a flow that is
 * done fails only if it is started again.
 */
void flow_fail(struct flow *flow, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The sentence of a peer's rejection, with only printable characters. */
const char *rejection_text(const struct uroce_cm_event *event, char text[FLOW_ERROR_LENGTH]);

/* report.c */

void initiator_report(const struct flow *flow, struct flow_report *report);
/* The messages that this end has completed in the warm-up or the run. */
uint64_t initiator_messages(const struct flow *flow);
