/* SPDX-License-Identifier: BSD-3-Clause */
/* Posts receives, and finds the message that each has completed with. */
#include "model.h"

#define SHORT_RECEIVE 100

static uint32_t offset_of(const struct receive_queue *queue, const struct receive *receive)
{
	return queue->start + (receive - queue->slots) * RECEIVE_ROOM;
}

static int post_to_queue(struct model_qp *mqp, const struct receive_queue *queue,
			 const struct uroce_recv_wr *wr)
{
	return queue->srq != NULL ? uroce_post_srq_recv(queue->srq, wr)
				  : uroce_post_recv(mqp->ep.qp, wr);
}

static void post_receive(struct model_qp *mqp, struct receive_queue *queue, struct receive *receive)
{
	struct sim_node *node = mqp->mnode->node;
	uint32_t offset = offset_of(queue, receive), cut = pick(SHORT_RECEIVE);
	struct uroce_sge sges[2];
	struct uroce_recv_wr wr = {++queue->posted, sges, COUNT_OF(sges)};

	*receive = (struct receive){wr.wr_id, one_in(150) ? SHORT_RECEIVE : RECEIVE_ROOM};
	sges[0] = sim_sge(node, offset, cut);
	sges[1] = sim_sge(node, offset + cut, receive->length - cut);
	assert_ok(post_to_queue(mqp, queue, &wr));
}

static void fill_queue(struct model_qp *mqp, struct receive_queue *queue, bool all)
{
	for (unsigned int i = 0; i < queue->depth; i++)
		if (queue->slots[i].id == 0 && (all || one_in(2)))
			post_receive(mqp, queue, &queue->slots[i]);
	/* No slot is free until its completion has been polled. */
	if (all)
		assert_int_equal(post_to_queue(mqp, queue, &(struct uroce_recv_wr){0}), -ENOMEM);
}

void mqp_post_receives(struct model_qp *mqp, bool all)
{
	if (!is_xrc(mqp))
		fill_queue(mqp, mqp->receives, all);
	else if (is_target(mqp))
		FOR_EACH (queue, mqp->mnode->xrc_receives)
			fill_queue(mqp, queue, all);
}

static uint32_t header_length(const struct model_qp *mqp)
{
	return mqp->connection->type == UROCE_QP_UD ? UROCE_GRH_LENGTH : 0;
}

static unsigned int flags_for(const struct model_qp *mqp, const struct message *message)
{
	unsigned int flags = 0;

	if (message->opcode == UROCE_WR_SEND_WITH_INV)
		flags |= UROCE_WC_WITH_INV;
	else if (message->opcode != UROCE_WR_SEND)
		flags |= UROCE_WC_WITH_IMM;
	if (header_length(mqp) != 0)
		flags |= UROCE_WC_GRH;
	if (message->flags & UROCE_SEND_SOLICITED)
		flags |= UROCE_WC_SOLICITED;
	return flags;
}

static bool is_completion_of(const struct model_qp *mqp, const struct message *message,
			     const struct uroce_wc *wc, uint32_t offset)
{
	const struct sim_node *node = mqp->mnode->node;
	uint32_t landing = is_send(message) ? offset + header_length(mqp) : message->remote;

	return takes_receive(message) && !message->behind_error && message->flaw == NO_FLAW &&
	       wc->opcode == (is_send(message) ? UROCE_WC_RECV : UROCE_WC_RECV_WRITE_WITH_IMM) &&
	       wc->byte_len == header_length(mqp) + message->length &&
	       wc->flags == flags_for(mqp, message) &&
	       (message->opcode == UROCE_WR_SEND || wc->imm == message->imm) &&
	       memcmp(node->buffer + landing, node->peer->original + message->local,
		      message->length) == 0;
}

/*
 * RC delivers every message, in order, and XRC does so for each SRQ. The others may skip some, and
 * follow the link's order.
 */
static const struct message *find_arrival(struct model_qp *mqp, const struct uroce_wc *wc,
					  uint32_t offset)
{
	struct model_qp *peer = mqp->peer;
	unsigned int first =
		is_reliable(mqp) || !mqp->connection->reordered ? mqp->next_arrival : 0;
	unsigned int end = peer->state == UROCE_QP_SQD ? peer->sqd_from : peer->posted;

	for (unsigned int i = first; i < end; i++) {
		struct message *message = &peer->messages[i];

		if (is_xrc(mqp) && (message->has_arrived ||
				    wc->qp_context != &mqp->mnode->xrc_receives[message->srq]))
			continue;
		if (is_completion_of(mqp, message, wc, offset)) {
			if (is_xrc(mqp))
				message->has_arrived = true;
			else
				mqp->next_arrival = i + 1;
			return message;
		}
		if (is_reliable(mqp) && takes_receive(message))
			break;
	}
	fail_msg("QP %#x has received %u bytes that are not a message that may come next",
		 mqp->ep.qpn, wc->byte_len);
	return NULL;
}

/* Returns how many bytes of the receive's buffer may have changed. */
static uint32_t on_arrival(struct model_qp *mqp, const struct uroce_wc *wc, uint32_t offset)
{
	const struct message *message = find_arrival(mqp, wc, offset);

	if (message->opcode == UROCE_WR_SEND_WITH_INV)
		window_on_invalidation(mqp);
	if (mqp->connection->type == UROCE_QP_UD)
		assert_int_equal(wc->source_qpn, mqp->peer->ep.qpn);
	mqp->arrivals++;
	model_totals.arrivals[mqp->connection->type]++;
	model_totals.shared_arrivals += mqp->receives != &mqp->own_receives;
	/* An earlier, longer message may have broken off in this buffer. */
	if (mqp->connection->type == UROCE_QP_UC)
		return RECEIVE_ROOM;
	return is_send(message) ? wc->byte_len : 0;
}

static void on_error(struct model_qp *mqp, const struct receive *receive, const struct uroce_wc *wc)
{
	if (wc->status == UROCE_WC_WR_FLUSH_ERR) {
		assert_state(&mqp->ep, UROCE_QP_ERROR);
		tally(mqp->mnode, TALLY_RECV_FLUSHES, 1, 1);
		return;
	}
	assert_int_equal(wc->status, UROCE_WC_LOC_LEN_ERR);
	assert_int_equal(receive->length, SHORT_RECEIVE);
	mqp->may_fail |= is_reliable(mqp);
	mqp->arrivals++;
}

void mqp_check_receive(struct model_qp *mqp, const struct uroce_wc *wc)
{
	struct receive_queue *queue = is_xrc(mqp) ? wc->qp_context : mqp->receives;
	uint64_t *last = &mqp->last_receives[is_xrc(mqp) ? queue - mqp->mnode->xrc_receives : 0];
	struct receive *receive = queue->slots;
	uint32_t changed;

	while (receive->id != wc->wr_id)
		assert_true(++receive < queue->slots + queue->depth);
	/* Other QPs take from a shared queue too. */
	assert_in_range(wc->wr_id, *last + 1,
			queue == &mqp->own_receives ? *last + 1 : queue->posted);
	*last = wc->wr_id;
	changed = receive->length;
	tally(mqp->mnode, wc->status == UROCE_WC_SUCCESS ? TALLY_RECVS : TALLY_RECV_ERRORS, 1, 1);
	if (wc->status == UROCE_WC_SUCCESS) {
		uint32_t filled = on_arrival(mqp, wc, offset_of(queue, receive));

		changed = filled < changed ? filled : changed;
	} else {
		on_error(mqp, receive, wc);
	}
	restore_bytes(mqp->mnode, offset_of(queue, receive), changed);
	receive->id = 0;
}

void mqp_abandon_receives(struct model_qp *mqp)
{
	FOR_EACH (receive, mqp->own_receives.slots) {
		if (receive->id == 0)
			continue;
		restore_bytes(mqp->mnode, offset_of(&mqp->own_receives, receive), receive->length);
		tally(mqp->mnode, TALLY_RECVS, 0, mqp->ended_unseen);
		tally(mqp->mnode, TALLY_RECV_ERRORS, 0, mqp->ended_unseen);
		tally(mqp->mnode, TALLY_RECV_FLUSHES, 0, mqp->ended_unseen);
	}
}
