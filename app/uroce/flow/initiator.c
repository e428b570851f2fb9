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

static struct sender *sender_at(const struct flow *flow, unsigned int index)
{
	return container_of(flow->endpoint.workers[index], struct sender, worker);
}

static void command_all(struct flow *flow, enum sender_command command)
{
	for (unsigned int i = 0; i < flow->endpoint.worker_count && flow->state == FLOW_RUNNING;
	     i++)
		sender_command(sender_at(flow, i), command);
}

static void enter_failed(struct flow *flow)
{
	if (flow->state != FLOW_FAILED)
		failures++;
	flow->state = FLOW_FAILED;
	flow->start_wanted = false;
	/* Otherwise each of thousands of CM requests to a dead peer would use all its retries. */
	for (uint32_t i = 0; i < flow->endpoint.plan.qps && flow->unconnected != 0; i++)
		connection_drop_id(&flow->endpoint.connections[i]);
}

/*
 * Records the first reason for a failure. A running flow drains before it fails, and a flow that is
 * done fails only if it is started again.
 */
static __attribute__((format(printf, 2, 3))) void flow_fail(struct flow *flow, const char *format,
							    ...)
{
	va_list arguments;

	if (flow->reason[0] != '\0')
		return;
	va_start(arguments, format);
	vsnprintf(flow->reason, sizeof(flow->reason), format, arguments);
	va_end(arguments);
	command_all(flow, SENDER_DRAIN);
	if (flow->state != FLOW_RUNNING && flow->state != FLOW_DONE)
		enter_failed(flow);
}

static void on_report(struct uroce_work *work)
{
	struct flow *flow = flow_of(container_of(work, struct sender, report)->worker.endpoint);
	uint64_t verify_errors = 0;
	bool running = false;

	if (flow->endpoint.dying || flow->state != FLOW_RUNNING)
		return;
	for (unsigned int i = 0; i < flow->endpoint.worker_count; i++) {
		struct sender *sender = sender_at(flow, i);

		if (atomic_load(&sender->running))
			running = true;
		if (atomic_load(&sender->failed))
			flow_fail(flow, "%s", sender->reason);
		verify_errors += stats_get(&sender->results.verify_errors);
	}
	if (running)
		return;
	if (verify_errors != 0)
		flow_fail(flow, "%" PRIu64 " messages arrived with the wrong content",
			  verify_errors);
	if (flow->reason[0] != '\0')
		enter_failed(flow);
	else
		flow->state = FLOW_DONE;
}

/* As long as the peer's QP would retry an echo, and at least FLOW_MIN_REPLY_TIMEOUT_NS. */
static uint64_t reply_timeout_ns(const struct flow_params *params)
{
	if (params->timeout == 0)
		return UINT64_MAX;
	return RTE_MAX((params->retry + 2) * timeout_code_ns(params->timeout),
		       FLOW_MIN_REPLY_TIMEOUT_NS);
}

bool initiator_start(struct flow *flow)
{
	struct run_params run_params = {
		.count = flow->params.count,
		.duration_ns = flow->params.duration_ns,
		.rate = flow->params.rate,
		.reply_timeout_ns = reply_timeout_ns(&flow->params),
		.peer = flow->params.to,
		.remote_key = flow->remote_key,
	};

	if (flow->state == FLOW_DONE && flow->reason[0] != '\0')
		enter_failed(flow);
	flow->start_wanted = flow->state == FLOW_CONNECTING;
	if (flow->state != FLOW_READY && flow->state != FLOW_DONE)
		return flow->state != FLOW_FAILED;
	flow->state = FLOW_RUNNING;
	for (unsigned int i = 0; i < flow->endpoint.worker_count; i++)
		sender_start(sender_at(flow, i), &run_params);
	return true;
}

void initiator_stop(struct flow *flow)
{
	flow->start_wanted = false;
	command_all(flow, SENDER_STOP);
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
	flow->state = FLOW_READY;
	if (flow->start_wanted)
		initiator_start(flow);
}

static void on_rejection(struct flow *flow, const struct uroce_cm_event *event)
{
	const char *peer = ADDR_TEXT(&flow->params.to);
	char reason[FLOW_ERROR_LENGTH];

	snprintf(reason, sizeof(reason), "%.*s", (int)event->data_length,
		 (const char *)event->data);
	for (char *c = reason; *c != '\0'; c++)
		if (!isascii(*c) || !isprint(*c))
			*c = '?';
	if (event->reject_reason == UROCE_CM_REJECT_NO_LISTENER)
		flow_fail(flow,
			  "rejected by %s: it is not listening for flows. Start it with --listen",
			  peer);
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
		sender_init(sender_at(flow, i), on_report);
	return error;
}

bool initiator_is_active(const struct flow *flow)
{
	return flow->state == FLOW_RUNNING || flow->start_wanted;
}

unsigned int initiator_failures(void)
{
	return failures;
}

void initiator_report(const struct flow *flow, struct flow_report *report)
{
	uint64_t now = uroce_engine_now(main_engine(flow->endpoint.dev));
	struct histogram latency = {0};
	uint64_t started = UINT64_MAX;
	uint64_t ended = flow->state == FLOW_RUNNING ? now : 0;

	*report = (struct flow_report){
		.id = flow->offer.flow_id,
		.params = flow->params,
		.state = flow->state,
		.active = initiator_is_active(flow),
	};
	if (flow->state == FLOW_FAILED)
		memcpy(report->reason, flow->reason, sizeof(report->reason));
	for (unsigned int i = 0; i < flow->endpoint.worker_count; i++) {
		const struct results *results = &sender_at(flow, i)->results;
		uint64_t worker_started = stats_get(&results->started_ns);

		report->messages += stats_get(&results->messages);
		report->errors += stats_get(&results->errors);
		report->verify_errors += stats_get(&results->verify_errors);
		if (worker_started != 0)
			started = RTE_MIN(started, worker_started);
		ended = RTE_MAX(ended, stats_get(&results->ended_ns));
		histogram_merge(&latency, &results->latency);
	}
	report->bytes = report->messages * flow->endpoint.plan.size;
	report->elapsed_ns = ended > started ? ended - started : 0;
	report->lat_p50_ns = histogram_percentile(&latency, 50);
	report->lat_p99_ns = histogram_percentile(&latency, 99);
	report->lat_max_ns = stats_get(&latency.largest);
}
