/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/tx/batching.h"

#include "transport/qp/qp.h"

/* A quarter of a window, so that the sender never has to wait for the ACK. */
#define MAX_FRAMES_PER_ACK (MAX_UDP_WINDOW / 4)
#define REQUEST_HEADER_BYTES (sizeof(struct bth) + sizeof(struct reth) + ICRC_LENGTH)

void transport_allow_holding(struct transport *transport, unsigned int kinds)
{
	transport->tx.may_hold = transport->link->host_stack != NULL ? kinds : 0;
}

void transport_plan_holding(struct transport *transport, unsigned int frames)
{
	struct tx_scheduler *tx = &transport->tx;

	tx->frames_since_acks = frames + (tx->has_held_acks ? tx->frames_since_acks : 0);
	if (frames == 0)
		tx->holds = tx->may_hold & HOLD_REQUESTS;
	else if (tx->frames_since_acks < MAX_FRAMES_PER_ACK)
		tx->holds = tx->may_hold & HOLD_ACKS;
}

bool transport_has_held_acks(const struct transport *transport)
{
	return transport->tx.has_held_acks && !TAILQ_EMPTY(&transport->tx.responders);
}

inline uint64_t qp_batch_bytes(const struct uroce_qp *qp, unsigned int count)
{
	uint64_t bytes = 0;

	/* For UD, this tells where its previous request went. */
	if (!qp_peer_is_remote(qp))
		return 0;
	for (uint32_t i = qp->sq.head - count; i != qp->sq.head; i++) {
		const struct send_wqe *wqe = work_queue_at(&qp->sq, i);

		bytes += REQUEST_HEADER_BYTES + wqe->length;
	}
	return bytes;
}

uint32_t qp_send_depth(const struct uroce_qp *qp)
{
	return qp->sq.depth;
}

bool qp_expects_ack(const struct uroce_qp *qp)
{
	const struct tx_peer *peer = qp->path.peer;

	return qp->type.reliable && peer != NULL && peer->inflight[0] + peer->inflight[1] != 0;
}
