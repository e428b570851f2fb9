/* SPDX-License-Identifier: BSD-3-Clause */
/* Posts a random request, and records what it must do. */
#include "model.h"

#define MAX_INLINE 64
#define ROOM_END (WINDOWS_END - LONGEST_TRANSFER - 8 * MODEL_CONNECTIONS)

static bool allocate_range(struct model_node *mnode, uint32_t length, uint32_t *offset)
{
	if (length > ROOM_END - mnode->unused)
		return false;
	*offset = mnode->unused;
	mnode->unused += length;
	return true;
}

static enum uroce_wr_opcode choose_opcode(const struct model_qp *mqp)
{
	/* UD has the first two, and UC the first four. */
	static const enum uroce_wr_opcode opcodes[] = {
		UROCE_WR_SEND,	    UROCE_WR_SEND_WITH_IMM, UROCE_WR_WRITE, UROCE_WR_WRITE_WITH_IMM,
		UROCE_WR_WRITE,	    UROCE_WR_READ,	    UROCE_WR_READ,  UROCE_WR_CMP_SWAP,
		UROCE_WR_FETCH_ADD, UROCE_WR_ATOMIC_WRITE,  UROCE_WR_FLUSH,
	};

	if (is_reliable(mqp))
		return pick_of(opcodes);
	return opcodes[pick(mqp->connection->type == UROCE_QP_UC ? 4 : 2)];
}

static uint32_t choose_length(const struct model_qp *mqp, const struct message *message)
{
	uint32_t most = takes_receive(message) || !one_in(8) ? LONGEST_SEND : LONGEST_TRANSFER;
	uint32_t lengths[] = {pick(MAX_INLINE), pick(MAX_INLINE), pick(most + 1),
			      (mqp->connection->attr.mtu * pick(4) + pick(3) - 1) % most};

	return pick_of(lengths);
}

/* Each change expects the word that the one before has left, so order and repeats show. */
static void plan_word_operation(struct model_qp *mqp, struct message *message,
				struct uroce_send_wr *wr)
{
	bool misses = message->opcode == UROCE_WR_CMP_SWAP && one_in(4);

	message->on_word = true;
	message->length = 8;
	message->remote = mqp->word_at;
	message->word_before = mqp->word;
	if (!misses && !message->behind_error && message->opcode != UROCE_WR_READ)
		mqp->word++;
	message->word_after = mqp->word;
	wr->compare_add = message->opcode == UROCE_WR_FETCH_ADD ? 1 : message->word_before + misses;
	wr->swap = message->word_before + 1;
}

static bool finds_receive(const struct model_qp *mqp)
{
	const struct model_qp *peer = mqp->peer;
	unsigned int earlier = 0;

	for (unsigned int i = 0; i < mqp->posted; i++)
		earlier += takes_receive(&mqp->messages[i]);
	return peer->own_receives.posted > earlier;
}

static void plan_flaw(struct message *message, struct uroce_send_wr *wr)
{
	if (message->length == 0 || message->on_word || message->flaw != NO_FLAW || !one_in(150))
		return;
	if (!is_send(message) && one_in(2)) {
		message->flaw = BAD_REMOTE_KEY;
		wr->remote_key ^= 0x80;
	} else if (!is_rd_atomic(message) && message->opcode != UROCE_WR_FLUSH &&
		   !(message->flags & UROCE_SEND_INLINE)) {
		message->flaw = BAD_LOCAL_KEY;
	}
}

static bool plan_transfer(struct model_qp *mqp, struct message *message, struct uroce_send_wr *wr)
{
	message->opcode = choose_opcode(mqp);
	message->length = choose_length(mqp, message);
	if (mqp->mnode->unused > ROOM_END - LONGEST_TRANSFER ||
	    (!is_send(message) &&
	     !allocate_range(mqp->peer->mnode, message->length, &message->remote)))
		return false;
	if (message->opcode != UROCE_WR_FLUSH &&
	    (message->opcode > UROCE_WR_READ ||
	     (is_reliable(mqp) && !takes_receive(message) && one_in(4))))
		plan_word_operation(mqp, message, wr);
	allocate_range(mqp->mnode, message->length, &message->local);
	if (message->length <= MAX_INLINE && message->opcode < UROCE_WR_READ &&
	    (message->on_word || one_in(2)))
		message->flags |= UROCE_SEND_INLINE;
	wr->remote_addr += message->remote;
	if (!is_send(message) && !message->on_word)
		window_plan_use(mqp, message, wr);
	plan_flaw(message, wr);
	if (message->opcode == UROCE_WR_FLUSH)
		flush_plan(mqp, message, wr);
	return true;
}

static void post_message(struct model_qp *mqp, const struct message *message,
			 struct uroce_send_wr wr)
{
	struct sim_node *node = mqp->mnode->node;
	uint32_t cut = message->on_word ? 8 : pick(message->length + 1);
	struct uroce_sge sges[] = {sim_sge(node, message->local, cut),
				   sim_sge(node, message->local + cut, message->length - cut)};

	FOR_EACH (sge, sges) {
		sge->key ^= message->flaw == BAD_LOCAL_KEY ? 0x80 : 0;
		if (message->flags & UROCE_SEND_INLINE)
			sge->addr += (uintptr_t)node->buffer - node->iova;
	}
	if (message->on_word && is_write(message))
		sges[0].addr = (uintptr_t)&wr.swap;
	wr.sges = sges;
	wr.sge_count = message->on_word ? 1 : 2;
	wr.opcode = message->opcode;
	wr.flags = message->flags;
	wr.imm = message->imm;
	wr.wr_id = mqp->posted;
	assert_ok(uroce_post_send(mqp->ep.qp, &wr));
	if (message->flags & UROCE_SEND_INLINE)
		memset(node->buffer + message->local, 0, message->length);
}

void mqp_post_request(struct model_qp *mqp)
{
	struct uroce_send_wr wr = sim_wr(mqp->mnode->node, UROCE_WR_SEND, NULL, 0);
	struct message message = {.behind_error = mqp->is_stopping, .imm = pick(UINT32_MAX)};
	unsigned int free_slots = mqp->polled + SEND_DEPTH - mqp->posted;
	bool is_refused;

	if (is_target(mqp))
		return;
	if (free_slots == 0) {
		wr.sge_count = 0;
		assert_int_equal(uroce_post_send(mqp->ep.qp, &wr), -ENOMEM);
		model_totals.unpolled_slots += sim_status(&mqp->ep).sends_queued < SEND_DEPTH;
		return;
	}
	if (mqp->posted == MODEL_MESSAGES || (mqp->state > UROCE_QP_SQD && !one_in(8)))
		return;
	/* A queue that is full of unsignalled requests would stay so. */
	message.flags = one_in(4) && free_slots > 1 ? 0 : UROCE_SEND_SIGNALED;
	message.flags |= one_in(8) ? UROCE_SEND_FENCE : 0;
	message.flags |= one_in(8) ? UROCE_SEND_SOLICITED : 0;
	if (mqp->connection->type == UROCE_QP_UD) {
		wr.ah = mqp->ep.ah;
		wr.remote_qpn = mqp->ep.peer_qpn;
		wr.remote_key = SIM_QKEY;
	}
	if (!window_plan_change(mqp, &message, &wr) && !plan_transfer(mqp, &message, &wr))
		return;
	if (is_xrc(mqp))
		xrc_plan_srq(mqp, &message, &wr);
	message.has_receive = !takes_receive(&message) || finds_receive(mqp);
	is_refused = message.flaw >= BAD_REMOTE_KEY && is_reliable(mqp);
	mqp->is_stopping |= message.flaw == BAD_LOCAL_KEY || is_refused;
	mqp->peer->may_fail |= is_refused;
	post_message(mqp, &message, wr);
	mqp->messages[mqp->posted++] = message;
}
