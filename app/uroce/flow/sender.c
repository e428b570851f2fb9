/* SPDX-License-Identifier: BSD-3-Clause */
/* Posts a share's messages at the initiator, and takes their completions. */
#include <rte_branch_prediction.h>

#include "traffic.h"

/* A message's wr_id is the time of its posting. */
#define TALLY_WR_ID UINT64_MAX
/* A step posts no more than this, so that the engine's other work goes on. */
#define POSTS_AT_ONCE 256
#define VERIFIED_BYTES_AT_ONCE 262144

void sender_size_queues(const struct plan *plan, struct uroce_qp_init *init)
{
	init->max_send_wr = plan->op == FLOW_PINGPONG ? echo_queue_depth(plan) : plan->depth;
	init->max_recv_wr = plan->op == FLOW_PINGPONG ? plan->depth : 1;
	init->signal_all = true;
}

/* Messages that were posted in one step and complete in one step have one latency. */
struct batch {
	uint64_t posted_ns;
	uint32_t count;
};

static inline void count_batch(struct sender *sender, struct batch batch, uint64_t now)
{
	if (batch.count == 0)
		return;
	histogram_add(&sender->results.latency,
		      (now - batch.posted_ns) >> (sender->share.plan.op == FLOW_PINGPONG),
		      batch.count);
	stats_add(&sender->results.messages, batch.count);
	atomic_store_explicit(&sender->results.ended_ns, now, memory_order_relaxed);
}

/* Returns whether a message is now complete. */
static inline bool take_completion(struct sender *sender, const struct uroce_wc *wc)
{
	const struct plan *plan = &sender->share.plan;
	struct connection *connection = wc->qp_context;
	bool is_send = wc->opcode != UROCE_WC_RECV;
	/* A ping-pong counts by its echo. */
	bool ends_message = wc->wr_id != TALLY_WR_ID && is_send != (plan->op == FLOW_PINGPONG);

	*(is_send ? &connection->sending : &connection->awaiting) -= 1;
	sender_give_turn(sender, connection);
	if (unlikely(wc->status != UROCE_WC_SUCCESS)) {
		stats_add(&sender->results.errors, ends_message);
		sender_note_failure(sender, connection, wc->status);
		return false;
	}
	if (unlikely(wc->wr_id == TALLY_WR_ID) && !is_send)
		stats_add(&sender->results.verify_errors, wc->imm);
	if (!ends_message)
		return false;
	if (plan->verify) {
		stats_add(&sender->results.verify_errors, !message_is_right(connection, wc));
		cursor_advance(&connection->checked, sender->share.stride);
	}
	return true;
}

bool sender_take_completions(struct sender *sender, uint64_t now)
{
	struct uroce_wc wcs[COMPLETIONS_AT_ONCE];
	struct batch batch = {0};
	bool any = false;
	int count;

	while ((count = uroce_cq_poll(sender->share.cq, wcs, RTE_DIM(wcs))) > 0) {
		any = true;
		for (int i = 0; i < count; i++) {
			if (!take_completion(sender, &wcs[i]))
				continue;
			if (wcs[i].wr_id != batch.posted_ns) {
				count_batch(sender, batch, now);
				batch = (struct batch){.posted_ns = wcs[i].wr_id};
			}
			batch.count++;
		}
	}
	count_batch(sender, batch, now);
	if (unlikely(count < 0)) {
		sender_fail(sender, "too many requests were flushed at once to count them");
		sender->unfinished = 0;
	}
	return any;
}

static inline uint32_t room_in(const struct plan *plan, const struct connection *connection)
{
	if (plan->op != FLOW_PINGPONG)
		return plan->depth - connection->sending;
	return RTE_MIN(plan->depth - connection->awaiting,
		       echo_queue_depth(plan) - connection->sending);
}

/* The queues have room for all that is posted here, and a failed QP takes requests too. */
static inline void post_messages(struct sender *sender, struct connection *connection,
				 uint32_t count, uint64_t now)
{
	const struct share *share = &sender->share;
	struct uroce_sge sge = {.length = share->plan.size, .key = share->key};
	struct uroce_send_wr request = sender->request;

	request.wr_id = now;
	request.sges = &sge;
	request.remote_qpn = connection->peer_qpn;
	request.ah = connection->ah;
	for (uint32_t i = 0; i < count; i++) {
		sge.addr = request.remote_addr = connection->posted.offset;
		if (share->plan.verify)
			message_prepare(connection, &request);
		if (share->plan.op == FLOW_PINGPONG)
			connection_post_receive(connection, now, sge.addr);
		uroce_post_send(connection->qp, &request);
		cursor_advance(&connection->posted, share->stride);
	}
	connection->sending += count;
	connection->awaiting += share->plan.op == FLOW_PINGPONG ? count : 0;
	connection->quota -= count;
	connection->owes_tally |=
		count != 0 && share->plan.verify && plan_uses_receives(&share->plan);
	sender->posted += count;
}

/* For a QP whose messages have all completed. */
static void wind_up(struct sender *sender, struct connection *connection)
{
	if (!connection->owes_tally || connection->failed) {
		connection->finished = true;
		sender->unfinished--;
		return;
	}
	uroce_post_recv(connection->qp, &(struct uroce_recv_wr){.wr_id = TALLY_WR_ID});
	uroce_post_send(connection->qp, &(struct uroce_send_wr){.wr_id = TALLY_WR_ID,
								.opcode = UROCE_WR_SEND_WITH_IMM});
	connection->owes_tally = false;
	connection->sending++;
	connection->awaiting++;
}

static inline uint32_t allowance(const struct sender *sender, uint64_t now)
{
	const struct plan *plan = &sender->share.plan;
	uint64_t most = POSTS_AT_ONCE;
	double due;

	if (plan->verify)
		most = RTE_MIN(most, VERIFIED_BYTES_AT_ONCE / (plan->size + UINT64_C(1)) + 1);
	if (sender->schedule.rate == 0 || sender->stopping)
		return most;
	due = (double)(now - stats_get(&sender->results.started_ns)) * sender->messages_per_ns + 1 -
	      (double)sender->posted;
	return due < (double)most ? (uint32_t)RTE_MAX(due, 0.0) : most;
}

bool sender_take_turns(struct sender *sender, uint64_t now)
{
	uint32_t allowed = STAILQ_EMPTY(&sender->turns) ? 0 : allowance(sender, now);
	struct connection *connection;
	bool any = false;

	while ((connection = STAILQ_FIRST(&sender->turns)) != NULL) {
		uint64_t room = RTE_MIN((uint64_t)room_in(&sender->share.plan, connection),
					connection->quota);
		uint32_t count = RTE_MIN(room, (uint64_t)allowed);

		if (room != 0 && allowed == 0)
			break;
		STAILQ_REMOVE_HEAD(&sender->turns, turn);
		connection->has_turn = false;
		any = true;
		post_messages(sender, connection, count, now);
		allowed -= count;
		if (count < room)
			sender_give_turn(sender, connection);
		else if (connection->quota == 0 && connection->sending + connection->awaiting == 0)
			wind_up(sender, connection);
	}
	return any;
}
