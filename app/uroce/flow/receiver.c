/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A target's worker. A message's ACK leaves only after receiver_poll has seen the message. So the
 * initiator can't reuse the slot, or run out of receives, before the message is verified and its
 * receive is posted again.
 */
#include <rte_branch_prediction.h>

#include "traffic.h"
#include "transport/qp/qp.h"

/* Only a polled completion frees send queue slots, so one reply in this many is signaled. */
#define SIGNAL_INTERVAL 16
/* Room in the send queue for replies to verify queries. */
#define VERIFY_REPLY_DEPTH 4
/*
 * A query comes to the main lcore, and so may overtake messages that wait in this engine's ring.
 * Those would seem lost, so the engine first takes enough bursts to empty a usual ring.
 */
#define STEPS_BEFORE_COUNT 128

/* UC and UD have no flow control, so the receives must cover all frames of one step. */
static uint32_t receives_for(const struct plan *plan)
{
	if (qp_type_info(plan->type)->reliable || plan->op == FLOW_PINGPONG)
		return plan->depth;
	return 2 * UROCE_MAX_BURST;
}

void receiver_size_queues(const struct plan *plan, struct uroce_qp_init *init)
{
	uint32_t replies = plan->op == FLOW_PINGPONG ? echo_queue_depth(plan) : VERIFY_REPLY_DEPTH;

	init->max_send_wr = SIGNAL_INTERVAL + replies;
	init->max_recv_wr = plan_uses_receives(plan) ? receives_for(plan) : 0;
}

/* A receive's wr_id is its offset in the buffer. */
static inline int post_receive(struct connection *connection)
{
	uint64_t offset = connection->posted.offset;

	cursor_advance(&connection->posted, connection->worker->stride);
	return connection_post_receive(connection, offset, offset);
}

/* A worker is polled only after a CQ event, so an idle one costs its engine nothing. */
static void on_cq_event(void *argument)
{
	struct worker *worker = argument;

	worker_set_list(worker, &worker->lane->woken);
}

int receiver_connected(struct connection *connection)
{
	const struct plan *plan = &connection->worker->plan;
	int error = 0;

	if (!plan_uses_receives(plan) || plan->fault == FLOW_FAULT_NO_RECEIVE)
		return 0;
	uroce_cq_notify(connection->worker->cq, false, on_cq_event, connection->worker);
	for (uint32_t i = 0; i < receives_for(plan) && error == 0; i++)
		error = post_receive(connection);
	return error;
}

static void verify_message(struct connection *connection, const struct uroce_wc *wc)
{
	const struct worker *worker = connection->worker;
	struct cursor cursor = connection->checked;
	bool is_write = wc->opcode == UROCE_WC_RECV_WRITE_WITH_IMM;
	uint8_t *slot = worker->bytes + (is_write ? cursor.offset : wc->wr_id);
	struct pattern pattern = message_pattern(connection, cursor.sequence, wc->byte_len);

	if (!length_is_planned(&worker->plan, wc->byte_len) ||
	    (is_write && wc->imm != (uint32_t)cursor.sequence) ||
	    !pattern_matches(slot, wc->byte_len, pattern))
		connection->verify_errors++;
	/* At the initiator the echo overwrites the message, so the two must differ. */
	if (worker->plan.op == FLOW_PINGPONG)
		pattern_fill(slot, wc->byte_len, pattern_inverse(pattern));
	cursor_advance(&connection->checked, worker->stride);
}

/* If a reply can't be posted, the initiator's reply timeout reports that. */
static inline void post_reply(struct connection *connection, struct uroce_send_wr *wr)
{
	if (connection->replies_posted % SIGNAL_INTERVAL == SIGNAL_INTERVAL - 1)
		wr->flags = UROCE_SEND_SIGNALED;
	if (uroce_post_send(connection->qp, wr) == 0)
		connection->replies_posted++;
}

static inline void post_echo(struct connection *connection, const struct uroce_wc *wc)
{
	const struct worker *worker = connection->worker;
	struct uroce_sge sge = {wc->wr_id, wc->byte_len - receive_overhead(&worker->plan),
				worker->key};

	post_reply(connection, &(struct uroce_send_wr){.opcode = UROCE_WR_SEND,
						       .sges = &sge,
						       .sge_count = 1,
						       .remote_key = FLOW_QKEY,
						       .remote_qpn = connection->peer_qpn,
						       .ah = connection->ah});
}

static inline void handle_message(struct connection *connection, const struct uroce_wc *wc)
{
	const struct worker *worker = connection->worker;

	/* A SEND with immediate is the verify query. */
	if (unlikely(wc->opcode == UROCE_WC_RECV && (wc->flags & UROCE_WC_WITH_IMM))) {
		post_reply(connection, &(struct uroce_send_wr){.opcode = UROCE_WR_SEND_WITH_IMM,
							       .imm = connection->verify_errors});
		connection->verify_errors = 0;
		return;
	}
	if (worker->plan.verify)
		verify_message(connection, wc);
	if (worker->plan.op == FLOW_PINGPONG)
		post_echo(connection, wc);
}

bool receiver_poll(struct worker *worker)
{
	struct uroce_wc wcs[COMPLETIONS_AT_ONCE];
	bool worked = false;
	int count;

	while ((count = uroce_cq_poll(worker->cq, wcs, RTE_DIM(wcs))) > 0) {
		worked = true;
		for (int i = 0; i < count; i++) {
			if (unlikely(wcs[i].status != UROCE_WC_SUCCESS ||
				     wcs[i].opcode == UROCE_WC_SEND))
				continue;
			handle_message(wcs[i].qp_context, &wcs[i]);
			post_receive(wcs[i].qp_context);
		}
	}
	worker_set_list(worker, NULL);
	uroce_cq_notify(worker->cq, false, on_cq_event, worker);
	return worked;
}

/* The data path counts nothing for this: a message leaves its trace in the cursor or the QP. */
static void count_arrivals(struct uroce_work *work)
{
	struct receiver *receiver = container_of(work, struct receiver, count);
	const struct plan *plan = &receiver->worker.plan;
	struct connection *connection;

	if (++receiver->steps_waited % STEPS_BEFORE_COUNT != 0) {
		uroce_engine_post(receiver->worker.lane->engine, work);
		return;
	}
	if (plan_uses_receives(plan))
		receiver->arrived = 0;
	WORKER_FOREACH_CONNECTION (connection, &receiver->worker) {
		if (connection->qp == NULL)
			continue;
		if (!plan_uses_receives(plan)) {
			/* A WRITE has no completion, but each whole one advances the MSN. */
			receiver->arrived += connection->qp->resp.msn - connection->counted_writes;
			connection->counted_writes = connection->qp->resp.msn;
		} else if (connection->posted.sequence > receives_for(plan)) {
			/* Each message's receive has been replaced. */
			receiver->arrived += connection->posted.sequence - receives_for(plan);
		}
	}
	uroce_engine_post(main_engine(receiver->worker.endpoint->dev), &receiver->counted);
}

void receiver_init(struct receiver *receiver, void (*on_counted)(struct uroce_work *work))
{
	receiver->count.run = count_arrivals;
	receiver->counted.run = on_counted;
}
