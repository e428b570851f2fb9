/* SPDX-License-Identifier: BSD-3-Clause */
/* A target's answers to its initiator's queries, and the reverse flow that those drive. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "quota.h"
#include "table.h"
#include "target.h"

#define REFUSE(reason, ...) (snprintf(reason, FLOW_ERROR_LENGTH, __VA_ARGS__), false)

static struct receiver *receiver_at(const struct target *target, unsigned int index)
{
	return container_of(target->endpoint.workers[index], struct receiver, worker);
}

static void refuse(struct uroce_cm_id *id, const char *reason)
{
	uroce_cm_reject(id, reason, strnlen(reason, UROCE_CM_UD_REPLY_DATA));
	uroce_cm_destroy(id);
}

/* The reverse flow has the plan of the forward one, and the query has the rest. */
static struct flow_params reverse_params(const struct target *target, const struct query *query)
{
	const struct plan *plan = &target->endpoint.plan;
	struct flow_params params = query->params;

	params.device = target->endpoint.dev->device;
	params.to = target->peer->addr;
	params.op = plan->op;
	params.type = plan->type;
	params.pace_kbps = plan->pace_kbps;
	params.size = plan->size;
	params.qps = plan->qps;
	params.depth = plan->depth;
	params.lcore = FLOW_ANY_LCORE;
	params.peer_lcore = FLOW_ANY_LCORE;
	params.source_port = plan->source_port;
	params.fault = plan->fault;
	params.buffer = plan->buffer;
	params.verify = plan->verify;
	params.odp = plan->odp;
	params.prefetch = plan->prefetch;
	return params;
}

static bool create_reverse(struct target *target, const struct query *query, char *reason)
{
	struct flow_device *dev = target->endpoint.dev;
	struct flow draft = {.params = reverse_params(target, query), .endpoint.dev = dev};
	struct plan *plan = &draft.endpoint.plan;
	struct flow *flow;
	int error;

	for (unsigned int i = 0; i < FLOW_MAX_SIZES; i++)
		if (draft.params.sizes.bytes[i] > draft.params.size)
			return REFUSE(reason, "a size is larger than the flow's offer said");
	if (plan_create(&draft.params, plan, reason) != 0)
		return false;
	if (!quota_allows(plan, reason)) {
		uroce_device_count_limit_refusal(dev->device);
		return false;
	}
	draft.offer = (struct offer){
		.plan = *plan,
		.process = flow_table.process,
		.flow_id = offer_reverse_id(query->process, query->flow_id),
		.lcore = FLOW_ANY_LCORE,
		.engine = query->engine,
	};
	flow = malloc(sizeof(*flow));
	if (flow != NULL) {
		*flow = draft;
		error = initiator_create(flow, target->endpoint.workers[0]->lane - dev->lanes);
	} else {
		error = uroce_device_count_error(dev->device, -ENOMEM);
	}
	if (error != 0) {
		free(flow);
		return REFUSE(reason, "%s", endpoint_strerror(error));
	}
	quota_reserve(plan);
	quota_set_established();
	target->reverse = flow;
	return true;
}

/* Returns false, with `reason`, if the reverse flow can't be had. */
static bool drive_reverse(struct target *target, const struct query *query, char *reason)
{
	/* Only an established connection shows that the peer has the address that it claims. */
	if (!target->endpoint.plan.both || !target->is_established)
		return true;
	if (target->reverse == NULL && !create_reverse(target, query, reason))
		return false;
	if (query->run_number > target->reverse->run_number)
		initiator_start(target->reverse);
	if (query->stop && query->run_number == target->reverse->run_number)
		initiator_stop(target->reverse);
	return true;
}

static void send_answer(const struct target *target, struct uroce_cm_id *id)
{
	struct answer answer = {.process = flow_table.process};
	uint8_t data[UROCE_CM_UD_REPLY_DATA];

	if (target->reverse != NULL) {
		struct flow_report report;

		initiator_report(target->reverse, &report);
		if (report.state == FLOW_FAILED) {
			refuse(id, report.reason);
			return;
		}
		answer.is_connected = report.state != FLOW_CONNECTING;
		answer.is_active = report.active;
		answer.totals = report.totals;
	}
	for (unsigned int i = 0; i < target->endpoint.worker_count; i++)
		answer.arrived += receiver_at(target, i)->arrived;
	answer_write(&answer, data);
	uroce_cm_accept(id, &(struct uroce_cm_params){.data = data, .data_length = sizeof(data)});
	uroce_cm_destroy(id);
}

static void on_counted(struct uroce_work *work)
{
	struct endpoint *endpoint = container_of(work, struct receiver, counted)->worker.endpoint;
	struct target *target = container_of(endpoint, struct target, endpoint);

	if (--target->counting != 0)
		return;
	if (!endpoint->dying)
		send_answer(target, target->waiting);
	target->waiting = NULL;
	endpoint_put(endpoint);
}

/* Each engine counts for its own QPs. A query that replaces another shares its count. */
static void count_and_answer(struct target *target, struct uroce_cm_id *id)
{
	if (target->waiting != NULL)
		uroce_cm_ignore(target->waiting);
	target->waiting = id;
	if (target->counting != 0)
		return;
	target->endpoint.references++;
	target->counting = target->endpoint.worker_count;
	for (unsigned int i = 0; i < target->endpoint.worker_count; i++)
		uroce_engine_post(target->endpoint.workers[i]->lane->engine,
				  &receiver_at(target, i)->count);
}

void answer_query(const struct uroce_cm_event *event)
{
	char reason[FLOW_ERROR_LENGTH];
	struct target *target = NULL;
	struct uroce_qp_attr attr;
	struct query query;

	/* A query that waits for its count has an event if its sender's process exits. */
	if (event->type != UROCE_CM_REQUEST)
		return;
	uroce_cm_qp_attr(event->id, &attr);
	if (query_read(&query, event->data))
		target = target_find(peer_find(event->context, &attr.peer, query.process),
				     query.flow_id);
	/* The initiator admits a reverse flow only from the address that it knows us by. */
	query.params.from = attr.source;
	if (target == NULL)
		refuse(event->id, "the flow is unknown, so the uroce there may have restarted");
	else if (!drive_reverse(target, &query, reason))
		refuse(event->id, reason);
	else if (plan_may_lose(&target->endpoint.plan))
		count_and_answer(target, event->id);
	else
		send_answer(target, event->id);
}

void answer_init(struct target *target)
{
	for (unsigned int i = 0; i < target->endpoint.worker_count; i++)
		receiver_init(receiver_at(target, i), on_counted);
}

void answer_fini(struct target *target)
{
	if (target->waiting != NULL)
		uroce_cm_ignore(target->waiting);
	if (target->reverse == NULL)
		return;
	quota_release(&target->reverse->endpoint.plan, true);
	initiator_destroy(target->reverse);
}
