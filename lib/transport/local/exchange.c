/* SPDX-License-Identifier: BSD-3-Clause */
/* Recognises a ping-pong of writes: the peer's QP writes to us between each two of our writes. */
#include "transport/local/direct.h"
#include "transport/local/local.h"

static uint32_t received_messages(const struct published_qp *entry)
{
	return entry->frame_messages + entry->direct_messages;
}

/* The QP at which answers arrive. For XRC, that is probably the latest target of the same peer. */
static const struct uroce_qp *receiver_of(const struct uroce_qp *qp)
{
	const struct uroce_qp *target = qp->transport->xrc.latest_target;

	if (qp->type.is_initiator && target != NULL && qp_peer_slot(target) == qp_peer_slot(qp))
		return target;
	return qp;
}

bool exchange_note_post(const struct uroce_qp *qp)
{
	struct exchange *exchange = &qp->transport->local.exchange;
	const struct send_wqe *wqe = work_queue_at(&qp->sq, qp->sq.head - 1);
	const struct uroce_qp *receiver = receiver_of(qp);
	uint32_t messages;

	if (wqe->opcode != UROCE_WR_WRITE || receiver->published == NULL) {
		*exchange = (struct exchange){0};
		return false;
	}
	messages = received_messages(receiver->published);
	exchange->is_turn = exchange->entry == receiver->published &&
			    exchange->messages != messages &&
			    exchange->receives == receiver->rq.tail;
	exchange->receives = receiver->rq.tail;
	exchange->entry = receiver->published;
	exchange->messages = messages;
	return exchange->is_turn;
}

bool exchange_get_turn(struct uroce_qp *qp, struct exchange_turn *turn)
{
	const struct exchange *exchange = &qp->transport->local.exchange;
	struct direct_target target;

	if (!exchange->is_turn || exchange->entry != receiver_of(qp)->published ||
	    !qp_can_send(qp) || qp_has_unsent(qp))
		return false;
	*turn = (struct exchange_turn){
		.entry = exchange->entry,
		.messages = exchange->messages,
		/* Access is seldom allowed in only one direction. */
		.comes_as_frame = !direct_find_target(qp, &target) ||
				  direct_is_slow(qp, work_queue_at(&qp->sq, qp->sq.head - 1)),
	};
	return true;
}

bool exchange_has_answer(const struct exchange_turn *turn)
{
	return received_messages(turn->entry) != turn->messages;
}
