/* SPDX-License-Identifier: BSD-3-Clause */
/* Queries a flow's target, and takes in its answers. */
#include <string.h>

#include "base/addr.h"
#include "device/engine.h"
#include "initiator.h"

/* The time from an answer to the next query: while the flow sends, and while it only waits. */
#define SENDING_INTERVAL_NS (100 * NS_PER_MS)
#define WAITING_INTERVAL_NS (20 * NS_PER_MS)

static bool has_queries(const struct flow *flow)
{
	return flow->params.both || plan_may_lose(&flow->endpoint.plan);
}

static bool is_sending(const struct flow *flow)
{
	return flow->state == FLOW_RUNNING && !flow->senders_have_ended;
}

static void on_timer(struct timer *timer)
{
	remote_ask(container_of(timer, struct flow, remote.timer));
}

static void ask_later(struct flow *flow)
{
	struct uroce_engine *engine = main_engine(flow->endpoint.dev);

	if (flow->remote.id != NULL ||
	    (flow->state != FLOW_CONNECTING && flow->state != FLOW_RUNNING))
		return;
	flow->remote.timer.expired = on_timer;
	timer_set(&engine->transport.wheel, &flow->remote.timer,
		  uroce_engine_now(engine) +
			  (is_sending(flow) ? SENDING_INTERVAL_NS : WAITING_INTERVAL_NS));
}

/*
 * A query may overtake messages on another queue. So a count that lacks some is final only when two
 * answers after the end agree. A repeated query sees messages that were sent after `sent` was
 * noted, and so too few losses: before the end, `lost` only rises.
 */
static void take_count(struct flow *flow, uint64_t arrived)
{
	struct remote *remote = &flow->remote;
	uint64_t received = arrived - remote->arrived_before;
	uint64_t lost = remote->sent - RTE_MIN(received, remote->sent);

	remote->count_is_final =
		flow->senders_have_ended &&
		(lost == 0 || (remote->answered_after_end && arrived == remote->arrived));
	remote->answered_after_end = flow->senders_have_ended;
	remote->arrived = arrived;
	if (remote->count_is_final || lost > remote->lost)
		remote->lost = lost;
}

static void take_answer(struct flow *flow, const uint8_t *data)
{
	struct remote *remote = &flow->remote;
	struct answer answer;

	answer_read(&answer, data);
	remote->process = answer.process;
	if (plan_may_lose(&flow->endpoint.plan) && !remote->count_is_final)
		take_count(flow, answer.arrived);
	if (flow->params.both) {
		remote->reverse_is_connected = answer.is_connected;
		remote->reverse_is_active = answer.is_active;
		remote->reverse = answer.totals;
	}
}

/*
 * UC and UD go on sending whatever the path does. But nobody could stop a reverse flow whose
 * initiator has died.
 */
static void take_silence(struct flow *flow)
{
	const char *peer = ADDR_TEXT(&flow->params.to);
	struct remote *remote = &flow->remote;

	if (plan_may_lose(&flow->endpoint.plan) && !remote->count_is_final)
		take_count(flow, remote->arrived);
	if (is_sending(flow) && !flow_is_reverse(flow))
		return;
	if (flow->params.both)
		flow_fail(flow, "%s stopped answering, so the other direction's result is unknown",
			  peer);
	else
		flow_fail(flow, "%s stopped answering, so what it has not confirmed counts as lost",
			  peer);
}

static void on_cm_event(const struct uroce_cm_event *event)
{
	struct flow *flow = event->context;
	char reason[FLOW_ERROR_LENGTH];

	flow->remote.id = NULL;
	if (event->type == UROCE_CM_REPLY)
		take_answer(flow, event->data);
	else if (event->type != UROCE_CM_REJECTED)
		take_silence(flow);
	else if (rejection_text(event, reason)[0] != '\0')
		flow_fail(flow, "at %s: %s", ADDR_TEXT(&flow->params.to), reason);
	else
		flow_fail(flow, "%s", event->detail);
	uroce_cm_destroy(event->id);
	initiator_advance(flow);
	ask_later(flow);
}

void remote_ask(struct flow *flow)
{
	struct query query = {
		.process = flow->offer.process,
		.flow_id = flow->offer.flow_id,
		.run_number = flow->run_number,
		.stop = flow->stop_wanted,
		.engine = flow->endpoint.workers[0]->lane - flow->endpoint.dev->lanes,
		.params = flow->params,
	};
	/* With the messages' class, a query stays behind them in a switch's queues. */
	struct uroce_cm_path path = {.peer = flow->params.to,
				     .source = flow->params.from,
				     .port = FLOW_CM_PORT,
				     .traffic_class = flow->params.dscp << 2,
				     .type = UROCE_QP_UD};
	uint8_t data[UROCE_CM_UD_REQUEST_DATA];
	struct uroce_cm_params cm_params = {.data = data, .data_length = sizeof(data)};
	int error;

	if (!has_queries(flow))
		return;
	remote_cancel(flow);
	flow->remote.sent = initiator_messages(flow);
	query_write(&query, data);
	error = uroce_cm_connect(uroce_device_cm(flow->params.device), &path, &cm_params,
				 on_cm_event, flow, &flow->remote.id);
	if (error != 0)
		flow_fail(flow, "can't ask the peer for its results: %s", strerror(-error));
}

void remote_begin_count(struct flow *flow)
{
	struct remote *remote = &flow->remote;

	if (!has_queries(flow))
		return;
	remote_cancel(flow);
	remote->arrived_before = remote->arrived;
	remote->lost = 0;
	remote->answered_after_end = false;
	remote->count_is_final = false;
	ask_later(flow);
}

void remote_begin_run(struct flow *flow)
{
	if (!flow->params.both)
		return;
	flow->remote.reverse_is_active = true;
	flow->remote.reverse = (struct flow_totals){0};
	remote_ask(flow);
}

void remote_cancel(struct flow *flow)
{
	timer_remove(&flow->remote.timer);
	if (flow->remote.id != NULL)
		uroce_cm_destroy(flow->remote.id);
	flow->remote.id = NULL;
}
