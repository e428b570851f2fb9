/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/loss/sack.h"

#include "transport/qp/count.h"
#include "transport/responder/resp_tx.h"
#include "transport/responder/responder.h"

/* Only while `has_gaps`, so that the bit answers our own offer. */
static void note_offer(struct uroce_qp *qp, const struct packet *packet)
{
	if (qp->resp.has_gaps && packet_offers_selective(qp, packet))
		qp->resp.is_selective = true;
}

struct psn_range request_psns(const struct uroce_qp *qp, const struct packet *packet, uint32_t psn)
{
	uint32_t count = RTE_MAX(responder_replay_count(qp, packet), 1U);

	if (packet_operation(packet) == OPERATION_READ && responder_replay_count(qp, packet) == 0)
		count = psn_count(rte_be_to_cpu_32(packet_reth(packet)->length), qp->mtu_shift);
	return (struct psn_range){psn, psn + count};
}

bool sack_hold(struct uroce_qp *qp, const struct packet *packet, uint32_t psn)
{
	struct responder *resp = &qp->resp;
	struct recovery *recovery;
	struct psn_range psns;
	bool is_held;

	/* After a plain NAK or an RNR NAK, the requester sends everything again. */
	if (!qp_path_may_drop(qp) || (resp->nak_sent && !resp->has_gaps))
		return false;
	note_offer(qp, packet);
	psns = request_psns(qp, packet, psn);
	if (psns.end - resp->expected_psn > MAX_RECOVERY_SPAN)
		return resp->has_gaps;
	recovery = recovery_get(qp);
	if (recovery == NULL)
		return false;
	is_held = responder_replay_count(qp, packet) != 0 ||
		  reorder_add(&recovery->requests, qp->transport, packet, psns);
	if (!resp->has_gaps && !is_held)
		return false;
	if (!resp->has_gaps || (resp->is_selective && psn_before(recovery->horizon, psn)))
		qp_count(qp, CNT_OUT_OF_SEQ_REQUEST, 1);
	recovery->horizon = resp->has_gaps ? psn_max(recovery->horizon, psns.end) : psns.end;
	resp->has_gaps = true;
	if (resp->is_selective)
		resp_tx_schedule_ack(qp);
	else if (!resp->nak_sent)
		resp_tx_nak(qp, SYNDROME_SEQUENCE);
	return true;
}

/* A refused request, or one that must wait, makes those behind it come again. */
static bool can_go_on(const struct responder *resp)
{
	return resp->is_selective && !resp->nak_sent && resp->queued_count == 0;
}

void sack_on_request(struct uroce_qp *qp, const struct packet *packet, uint32_t psn_before_packet)
{
	if (packet_psn(packet, psn_before_packet) != psn_before_packet ||
	    responder_replay_count(qp, packet) != 0)
		return;
	note_offer(qp, packet);
	sack_drain(qp);
}

void sack_drain(struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;
	struct responder *resp = &qp->resp;

	/* A request may fail the QP, which frees the recovery and clears `has_gaps`. */
	while (resp->has_gaps && can_go_on(resp)) {
		struct queued_packet *next =
			reorder_take(&recovery_of(qp)->requests, transport, resp->expected_psn);

		if (next == NULL)
			break;
		responder_accept(qp, &next->packet);
		packet_pool_put(transport, next);
	}
	if (!resp->has_gaps)
		return;
	if (can_go_on(resp) && psn_before(resp->expected_psn, recovery_of(qp)->horizon))
		resp_tx_schedule_ack(qp);
	else
		sack_forget(qp);
}

uint32_t sack_format(const struct uroce_qp *qp, struct sack *sack)
{
	const struct recovery *recovery = recovery_of(qp);
	uint32_t expected = qp->resp.expected_psn;
	struct psn_range rest = {expected, recovery->horizon};
	unsigned int count = 0;
	unsigned int run = 0;
	struct psn_range gap;

	while (reorder_find_gap(&recovery->requests, rest, &run, &gap)) {
		if (count == MAX_SACK_GAPS) {
			rest.end = gap.first;
			break;
		}
		sack->gaps[count++] = (struct sack_gap){rte_cpu_to_be_16(gap.first - expected),
							rte_cpu_to_be_16(gap.end - gap.first)};
		rest.first = gap.end;
	}
	sack->horizon = rte_cpu_to_be_32(rest.end - expected);
	return sizeof(*sack) + count * sizeof(*sack->gaps);
}

void sack_forget(struct uroce_qp *qp)
{
	qp->resp.has_gaps = false;
	reorder_clear(&recovery_of(qp)->requests, qp->transport);
}
