/* SPDX-License-Identifier: BSD-3-Clause */
/* One run of one share at the initiator: how it begins, stops and fails. */
#include <stdio.h>

#include <rte_branch_prediction.h>

#include "base/addr.h"
#include "traffic.h"
#include "transport/reasons.h"

/* How often a QP is looked at before its patience ends. */
#define WATCHES 4

static void report(struct sender *sender)
{
	uroce_engine_post(main_engine(sender->share.end->host), &sender->report);
}

static void stop(struct sender *sender)
{
	struct connection *connection;

	if (sender->stopping)
		return;
	sender->stopping = true;
	SHARE_FOREACH_CONNECTION (connection, &sender->share) {
		connection->quota = 0;
		sender_give_turn(sender, connection);
	}
}

void sender_fail(struct sender *sender, const char *reason)
{
	stop(sender);
	if (atomic_load(&sender->failed))
		return;
	snprintf(sender->reason, sizeof(sender->reason), "%s", reason);
	atomic_store(&sender->failed, true);
	report(sender);
}

static void abort_connection(struct connection *connection, const char *reason, const char *detail)
{
	connection->failed = true;
	uroce_qp_abort(connection->qp, reason, detail);
}

void sender_note_failure(struct sender *sender, struct connection *connection,
			 enum uroce_wc_status wc_status)
{
	struct uroce_qp_status status;

	if (connection->failed)
		return;
	connection->failed = true;
	/* QPs that are about to give up get to do so; thousands need not all try. */
	if (wc_status == UROCE_WC_RETRY_EXC_ERR && sender->abort_at == UINT64_MAX)
		sender->abort_at = uroce_engine_now(sender->share.lane->engine) +
				   sender->schedule.patience_ns / WATCHES;
	uroce_qp_query(connection->qp, &status);
	sender_fail(sender,
		    status.detail[0] != '\0' ? status.detail : uroce_wc_status_name(wc_status));
}

/* Once the peer has acknowledged our message, no timeout of the transport covers its answer. */
static void abandon_silent(struct sender *sender)
{
	struct connection *connection;
	char reason[FLOW_ERROR_LENGTH];

	snprintf(reason, sizeof(reason),
		 sender->share.plan.type == UROCE_QP_RC
			 ? "%s stopped answering: it took a message, and sent none back"
			 : "a message to %s or its echo was lost, and only RC sends again",
		 ADDR_TEXT(&sender->schedule.peer));
	SHARE_FOREACH_CONNECTION (connection, &sender->share) {
		struct uroce_qp_status status;

		if (connection->awaiting == 0 || connection->sending != 0)
			continue;
		/* A long echo may be on its way. */
		uroce_qp_query(connection->qp, &status);
		if (status.attr.rq_psn != connection->silent_psn)
			connection->silences = 0;
		connection->silent_psn = status.attr.rq_psn;
		if (connection->silences++ == WATCHES) {
			sender_fail(sender, reason);
			abort_connection(connection, REASON_PEER_SILENT, reason);
		}
	}
}

static void abort_all(struct sender *sender, const char *reason, const char *detail)
{
	struct connection *connection;

	SHARE_FOREACH_CONNECTION (connection, &sender->share)
		abort_connection(connection, reason, detail);
}

static void stop_on_request(struct sender *sender)
{
	stop(sender);
	/* These messages would never complete. */
	if (sender->share.plan.fault == FLOW_FAULT_NO_RECEIVE && !atomic_load(&sender->failed)) {
		sender_fail(sender, "stopped while the peer had no receive buffer (RNR)");
		abort_all(sender, REASON_PEER_NOT_READY, sender->reason);
	}
}

bool sender_poll(struct share *share)
{
	struct sender *sender = container_of(share, struct sender, share);
	uint64_t now = uroce_engine_now(share->lane->engine);
	bool worked = sender_take_completions(sender, now);

	if (unlikely(now >= sender->deadline))
		stop_on_request(sender);
	if (unlikely(now >= sender->abort_at))
		abort_all(sender, REASON_FLOW_FAILED, "another QP of its flow gave the peer up");
	worked |= sender_take_turns(sender, now);
	if (unlikely(now - sender->watched_ns > sender->schedule.patience_ns / WATCHES)) {
		sender->watched_ns = now;
		abandon_silent(sender);
	}
	if (unlikely(sender->unfinished == 0)) {
		share_set_list(share, NULL);
		atomic_store(&sender->running, false);
		report(sender);
	}
	return worked;
}

static void begin(struct sender *sender)
{
	static const enum uroce_wr_opcode opcodes[] = {
		[FLOW_SEND] = UROCE_WR_SEND,	     [FLOW_WRITE] = UROCE_WR_WRITE,
		[FLOW_READ] = UROCE_WR_READ,	     [FLOW_FETCH_ADD] = UROCE_WR_FETCH_ADD,
		[FLOW_CMP_SWAP] = UROCE_WR_CMP_SWAP, [FLOW_PINGPONG] = UROCE_WR_SEND,
	};
	const struct schedule *schedule = &sender->schedule;
	const struct plan *plan = &sender->share.plan;
	uint64_t now = uroce_engine_now(sender->share.lane->engine);
	struct connection *connection;

	sender->request = (struct uroce_send_wr){
		.sge_count = 1,
		.opcode = plan->op == FLOW_WRITE && plan->verify ? UROCE_WR_WRITE_WITH_IMM
								 : opcodes[plan->op],
		.remote_key = plan->type == UROCE_QP_UD
				      ? FLOW_QKEY
				      : schedule->remote_key ^ (plan->fault == FLOW_FAULT_BAD_KEY),
		.compare_add = plan->op == FLOW_FETCH_ADD,
	};
	sender->messages_per_ns = (double)schedule->rate * sender->share.qp_count / plan->qps / 1e9;
	sender->posted = 0;
	sender->deadline = schedule->duration_ns != 0 ? now + schedule->duration_ns : UINT64_MAX;
	sender->watched_ns = now;
	sender->unfinished = sender->share.qp_count;
	sender->abort_at = UINT64_MAX;
	sender->stopping = false;
	sender->results.started_ns = now;
	STAILQ_INIT(&sender->turns);
	SHARE_FOREACH_CONNECTION (connection, &sender->share) {
		connection->quota =
			schedule->count == 0
				? UINT64_MAX
				: schedule->count / plan->qps +
					  (connection->index < schedule->count % plan->qps);
		connection->finished = false;
		connection->has_turn = false;
		sender_give_turn(sender, connection);
	}
	share_set_list(&sender->share, &sender->share.lane->running);
}

static void obey(struct uroce_work *work)
{
	struct sender *sender = container_of(work, struct sender, obey);
	unsigned int orders = atomic_exchange(&sender->orders, 0);

	if (orders & ORDER_RUN)
		begin(sender);
	if (sender->share.list == NULL)
		return;
	if (orders & ORDER_STOP)
		stop_on_request(sender);
	if (orders & (ORDER_DRAIN | ORDER_ABORT))
		stop(sender);
	if (orders & ORDER_ABORT)
		abort_all(sender, REASON_DISCONNECTED,
			  "the peer ended the connection while the flow ran");
}

void sender_init(struct sender *sender, void (*take_report)(struct uroce_work *work))
{
	sender->obey.run = obey;
	sender->report.run = take_report;
}

void sender_order(struct sender *sender, enum order order)
{
	atomic_fetch_or(&sender->orders, order);
	uroce_engine_post(sender->share.lane->engine, &sender->obey);
}

void sender_start(struct sender *sender, const struct schedule *schedule)
{
	sender->schedule = *schedule;
	memset(&sender->results, 0, sizeof(sender->results));
	atomic_store(&sender->running, true);
	/* An order to stop the last run may not have been read. */
	atomic_store(&sender->orders, 0);
	sender_order(sender, ORDER_RUN);
}
