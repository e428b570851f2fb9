/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Answers duplicate requests, which a requester sends when it has missed a response.
 *
 * - A duplicate SEND or WRITE is not executed again, only acknowledged.
 * - A duplicate READ is executed again, from the PSN and with the RETH of the duplicate.
 * - A duplicate atomic is not executed again. It gets the saved result.
 *
 * For a READ or an atomic, this file makes the responder resource pending again, and resp_tx.c
 * sends the response. A duplicate that can't be answered is dropped without a NAK.
 */
#include "transport/responder/duplicate.h"

#include "transport/loss/recovery.h"
#include "transport/qp/count.h"
#include "transport/responder/access.h"
#include "transport/responder/rd_atomic.h"
#include "transport/responder/resp_tx.h"
#include "transport/responder/responder.h"
#include "transport/xrc/xrc.h"

/* Finds the newest resource whose PSNs include `psn`. Returns false if the ring has none. */
static bool find_resource(const struct resource_ring *ring, uint32_t psn, uint32_t *index)
{
	for (uint32_t age = 0; age <= ring->mask; age++) {
		const struct responder_resource *resource;

		*index = ring->head - 1 - age;
		resource = resource_at(ring, *index);
		if (psn - resource->psn < resource->end_psn - resource->psn)
			return true;
	}
	return false;
}

/* A duplicate READ must fit the original's PSNs, and the QP and the key must still allow it. */
static bool restart_duplicate_read(struct uroce_qp *qp, const struct packet *packet, uint32_t psn,
				   struct responder_resource *resource)
{
	struct memory_request request = reth_request(qp, packet, MEMORY_LOAD);
	const struct uroce_pd *pd = responder_pd(qp, resource->srqn);

	if (psn_count(request.resid, qp->mtu_shift) > resource->end_psn - psn)
		return false;
	if (!(qp->attr.access & UROCE_ACCESS_REMOTE_READ))
		return false;
	if (request.resid != 0 && (pd == NULL || memory_access(pd, &request) != MEMORY_DONE))
		return false;
	resource_set_read_range(resource, packet_reth(packet));
	return true;
}

/* Has a few responses sent again, and leaves the rest of the READ as it is. */
static void replay_read(struct uroce_qp *qp, const struct packet *packet, uint32_t psn,
			const struct responder_resource *resource)
{
	uint32_t count = responder_replay_count(qp, packet);
	struct recovery *recovery = recovery_get(qp);
	struct responder_resource *replay;

	if (recovery == NULL || recovery->replays.head - recovery->replays.tail == MAX_REPLAYS)
		return;
	/* A response that has yet to be sent would make those before it look lost. */
	if (resource->pending && psn_before(resource->next_psn, psn + count))
		return;
	replay = &recovery->replays.entries[recovery->replays.head % MAX_REPLAYS];
	*replay = *resource;
	if (!restart_duplicate_read(qp, packet, psn, replay))
		return;
	replay->next_psn = psn;
	replay->end_psn = psn + count;
	replay->started = false;
	replay->pending = true;
	replay->is_replay = true;
	recovery->replays.head++;
	qp->resp.has_replays = true;
	responder_schedule(qp);
}

static void answer_duplicate_rd_atomic(struct uroce_qp *qp, const struct packet *packet,
				       uint32_t psn)
{
	struct resource_ring *ring = &qp->resp.resources;
	struct responder_resource *resource;
	uint32_t index;

	if (!find_resource(ring, psn, &index))
		return;
	resource = resource_at(ring, index);
	if (resource->operation != packet_operation(packet))
		return;
	if (responder_replay_count(qp, packet) != 0) {
		replay_read(qp, packet, psn, resource);
		return;
	}
	if (resource->operation == OPERATION_READ &&
	    !restart_duplicate_read(qp, packet, psn, resource))
		return;
	resource->next_psn = psn;
	resource->pending = true;
	resource->started = false;
	/* Responses leave in order, so go back if this resource has already been passed. */
	if (ring->head - index > ring->head - ring->next)
		ring->next = index;
	responder_schedule(qp);
}

void responder_answer_duplicate(struct uroce_qp *qp, const struct packet *packet, uint32_t psn)
{
	struct responder *resp = &qp->resp;

	qp_count(qp, CNT_DUPLICATE_REQUEST, 1);
	if ((packet->flags & OPF_RD_ATOMIC) && packet_offers_selective(qp, packet))
		resp->is_selective = true;
	/* A "duplicate" before any request was executed means that the two ends' PSNs differ. */
	if (resp->expected_psn == qp->attr.rq_psn && resp->msn == 0)
		transport_log_ratelimited(qp->transport, qp->qpn, REASON_WRONG_PSN,
					  "%s sends PSN %u, but this QP expects %u. Set its sq_psn "
					  "to our rq_psn",
					  ADDR_TEXT(&qp->attr.peer), psn & PSN_MASK,
					  resp->expected_psn & PSN_MASK);
	if (packet->flags & OPF_RD_ATOMIC)
		answer_duplicate_rd_atomic(qp, packet, psn);
	if ((!(packet->flags & OPF_RD_ATOMIC) || (resp->has_gaps && resp->is_selective)) &&
	    resp->tx.syndrome == 0)
		resp_tx_schedule_ack(qp);
}
