/* SPDX-License-Identifier: BSD-3-Clause */
/* The initiator's state machine: connecting a flow's QPs, running it, and failing it. */
#include "initiator.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_byteorder.h>

#include "base/addr.h"
#include "base/host.h"
#include "transport/qp/type.h"
#include "wire/time_code.h"

static atomic_uint failures;

static struct flow *flow_of(struct endpoint *endpoint)
{
	return container_of(endpoint, struct flow, endpoint);
}

static void command_all(struct flow *flow, enum sender_command command)
{
	for (unsigned int i = 0; i < flow->endpoint.worker_count && flow->state == FLOW_RUNNING;
	     i++)
		sender_command(flow_sender(flow, i), command);
}

static void stop_run(struct flow *flow, enum sender_command command)
{
	bool is_news = flow->state == FLOW_RUNNING && !flow->stop_wanted;

	flow->stop_wanted = true;
	command_all(flow, command);
	if (is_news && flow->params.both)
		remote_ask(flow);
}

static void enter_failed(struct flow *flow)
{
	/* A reverse flow's failure is reported by the flow that asked for it. */
	if (flow->state != FLOW_FAILED && !flow_is_reverse(flow))
		failures++;
	flow->state = FLOW_FAILED;
	flow->start_wanted = false;
	/* Otherwise each of thousands of CM requests to a dead peer would use all its retries. */
	for (uint32_t i = 0; i < flow->endpoint.plan.qps && flow->unconnected != 0; i++)
		connection_drop_id(&flow->endpoint.connections[i]);
}

void flow_fail(struct flow *flow, const char *format, ...)
{
	bool is_draining = flow->state == FLOW_RUNNING && !flow->senders_have_ended;
	va_list arguments;

	if (flow->reason[0] != '\0')
		return;
	va_start(arguments, format);
	/* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): the analyser misses va_start. */
	vsnprintf(flow->reason, sizeof(flow->reason), format, arguments);
	va_end(arguments);
	stop_run(flow, SENDER_DRAIN);
	if (!is_draining && flow->state != FLOW_DONE)
		enter_failed(flow);
}

/* As long as the peer's QP would retry an echo, and at least FLOW_MIN_REPLY_TIMEOUT_NS. */
static uint64_t reply_timeout_ns(const struct flow_params *params)
{
	if (params->timeout == 0)
		return UINT64_MAX;
	return RTE_MAX((params->retry + 2) * timeout_code_ns(params->timeout),
		       FLOW_MIN_REPLY_TIMEOUT_NS);
}

/* A warm-up is a run of its own, so that no message of it is counted, at either end. */
static void start_senders(struct flow *flow)
{
	const struct flow_params *params = &flow->params;
	struct run_params run_params = {
		.count = flow->is_warming_up ? 0 : params->count,
		.duration_ns = flow->is_warming_up ? params->warmup_ns : params->duration_ns,
		.rate = params->rate,
		.reply_timeout_ns = reply_timeout_ns(params),
		.peer = params->to,
		.remote_key = flow->remote_key,
		.mtu = params->mtu,
		.sizes = &params->sizes,
	};

	flow->senders_have_ended = false;
	for (unsigned int i = 0; i < flow->endpoint.worker_count; i++)
		sender_start(flow_sender(flow, i), &run_params);
	remote_begin_count(flow);
}

bool initiator_start(struct flow *flow)
{
	if (flow->state == FLOW_DONE && flow->reason[0] != '\0')
		enter_failed(flow);
	flow->start_wanted = flow->state == FLOW_CONNECTING;
	if (flow->state != FLOW_READY && flow->state != FLOW_DONE)
		return flow->state != FLOW_FAILED;
	flow->state = FLOW_RUNNING;
	flow->run_number++;
	flow->stop_wanted = false;
	flow->is_warming_up = flow->params.warmup_ns != 0;
	start_senders(flow);
	remote_begin_run(flow);
	return true;
}

void initiator_stop(struct flow *flow)
{
	flow->start_wanted = false;
	stop_run(flow, SENDER_STOP);
}

/* Call it once the senders have ended. */
static void end_run(struct flow *flow)
{
	if (flow->reason[0] != '\0') {
		enter_failed(flow);
		return;
	}
	if (plan_may_lose(&flow->endpoint.plan) && !flow->remote.count_is_final)
		return;
	if (flow->is_warming_up && !flow->stop_wanted) {
		flow->is_warming_up = false;
		start_senders(flow);
	} else if (!flow->remote.reverse_is_active) {
		flow->state = FLOW_DONE;
	}
}

void initiator_advance(struct flow *flow)
{
	if (flow->state == FLOW_RUNNING && flow->senders_have_ended) {
		end_run(flow);
	} else if (flow->state == FLOW_CONNECTING && flow->unconnected == 0 &&
		   (!flow->params.both || flow->remote.reverse_is_connected)) {
		flow->state = FLOW_READY;
		if (flow->start_wanted)
			initiator_start(flow);
	}
}

static void on_report(struct uroce_work *work)
{
	struct flow *flow = flow_of(container_of(work, struct sender, report)->worker.endpoint);
	uint64_t verify_errors = 0;
	bool running = false;

	if (flow->endpoint.dying || flow->state != FLOW_RUNNING || flow->senders_have_ended)
		return;
	for (unsigned int i = 0; i < flow->endpoint.worker_count; i++) {
		struct sender *sender = flow_sender(flow, i);

		if (atomic_load(&sender->running))
			running = true;
		if (atomic_load(&sender->failed))
			flow_fail(flow, "%s", sender->reason);
		verify_errors += stats_get(&sender->results.verify_errors);
	}
	if (running)
		return;
	flow->senders_have_ended = true;
	if (verify_errors != 0)
		flow_fail(flow, "%" PRIu64 " messages arrived with the wrong content",
			  verify_errors);
	if (flow->reason[0] == '\0')
		remote_ask(flow);
	initiator_advance(flow);
}

/* Fails the flow for a non-zero `error`. Returns whether the flow has stopped connecting. */
static bool set_up_failed(struct flow *flow, int error)
{
	if (error == -ENOSPC)
		flow_fail(flow, "there are too many QPs on one lcore. Delete flows, or add lcores");
	else if (error == -ENOBUFS)
		flow_fail(flow, "the device has too many neighbours in use");
	else if (error != 0)
		flow_fail(flow, "can't set a QP up: %s", strerror(-error));
	return flow->state != FLOW_CONNECTING;
}

static void establish(struct connection *connection)
{
	struct flow *flow = flow_of(connection->worker->endpoint);

	if (set_up_failed(flow, connection->error))
		return;
	uroce_cm_establish(connection->id);
	if (--flow->unconnected != 0)
		return;
	if (flow->params.both)
		remote_ask(flow);
	initiator_advance(flow);
}

const char *rejection_text(const struct uroce_cm_event *event, char text[FLOW_ERROR_LENGTH])
{
	snprintf(text, FLOW_ERROR_LENGTH, "%.*s", (int)event->data_length,
		 (const char *)event->data);
	for (char *c = text; *c != '\0'; c++)
		if (!isascii(*c) || !isprint(*c))
			*c = '?';
	return text;
}

static void on_rejection(struct flow *flow, const struct uroce_cm_event *event)
{
	const char *peer = ADDR_TEXT(&flow->params.to);
	char reason[FLOW_ERROR_LENGTH];

	rejection_text(event, reason);
	if (event->reject_reason == UROCE_CM_REJECT_NO_LISTENER)
		flow_fail(flow, "rejected by %s: " FLOW_NOT_LISTENING, peer);
	else if (reason[0] != '\0')
		flow_fail(flow, "rejected by %s: %s", peer, reason);
	else
		flow_fail(flow, "%s", event->detail);
}

static void on_cm_event(const struct uroce_cm_event *event)
{
	struct connection *connection = event->context;
	struct flow *flow = flow_of(connection->worker->endpoint);

	switch (event->type) {
	case UROCE_CM_REPLY:
		memcpy(&flow->remote_key, event->data, sizeof(flow->remote_key));
		flow->remote_key = rte_be_to_cpu_32(flow->remote_key);
		connection_load_attr(connection);
		connection->attr.access = 0;
		connection_set_up(connection, true, establish);
		return;
	case UROCE_CM_REJECTED:
		on_rejection(flow, event);
		break;
	case UROCE_CM_DISCONNECTED:
		flow_fail(flow, "%s disconnected: the uroce there has stopped",
			  ADDR_TEXT(&flow->params.to));
		break;
	default:
		flow_fail(flow, "%s", event->detail);
		break;
	}
	command_all(flow, SENDER_ABORT);
	connection_drop_id(connection);
}

static void send_request(struct connection *connection)
{
	struct flow *flow = flow_of(connection->worker->endpoint);
	const struct flow_params *params = &flow->params;
	uint8_t data[UROCE_CM_REQUEST_DATA];
	struct uroce_cm_path path = {
		.peer = params->to,
		.source = params->from,
		.port = FLOW_CM_PORT,
		.mtu = params->mtu,
		.traffic_class = params->dscp << 2,
		.timeout = params->timeout,
		.retry = params->retry,
		/* UD needs no connection, but a UC one tells each side when the other leaves. */
		.type = qp_type_info(params->type)->reliable ? UROCE_QP_RC : UROCE_QP_UC,
	};
	struct uroce_cm_params cm_params = {
		.qpn = connection->qpn,
		.rnr_retry = params->rnr_retry,
		.data = data,
		.data_length = sizeof(data),
	};
	struct uroce_cm_id *id;
	int error;

	if (set_up_failed(flow, connection->error))
		return;
	if (plan_is_rd_atomic(&flow->endpoint.plan))
		cm_params.initiator_depth = RTE_MIN(params->depth, (uint32_t)UINT8_MAX);
	flow->offer.qp_index = connection->index;
	offer_write(&flow->offer, data);
	error = uroce_cm_connect(uroce_device_cm(params->device), &path, &cm_params, on_cm_event,
				 NULL, &id);
	if (error == -ENOSPC)
		flow_fail(flow, "the device has too many connections. Delete flows");
	else if (!set_up_failed(flow, error))
		connection_set_id(connection, id);
}

static void create_qps(struct endpoint *endpoint)
{
	for (uint32_t i = 0; i < endpoint->plan.qps; i++)
		connection_set_up(&endpoint->connections[i], false, send_request);
}

static void free_flow(struct endpoint *endpoint)
{
	free(flow_of(endpoint));
}

int initiator_create(struct flow *flow, unsigned int first_engine)
{
	static const struct endpoint_ops ops = {
		.worker_size = sizeof(struct sender),
		.prepared = create_qps,
		.free = free_flow,
		.size_queues = sender_size_queues,
		.poll = sender_poll,
	};
	int error;

	flow->endpoint.ops = &ops;
	flow->state = FLOW_CONNECTING;
	flow->unconnected = flow->endpoint.plan.qps;
	error = endpoint_create(&flow->endpoint, first_engine, UROCE_ACCESS_LOCAL_WRITE);
	for (unsigned int i = 0; error == 0 && i < flow->endpoint.worker_count; i++)
		sender_init(flow_sender(flow, i), on_report);
	return error;
}

void initiator_destroy(struct flow *flow)
{
	remote_cancel(flow);
	endpoint_destroy(&flow->endpoint);
}

bool initiator_is_active(const struct flow *flow)
{
	return flow->state == FLOW_RUNNING || flow->start_wanted;
}

unsigned int initiator_failures(void)
{
	return failures;
}
