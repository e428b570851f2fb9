/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps request packets until they can be executed. */
#include "transport/responder/packet_queue.h"

#define MAX_QUEUED_PER_QP (2 * MAX_WINDOW)

bool packet_queue_push(struct uroce_qp *qp, const struct packet *packet)
{
	struct queued_packet *queued;

	if (qp->resp.queued_count >= MAX_QUEUED_PER_QP || !qp_alloc_wait(qp))
		return false;
	queued = packet_pool_copy(qp->transport, packet, MAX_QUEUED_PER_ENGINE);
	if (queued == NULL)
		return false;
	STAILQ_INSERT_TAIL(&qp->wait->queue, queued, link);
	qp->resp.queued_count++;
	if (packet->flags & OPF_COMPLETES_RECV)
		qp->wait->queued_receives++;
	return true;
}

const struct packet *packet_queue_first(const struct uroce_qp *qp)
{
	return &STAILQ_FIRST(&qp->wait->queue)->packet;
}

void packet_queue_pop(struct uroce_qp *qp)
{
	struct queued_packet *queued = STAILQ_FIRST(&qp->wait->queue);

	STAILQ_REMOVE_HEAD(&qp->wait->queue, link);
	qp->resp.queued_count--;
	if (queued->packet.flags & OPF_COMPLETES_RECV)
		qp->wait->queued_receives--;
	packet_pool_put(qp->transport, queued);
}

void packet_queue_clear(struct uroce_qp *qp)
{
	while (qp->resp.queued_count != 0)
		packet_queue_pop(qp);
}
