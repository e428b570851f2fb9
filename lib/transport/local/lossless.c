/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/local/lossless.h"

#include "transport/local/peers.h"
#include "transport/qp/wait.h"

static struct uroce_frame_counts frame_counts(const struct uroce_qp *qp)
{
	struct uroce_link_lossless *lossless = qp->transport->link->lossless;

	return lossless->counts(lossless, qp_peer_slot(qp));
}

static bool peer_owes_response(struct uroce_qp *qp)
{
	const struct published_qp *entry = local_peer_qp(qp->transport, qp_dest_qpn(qp));

	/* A QP answers only its own peer, however busy it is. */
	return entry != NULL && entry->attrs.peer_qpn == qp->qpn && entry->owes != OWES_NOTHING;
}

/* A recall lowers a count, so the mark may lie beyond all frames. */
static bool has_passed(uint32_t count, uint32_t mark, uint32_t end)
{
	return count == end || (int32_t)(count - mark) >= 0;
}

/* The three checks follow the frames' own order, so that no response can slip between two. */
bool lossless_awaits_response(struct uroce_qp *qp)
{
	struct retry_state *retry = &qp->req.retry;
	struct uroce_frame_counts counts = frame_counts(qp);

	if (!qp_alloc_wait(qp))
		return counts.taken != counts.sent;
	if (retry->overdue == OVERDUE_NOT_YET) {
		retry->overdue = OVERDUE_REQUESTS;
		qp->wait->frame_mark = counts.sent;
	}
	if (retry->overdue == OVERDUE_REQUESTS) {
		if (!has_passed(counts.taken, qp->wait->frame_mark, counts.sent) ||
		    peer_owes_response(qp))
			return true;
		counts = frame_counts(qp);
		retry->overdue = OVERDUE_RESPONSES;
		qp->wait->frame_mark = counts.published;
	}
	if (!has_passed(counts.received, qp->wait->frame_mark, counts.published))
		return true;
	retry->overdue = OVERDUE_NOT_YET;
	return false;
}

static uint32_t *passed_acks_entry(struct transport *transport, uint32_t qpn)
{
	uint32_t *entries = transport->local.awaits_passed_acks;

	return &entries[qpn % RTE_DIM(transport->local.awaits_passed_acks)];
}

void lossless_halt(struct uroce_qp *qp)
{
	if (qp->req.retry.passed_acks)
		*passed_acks_entry(qp->transport, qp->qpn) = qp->qpn;
}

bool lossless_takes_late_ack(struct transport *transport, const struct packet *packet)
{
	const struct {
		enum counter counter;
		uint32_t amount;
	} counts[] = {
		{CNT_RCVD_PKTS, 1},	     {CNT_RCVD_BYTES, packet->length},
		{CNT_UNICAST_RCVD, 1},	     {CNT_RC_RCVD, 1},
		{CNT_RDMA_RX_PACKETS, 1},    {CNT_RDMA_RX_BYTES, packet->length},
		{CNT_RX_OPCODE + OP_ACK, 1},
	};
	uint32_t qpn = bth_dest_qp(packet->bth);

	if (opcode_as_rc(packet->bth->opcode) != OP_ACK || qpn == 0 ||
	    *passed_acks_entry(transport, qpn) != qpn ||
	    aeth_syndrome(packet_aeth(packet)) != SYNDROME_ACK)
		return false;
	for (size_t i = 0; i < RTE_DIM(counts); i++) {
		enum counter counter = counts[i].counter;

		if (counter < CNT_FIRST_OPTIONAL || counter >= CNT_PER_SET ||
		    optional_counter_is_on(&transport->optional, counter))
			port_count(&transport->port, counter, counts[i].amount);
	}
	return true;
}
