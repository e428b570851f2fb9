/* SPDX-License-Identifier: BSD-3-Clause */
/* One run of an initiator's worker: how it begins, stops and fails. */
#include <stdio.h>

#include <rte_branch_prediction.h>

#include "base/addr.h"
#include "base/host.h"
#include "traffic.h"
#include "transport/qp/type.h"
#include "transport/reasons.h"
#include "wire/psn.h"

/* A QP that waits for a reply is checked this many times within reply_timeout_ns. */
#define SILENCE_CHECKS 4
/* A timed run aims to have drained this long after its end, so a fast one is never held back. */
#define DRAIN_AIM_NS (50 * NS_PER_MS)
/* Then it fails unless it moves a message's worth in this long. Default retries run out sooner. */
#define DRAIN_LIMIT_SECONDS 3
/* A QP of a timed run may always have this many bytes in flight, or one message. */
#define LEAST_BYTES_IN_FLIGHT 16384
/* UC and UD complete a message as it leaves, so more than this would only wait to be sent. */
#define MOST_UNRELIABLE_BYTES 262144
#define HEADER_BYTES 64

static void post_report(struct sender *sender)
{
	uroce_engine_post(main_engine(sender->worker.endpoint->dev), &sender->report);
}

static void stop_posting(struct sender *sender)
{
	struct connection *connection;

	if (sender->stopping)
		return;
	sender->stopping = true;
	WORKER_FOREACH_CONNECTION (connection, &sender->worker) {
		connection->to_post = 0;
		sender_make_ready(sender, connection);
	}
}

void sender_fail(struct sender *sender, const char *reason)
{
	stop_posting(sender);
	if (atomic_load(&sender->failed))
		return;
	snprintf(sender->reason, sizeof(sender->reason), "%s", reason);
	atomic_store(&sender->failed, true);
	post_report(sender);
}

static void abort_connection(struct connection *connection, const char *reason, const char *detail)
{
	connection->failed = true;
	uroce_qp_abort(connection->qp, reason, detail);
}

void sender_handle_error(struct sender *sender, struct connection *connection,
			 enum uroce_wc_status wc_status)
{
	struct uroce_qp_status status;

	if (connection->failed)
		return;
	connection->failed = true;
	/*
	 * Abort the other QPs soon: those near their limit fail by themselves, and thousands need
	 * not all use their retries.
	 */
	if (wc_status == UROCE_WC_RETRY_EXC_ERR && sender->abort_at == UINT64_MAX)
		sender->abort_at = uroce_engine_now(sender->worker.lane->engine) +
				   sender->run_params.reply_timeout_ns / SILENCE_CHECKS;
	uroce_qp_query(connection->qp, &status);
	sender_fail(sender,
		    status.detail[0] != '\0' ? status.detail : uroce_wc_status_name(wc_status));
}

/* Once the peer has acknowledged a message, no timeout of the transport covers the reply. */
static void abort_silent_qps(struct sender *sender)
{
	struct connection *connection;
	char reason[FLOW_ERROR_LENGTH];

	snprintf(reason, sizeof(reason),
		 qp_type_info(sender->worker.plan.type)->reliable
			 ? "%s stopped answering: it took a message, and sent none back"
			 : "a message to %s or its echo was lost, and only RC sends again",
		 ADDR_TEXT(&sender->run_params.peer));
	WORKER_FOREACH_CONNECTION (connection, &sender->worker) {
		struct uroce_qp_status status;

		if (connection->replies_pending == 0 || connection->sends_pending != 0)
			continue;
		/* While a long echo arrives, rq_psn moves. */
		uroce_qp_query(connection->qp, &status);
		if (status.attr.rq_psn != connection->silent_psn)
			connection->silent_checks = 0;
		connection->silent_psn = status.attr.rq_psn;
		if (connection->silent_checks++ == SILENCE_CHECKS) {
			sender_fail(sender, reason);
			abort_connection(connection, REASON_PEER_SILENT, reason);
		}
	}
}

static void abort_all(struct sender *sender, const char *reason, const char *detail)
{
	struct connection *connection;

	WORKER_FOREACH_CONNECTION (connection, &sender->worker)
		abort_connection(connection, reason, detail);
}

static void stop_on_request(struct sender *sender)
{
	stop_posting(sender);
	/* Without receives at the peer, the posted messages would never complete. */
	if (sender->worker.plan.fault == FLOW_FAULT_NO_RECEIVE && !atomic_load(&sender->failed)) {
		sender_fail(sender, "stopped while the peer had no receive buffer (RNR)");
		abort_all(sender, REASON_PEER_NOT_READY, sender->reason);
	}
}

/* Whether a message completes as it leaves, with no answer to wait for. */
static bool is_one_way(const struct plan *plan)
{
	return !qp_type_info(plan->type)->reliable && plan->op != FLOW_PINGPONG;
}

/* A reset takes back what has not left. A UC responder then goes by the next message's PSN. */
static void discard_unsent(struct sender *sender, uint64_t now)
{
	const struct uroce_qp_attr reset = {.state = UROCE_QP_RESET};
	struct connection *connection;

	WORKER_FOREACH_CONNECTION (connection, &sender->worker) {
		if (connection->sends_pending == 0 || connection->failed)
			continue;
		uroce_qp_modify(connection->qp, &reset, UROCE_QP_ATTR_STATE);
		if (uroce_qp_connect(connection->qp, &connection->attr) != 0) {
			connection->failed = true;
			sender_fail(sender, "a QP could not be connected again after its run");
		}
		connection->sends_pending = 0;
		sender_make_ready(sender, connection);
	}
	/* Relaxed, with no pair: `ended_ns` is a statistic, and publishes nothing else. */
	atomic_store_explicit(&sender->results.ended_ns, now, memory_order_relaxed);
	sender->deadline = UINT64_MAX;
}

/* Rises by one for each packet that a QP has had acknowledged, or has received. */
static uint32_t sum_of_psns(const struct sender *sender)
{
	const struct connection *connection;
	uint32_t sum = 0;

	WORKER_FOREACH_CONNECTION (connection, &sender->worker) {
		struct uroce_qp_status status;

		uroce_qp_query(connection->qp, &status);
		sum += status.unacked_psn + status.attr.rq_psn;
	}
	return sum;
}

/* Many QPs on a slow path complete their messages all at once, so packets count too. */
static void handle_deadline(struct sender *sender, uint64_t now)
{
	uint64_t messages = stats_get(&sender->results.messages);
	uint32_t psns = sum_of_psns(sender);
	uint64_t packets = (psns - sender->drained.psns) & PSN_MASK;

	if (sender->is_overdue && is_one_way(&sender->worker.plan)) {
		discard_unsent(sender, now);
		return;
	}
	if (sender->is_overdue && messages == sender->drained.messages &&
	    packets * sender->run_params.mtu <= sender->worker.plan.size) {
		sender->deadline = UINT64_MAX;
		sender_fail(
			sender,
			"messages were still in flight after its end, and less than one "
			"moved in " RTE_STR(DRAIN_LIMIT_SECONDS) " s: the path is too slow for "
								 "their size, or it has stopped");
		abort_all(sender, REASON_FLOW_FAILED, sender->reason);
		return;
	}
	sender->is_overdue = true;
	sender->deadline =
		now + (is_one_way(&sender->worker.plan) ? DRAIN_AIM_NS
							: DRAIN_LIMIT_SECONDS * NS_PER_SECOND);
	sender->drained.messages = messages;
	sender->drained.psns = psns;
	stop_on_request(sender);
}

/*
 * A posted message can't be taken back, so a timed run posts only what will complete in time. Its
 * QPs have no more in flight than they have completed, which doubles the depth in each round trip.
 * Towards the end they have only what their rate so far will carry in the time that is left. That
 * rate may have fallen, so they also stop if the latest message took longer than is left.
 */
static void fit_depth_to_time(struct sender *sender, uint64_t now)
{
	uint64_t elapsed = now - stats_get(&sender->results.started_ns);
	uint64_t left = sender->deadline + DRAIN_AIM_NS - now;
	double depth = (double)stats_get(&sender->results.messages) / sender->worker.qp_count;

	if (left < sender->latency_ns)
		depth = 0;
	else if (left < elapsed)
		depth *= (double)left / (double)elapsed;
	depth = RTE_MIN(depth, (double)sender->most_depth);
	sender->depth = RTE_MAX((uint32_t)depth, sender->least_depth);
}

bool sender_poll(struct worker *worker)
{
	struct sender *sender = container_of(worker, struct sender, worker);
	uint64_t now = uroce_engine_now(worker->lane->engine);
	bool worked = sender_poll_cq(sender, now);

	if (unlikely(now >= sender->deadline))
		handle_deadline(sender, now);
	if (worked && sender->least_depth < sender->most_depth)
		fit_depth_to_time(sender, now);
	if (unlikely(now >= sender->abort_at))
		abort_all(sender, REASON_FLOW_FAILED, "another QP of its flow gave the peer up");
	worked |= sender_post_ready(sender, now);
	if (unlikely(now - sender->checked_ns >
		     sender->run_params.reply_timeout_ns / SILENCE_CHECKS)) {
		sender->checked_ns = now;
		abort_silent_qps(sender);
	}
	if (unlikely(sender->unfinished == 0)) {
		worker_set_list(worker, NULL);
		atomic_store(&sender->running, false);
		post_report(sender);
	}
	return worked;
}

/* The parts of a work request that are the same for every message of a run. */
static struct uroce_send_wr request_template(const struct plan *plan, uint32_t remote_key)
{
	static const enum uroce_wr_opcode opcodes[] = {
		[FLOW_SEND] = UROCE_WR_SEND,	     [FLOW_WRITE] = UROCE_WR_WRITE,
		[FLOW_READ] = UROCE_WR_READ,	     [FLOW_FETCH_ADD] = UROCE_WR_FETCH_ADD,
		[FLOW_CMP_SWAP] = UROCE_WR_CMP_SWAP, [FLOW_PINGPONG] = UROCE_WR_SEND,
	};
	struct uroce_send_wr request = {
		.sge_count = 1,
		.opcode = opcodes[plan->op],
		.remote_key = remote_key,
	};

	/* The target sees a WRITE, and so can verify it, only if it has an immediate. */
	if (plan->op == FLOW_WRITE && plan->verify)
		request.opcode = UROCE_WR_WRITE_WITH_IMM;
	if (plan->op == FLOW_FETCH_ADD)
		request.compare_add = 1;
	if (qp_type_info(plan->type)->datagram)
		request.remote_key = FLOW_QKEY;
	else if (plan->fault == FLOW_FAULT_BAD_KEY)
		request.remote_key ^= 1;
	return request;
}

/* One QP's part of a run's `count` messages, where 0 is no limit. */
static uint64_t messages_for_qp(uint64_t count, uint32_t qps, uint32_t index)
{
	if (count == 0)
		return UINT64_MAX;
	return count / qps + (index < count % qps ? 1 : 0);
}

/* The QPs take consecutive parts of one sequence of sizes, so `qps` does not change their sum. */
static uint64_t first_size_number(uint64_t count, uint32_t qps, uint32_t index)
{
	if (count == 0)
		return index;
	return count / qps * index + RTE_MIN((uint64_t)index, count % qps);
}

/* How many messages those bytes hold: at least one, and at most the plan's depth. */
static uint32_t depth_for(const struct plan *plan, uint64_t bytes)
{
	uint64_t fitting = RTE_MAX(bytes / (plan->size + HEADER_BYTES), UINT64_C(1));

	return RTE_MIN(fitting, (uint64_t)plan->depth);
}

static void set_depths(struct sender *sender)
{
	const struct plan *plan = &sender->worker.plan;
	uint64_t paced_bytes = (uint64_t)plan->pace_kbps * (DRAIN_AIM_NS / NS_PER_MS) / 8;
	uint64_t least_bytes = LEAST_BYTES_IN_FLIGHT;

	sender->least_depth = sender->most_depth = plan->depth;
	if (sender->run_params.duration_ns != 0) {
		if (paced_bytes != 0)
			least_bytes = RTE_MIN(least_bytes, paced_bytes);
		sender->least_depth = depth_for(plan, least_bytes);
		if (is_one_way(plan))
			sender->most_depth = depth_for(plan, MOST_UNRELIABLE_BYTES);
	}
	sender->depth = sender->least_depth;
}

static void begin_run(struct sender *sender)
{
	const struct run_params *run_params = &sender->run_params;
	const struct plan *plan = &sender->worker.plan;
	uint64_t now = uroce_engine_now(sender->worker.lane->engine);
	struct connection *connection;

	sender->request = request_template(plan, run_params->remote_key);
	sender->messages_per_ns =
		(double)run_params->rate * sender->worker.qp_count / plan->qps / 1e9;
	sender->posted = 0;
	sender->deadline =
		run_params->duration_ns != 0 ? now + run_params->duration_ns : UINT64_MAX;
	sender->is_overdue = false;
	set_depths(sender);
	sender->checked_ns = now;
	sender->unfinished = sender->worker.qp_count;
	sender->abort_at = UINT64_MAX;
	sender->stopping = false;
	sender->results.started_ns = now;
	STAILQ_INIT(&sender->ready);
	WORKER_FOREACH_CONNECTION (connection, &sender->worker) {
		connection->to_post =
			messages_for_qp(run_params->count, plan->qps, connection->index);
		connection->size_number =
			first_size_number(run_params->count, plan->qps, connection->index);
		connection->finished = false;
		connection->is_ready = false;
		sender_make_ready(sender, connection);
	}
	worker_set_list(&sender->worker, &sender->worker.lane->running);
}

static void run_commands(struct uroce_work *work)
{
	struct sender *sender = container_of(work, struct sender, command_work);
	unsigned int commands = atomic_exchange(&sender->commands, 0);

	if (commands & SENDER_RUN)
		begin_run(sender);
	if (sender->worker.list == NULL)
		return;
	if (commands & SENDER_STOP)
		stop_on_request(sender);
	if (commands & (SENDER_DRAIN | SENDER_ABORT))
		stop_posting(sender);
	if (commands & SENDER_ABORT)
		abort_all(sender, REASON_DISCONNECTED,
			  "the peer ended the connection while the flow ran");
}

void sender_init(struct sender *sender, void (*on_report)(struct uroce_work *work))
{
	sender->command_work.run = run_commands;
	sender->report.run = on_report;
}

void sender_command(struct sender *sender, enum sender_command command)
{
	atomic_fetch_or(&sender->commands, command);
	uroce_engine_post(sender->worker.lane->engine, &sender->command_work);
}

void sender_start(struct sender *sender, const struct run_params *run_params)
{
	sender->run_params = *run_params;
	memset(&sender->results, 0, sizeof(sender->results));
	atomic_store(&sender->running, true);
	/* A SENDER_STOP for the last run may still be unread. */
	atomic_store(&sender->commands, 0);
	sender_command(sender, SENDER_RUN);
}
