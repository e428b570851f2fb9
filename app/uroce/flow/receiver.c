/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One share at the target. A message's ACK leaves after this has seen it, so the initiator can't
 * reuse its slot, or run out of receives, before it is checked and its receive is posted again.
 */
#include <rte_branch_prediction.h>

#include "pattern.h"
#include "traffic.h"

/* Only a polled completion frees the send queue's slots, so one answer in so many asks for one. */
#define SIGNAL_INTERVAL 16

/* Nothing holds an unreliable sender back, so there must be enough for all that one step takes. */
static uint32_t receives_for(const struct plan *plan)
{
	return plan->type == UROCE_QP_RC || plan->op == FLOW_PINGPONG ? plan->depth
								      : 2 * UROCE_MAX_BURST;
}

void receiver_size_queues(const struct plan *plan, struct uroce_qp_init *init)
{
	init->max_send_wr =
		SIGNAL_INTERVAL + (plan->op == FLOW_PINGPONG ? echo_queue_depth(plan) : 4);
	init->max_recv_wr = plan_uses_receives(plan) ? receives_for(plan) : 0;
}

/* A receive's wr_id is its place in the buffer. */
static inline int post_receive(struct connection *connection)
{
	uint64_t offset = connection->posted.offset;

	cursor_advance(&connection->posted, connection->share->stride);
	return connection_post_receive(connection, offset, offset);
}

/* An idle share costs its engine nothing. */
static void wake(void *argument)
{
	struct share *share = argument;

	share_set_list(share, &share->lane->woken);
}

int receiver_connected(struct connection *connection)
{
	const struct plan *plan = &connection->share->plan;
	int error = 0;

	if (!plan_uses_receives(plan) || plan->fault == FLOW_FAULT_NO_RECEIVE)
		return 0;
	uroce_cq_notify(connection->share->cq, false, wake, connection->share);
	for (uint32_t i = 0; i < receives_for(plan) && error == 0; i++)
		error = post_receive(connection);
	return error;
}

static void verify(struct connection *connection, const struct uroce_wc *wc)
{
	const struct share *share = connection->share;
	struct cursor cursor = connection->checked;
	bool is_write = wc->opcode == UROCE_WC_RECV_WRITE_WITH_IMM;
	uint8_t *slot = share->bytes + (is_write ? cursor.offset : wc->wr_id);
	struct pattern pattern = pattern_of(connection->index, cursor.sequence);

	connection->verify_errors += wc->byte_len != share->plan.size ||
				     (is_write && wc->imm != (uint32_t)cursor.sequence) ||
				     !pattern_matches(slot, share->plan.size, pattern);
	/* The echo lands on the message itself, so it must differ from that. */
	if (share->plan.op == FLOW_PINGPONG)
		pattern_fill(slot, share->plan.size, pattern_inverse(pattern));
	cursor_advance(&connection->checked, share->stride);
}

/* If an answer can't be posted, the initiator finds that none came. */
static inline void post_answer(struct connection *connection, struct uroce_send_wr *wr)
{
	if (connection->answers % SIGNAL_INTERVAL == SIGNAL_INTERVAL - 1)
		wr->flags = UROCE_SEND_SIGNALED;
	if (uroce_post_send(connection->qp, wr) == 0)
		connection->answers++;
}

static inline void take_message(struct connection *connection, const struct uroce_wc *wc)
{
	const struct share *share = connection->share;
	struct uroce_sge sge = {wc->wr_id, share->plan.size, share->key};

	if (unlikely(wc->opcode == UROCE_WC_RECV && (wc->flags & UROCE_WC_WITH_IMM))) {
		post_answer(connection, &(struct uroce_send_wr){.opcode = UROCE_WR_SEND_WITH_IMM,
								.imm = connection->verify_errors});
		connection->verify_errors = 0;
		return;
	}
	if (share->plan.verify)
		verify(connection, wc);
	if (share->plan.op == FLOW_PINGPONG)
		post_answer(connection, &(struct uroce_send_wr){.opcode = UROCE_WR_SEND,
								.sges = &sge,
								.sge_count = 1,
								.remote_key = FLOW_QKEY,
								.remote_qpn = connection->peer_qpn,
								.ah = connection->ah});
}

bool receiver_poll(struct share *share)
{
	struct uroce_wc wcs[COMPLETIONS_AT_ONCE];
	bool worked = false;
	int count;

	while ((count = uroce_cq_poll(share->cq, wcs, RTE_DIM(wcs))) > 0) {
		worked = true;
		for (int i = 0; i < count; i++) {
			if (unlikely(wcs[i].status != UROCE_WC_SUCCESS ||
				     wcs[i].opcode == UROCE_WC_SEND))
				continue;
			take_message(wcs[i].qp_context, &wcs[i]);
			post_receive(wcs[i].qp_context);
		}
	}
	share_set_list(share, NULL);
	uroce_cq_notify(share->cq, false, wake, share);
	return worked;
}
