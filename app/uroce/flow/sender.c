/* SPDX-License-Identifier: BSD-3-Clause */
/* One run of one share at the initiator. */
#include <stdio.h>

#include <rte_branch_prediction.h>

#include "base/addr.h"
#include "traffic.h"

/* A message's wr_id is the time of its posting. */
#define TALLY_WR_ID UINT64_MAX
/* A step posts no more than this, so that the engine's other work goes on. */
#define POSTS_AT_ONCE 256
#define VERIFIED_BYTES_AT_ONCE 262144
/* How often a QP is looked at before its patience ends. */
#define WATCHES 4

static struct sender *sender_of(struct share *share)
{
	return container_of(share, struct sender, share);
}

void sender_size_queues(const struct plan *plan, struct uroce_qp_init *init)
{
	init->max_send_wr = plan->op == FLOW_PINGPONG ? echo_queue_depth(plan) : plan->depth;
	init->max_recv_wr = plan->op == FLOW_PINGPONG ? plan->depth : 1;
	init->signal_all = true;
}

static void report(struct sender *sender)
{
	uroce_engine_post(main_engine(sender->share.end->host), &sender->report);
}

static inline void give_turn(struct sender *sender, struct connection *connection)
{
	if (connection->has_turn || connection->finished)
		return;
	connection->has_turn = true;
	STAILQ_INSERT_TAIL(&sender->turns, connection, turn);
}

static void stop(struct sender *sender)
{
	struct connection *connection;

	if (sender->stopping)
		return;
	sender->stopping = true;
	SHARE_FOREACH_CONNECTION (connection, &sender->share) {
		connection->quota = 0;
		give_turn(sender, connection);
	}
}

static void fail(struct sender *sender, const char *reason)
{
	stop(sender);
	if (atomic_load(&sender->failed))
		return;
	snprintf(sender->reason, sizeof(sender->reason), "%s", reason);
	atomic_store(&sender->failed, true);
	report(sender);
}

static void abort_connection(struct connection *connection)
{
	connection->failed = true;
	uroce_qp_modify(connection->qp, &(struct uroce_qp_attr){.state = UROCE_QP_ERROR},
			UROCE_QP_ATTR_STATE);
}

static void take_error(struct sender *sender, struct connection *connection,
		       const struct uroce_wc *wc)
{
	struct uroce_qp_status status;
	bool is_send = wc->opcode != UROCE_WC_RECV;

	/* A ping-pong counts by its echo, which fails with it. */
	if (wc->wr_id != TALLY_WR_ID && is_send != (sender->share.plan.op == FLOW_PINGPONG))
		stats_add(&sender->results.errors, 1);
	if (connection->failed)
		return;
	connection->failed = true;
	uroce_qp_query(connection->qp, &status);
	fail(sender, status.detail[0] != '\0' ? status.detail : uroce_wc_status_name(wc->status));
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

	*(is_send ? &connection->sending : &connection->awaiting) -= 1;
	give_turn(sender, connection);
	if (unlikely(wc->status != UROCE_WC_SUCCESS)) {
		take_error(sender, connection, wc);
		return false;
	}
	if (unlikely(wc->wr_id == TALLY_WR_ID)) {
		stats_add(&sender->results.verify_errors, is_send ? 0 : wc->imm);
		return false;
	}
	if (is_send == (plan->op == FLOW_PINGPONG))
		return false;
	if (plan->verify) {
		stats_add(&sender->results.verify_errors, !message_is_right(connection, wc));
		cursor_advance(&connection->checked, sender->share.stride);
	}
	return true;
}

static inline bool take_completions(struct sender *sender, uint64_t now)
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
		fail(sender, "too many requests were flushed at once to count them");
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
	for (uint32_t i = 0; i < count; i++) {
		sge.addr = request.remote_addr = connection->posted.offset;
		if (share->plan.verify)
			message_prepare(connection, &request);
		if (share->plan.op == FLOW_PINGPONG)
			uroce_post_recv(connection->qp, &(struct uroce_recv_wr){now, &sge, 1});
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

static inline bool take_turns(struct sender *sender, uint64_t now)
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
			give_turn(sender, connection);
		else if (connection->quota == 0 && connection->sending + connection->awaiting == 0)
			wind_up(sender, connection);
	}
	return any;
}

/* Once the peer has acknowledged our message, no timeout of the transport covers its answer. */
static void abandon_silent(struct sender *sender)
{
	struct connection *connection;
	char reason[FLOW_ERROR_LENGTH];

	snprintf(reason, sizeof(reason),
		 "%s stopped answering: it took a message, and sent none back",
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
			fail(sender, reason);
			abort_connection(connection);
		}
	}
}

static void abort_all(struct sender *sender)
{
	struct connection *connection;

	SHARE_FOREACH_CONNECTION (connection, &sender->share)
		abort_connection(connection);
}

static void stop_on_request(struct sender *sender)
{
	stop(sender);
	/* These messages would never complete. */
	if (sender->share.plan.fault == FLOW_FAULT_NO_RECEIVE && !atomic_load(&sender->failed)) {
		fail(sender, "stopped while the peer had no receive buffer (RNR)");
		abort_all(sender);
	}
}

bool sender_poll(struct share *share)
{
	struct sender *sender = sender_of(share);
	uint64_t now = uroce_engine_now(share->lane->engine);
	bool worked = take_completions(sender, now);

	if (unlikely(now >= sender->deadline))
		stop_on_request(sender);
	worked |= take_turns(sender, now);
	if (unlikely(now - sender->watched_ns > sender->schedule.patience_ns / WATCHES)) {
		sender->watched_ns = now;
		abandon_silent(sender);
	}
	if (unlikely(sender->unfinished == 0)) {
		share_set_polled(share, false);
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
		.remote_key = schedule->remote_key ^ (plan->fault == FLOW_FAULT_BAD_KEY),
		.compare_add = plan->op == FLOW_FETCH_ADD,
	};
	sender->messages_per_ns = (double)schedule->rate * sender->share.qp_count / plan->qps / 1e9;
	sender->posted = 0;
	sender->deadline = schedule->duration_ns != 0 ? now + schedule->duration_ns : UINT64_MAX;
	sender->watched_ns = now;
	sender->unfinished = sender->share.qp_count;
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
		give_turn(sender, connection);
	}
	share_set_polled(&sender->share, true);
}

static void obey(struct uroce_work *work)
{
	struct sender *sender = container_of(work, struct sender, obey);
	unsigned int orders = atomic_exchange(&sender->orders, 0);

	if (orders & ORDER_RUN)
		begin(sender);
	if (!sender->share.polled)
		return;
	if (orders & ORDER_STOP)
		stop_on_request(sender);
	if (orders & (ORDER_DRAIN | ORDER_ABORT))
		stop(sender);
	if (orders & ORDER_ABORT)
		abort_all(sender);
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
