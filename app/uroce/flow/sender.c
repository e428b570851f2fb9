/* SPDX-License-Identifier: BSD-3-Clause */
/* The initiator's data path: posts a worker's messages, and handles their completions. */
#include <rte_branch_prediction.h>

#include "traffic.h"

/* A message's wr_id is the time of its posting, which is never this. */
#define VERIFY_QUERY_WR_ID UINT64_MAX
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
	uint64_t bytes;
	uint32_t count;
};

static inline void count_batch(struct sender *sender, struct batch batch, uint64_t now)
{
	uint64_t latency = now - batch.posted_ns;

	if (batch.count == 0)
		return;
	sender->latency_ns = latency;
	/* A ping-pong reports half of its round trip, and the length of its echo. */
	if (sender->worker.plan.op == FLOW_PINGPONG) {
		latency /= 2;
		batch.bytes -= (uint64_t)batch.count * receive_overhead(&sender->worker.plan);
	}
	histogram_add(&sender->results.latency, latency, batch.count);
	stats_add(&sender->results.messages, batch.count);
	stats_add(&sender->results.bytes, batch.bytes);
	/* Relaxed, with no pair: `ended_ns` is a statistic, and publishes nothing else. */
	atomic_store_explicit(&sender->results.ended_ns, now, memory_order_relaxed);
}

/* Returns whether a message is now complete. */
static inline bool handle_completion(struct sender *sender, const struct uroce_wc *wc)
{
	const struct plan *plan = &sender->worker.plan;
	struct connection *connection = wc->qp_context;
	bool is_send = wc->opcode != UROCE_WC_RECV;
	/* A ping-pong ends with the receive of its echo, and any other message with its send. */
	bool ends_message =
		wc->wr_id != VERIFY_QUERY_WR_ID && is_send != (plan->op == FLOW_PINGPONG);

	if (is_send)
		connection->sends_pending--;
	else
		connection->replies_pending--;
	sender_make_ready(sender, connection);
	if (unlikely(wc->status != UROCE_WC_SUCCESS)) {
		if (ends_message)
			stats_add(&sender->results.errors, 1);
		sender_handle_error(sender, connection, wc->status);
		return false;
	}
	if (unlikely(wc->wr_id == VERIFY_QUERY_WR_ID) && !is_send)
		stats_add(&sender->results.verify_errors, wc->imm);
	if (!ends_message)
		return false;
	if (plan->verify) {
		if (!message_is_valid(connection, wc))
			stats_add(&sender->results.verify_errors, 1);
		cursor_advance(&connection->checked, sender->worker.stride);
	}
	return true;
}

bool sender_poll_cq(struct sender *sender, uint64_t now)
{
	struct uroce_wc wcs[COMPLETIONS_AT_ONCE];
	struct batch batch = {0};
	bool any = false;
	int count;

	while ((count = uroce_cq_poll(sender->worker.cq, wcs, RTE_DIM(wcs))) > 0) {
		any = true;
		for (int i = 0; i < count; i++) {
			if (!handle_completion(sender, &wcs[i]))
				continue;
			if (wcs[i].wr_id != batch.posted_ns) {
				count_batch(sender, batch, now);
				batch = (struct batch){.posted_ns = wcs[i].wr_id};
			}
			batch.count++;
			batch.bytes += wcs[i].byte_len;
		}
	}
	count_batch(sender, batch, now);
	if (unlikely(count < 0)) {
		sender_fail(sender, "too many requests were flushed at once to count them");
		sender->unfinished = 0;
	}
	return any;
}

static inline uint32_t free_depth(const struct sender *sender, const struct connection *connection)
{
	const struct plan *plan = &sender->worker.plan;

	if (plan->op != FLOW_PINGPONG)
		return sender->depth - RTE_MIN(connection->sends_pending, sender->depth);
	return RTE_MIN(sender->depth - RTE_MIN(connection->replies_pending, sender->depth),
		       echo_queue_depth(plan) - connection->sends_pending);
}

/* A list is taken in turn. A range is drawn from evenly, and in the same order in each run. */
static uint32_t size_of_message(const struct flow_sizes *sizes, uint64_t number)
{
	uint64_t span = sizes->bytes[1] - sizes->bytes[0] + UINT64_C(1);

	if (!sizes->is_range)
		return sizes->bytes[number % sizes->count];
	return sizes->bytes[0] + pattern_of(number, number).word % span;
}

/* No post can fail: the queues have room for `count`, and a failed QP accepts requests too. */
static inline void post_messages(struct sender *sender, struct connection *connection,
				 uint32_t count, uint64_t now)
{
	const struct worker *worker = &sender->worker;
	struct uroce_sge sge = {.length = worker->plan.size, .key = worker->key};
	struct uroce_send_wr request = sender->request;

	request.wr_id = now;
	request.sges = &sge;
	request.remote_qpn = connection->peer_qpn;
	request.ah = connection->ah;
	for (uint32_t i = 0; i < count; i++) {
		sge.addr = connection->posted.offset;
		request.remote_addr = sge.addr;
		if (unlikely(worker->plan.sizes_vary))
			sge.length = size_of_message(sender->run_params.sizes,
						     connection->size_number++);
		if (worker->plan.verify)
			message_prepare(connection, &request);
		if (worker->plan.op == FLOW_PINGPONG)
			connection_post_receive(connection, now, sge.addr);
		uroce_post_send(connection->qp, &request);
		cursor_advance(&connection->posted, worker->stride);
	}
	connection->sends_pending += count;
	if (worker->plan.op == FLOW_PINGPONG)
		connection->replies_pending += count;
	connection->to_post -= count;
	if (count != 0 && worker->plan.verify && plan_uses_receives(&worker->plan))
		connection->needs_verify_query = true;
	sender->posted += count;
}

/* Finishes a QP whose messages have all completed, or first posts its verify query. */
static void finish_connection(struct sender *sender, struct connection *connection)
{
	if (!connection->needs_verify_query || connection->failed) {
		connection->finished = true;
		sender->unfinished--;
		return;
	}
	uroce_post_recv(connection->qp, &(struct uroce_recv_wr){.wr_id = VERIFY_QUERY_WR_ID});
	uroce_post_send(connection->qp, &(struct uroce_send_wr){.wr_id = VERIFY_QUERY_WR_ID,
								.opcode = UROCE_WR_SEND_WITH_IMM});
	connection->needs_verify_query = false;
	connection->sends_pending++;
	connection->replies_pending++;
}

/* How many messages this step may post, within the flow's rate. */
static inline uint32_t post_budget(const struct sender *sender, uint64_t now)
{
	const struct plan *plan = &sender->worker.plan;
	uint64_t most = POSTS_AT_ONCE;
	double due;

	if (plan->verify)
		most = RTE_MIN(most, VERIFIED_BYTES_AT_ONCE / (plan->size + UINT64_C(1)) + 1);
	if (sender->run_params.rate == 0 || sender->stopping)
		return most;
	due = (double)(now - stats_get(&sender->results.started_ns)) * sender->messages_per_ns + 1 -
	      (double)sender->posted;
	return due < (double)most ? (uint32_t)RTE_MAX(due, 0.0) : most;
}

bool sender_post_ready(struct sender *sender, uint64_t now)
{
	uint32_t budget = STAILQ_EMPTY(&sender->ready) ? 0 : post_budget(sender, now);
	struct connection *connection;
	bool any = false;

	while ((connection = STAILQ_FIRST(&sender->ready)) != NULL) {
		uint64_t room =
			RTE_MIN((uint64_t)free_depth(sender, connection), connection->to_post);
		uint32_t count = RTE_MIN(room, (uint64_t)budget);

		if (room != 0 && budget == 0)
			break;
		STAILQ_REMOVE_HEAD(&sender->ready, ready_link);
		connection->is_ready = false;
		any = true;
		post_messages(sender, connection, count, now);
		budget -= count;
		if (count < room)
			sender_make_ready(sender, connection);
		else if (connection->to_post == 0 &&
			 connection->sends_pending + connection->replies_pending == 0)
			finish_connection(sender, connection);
	}
	return any;
}
