/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns what a requester has seen of its peer into a reason word, and a sentence of advice. */
#include "transport/requester/diagnosis.h"

#include <inttypes.h>
#include <stdio.h>

#include "transport/qp/error.h"
#include "transport/requester/retry.h"
#include "uroce_times.h"

static uint64_t total_timeout_ns(const struct uroce_qp *qp)
{
	return retry_timeout_ns(qp) * (qp->attr.retry + 1);
}

static bool peer_was_seen(const struct uroce_qp *qp)
{
	return qp->req.evidence.answered || qp->resp.msn != 0;
}

static bool suspects_mtu(const struct uroce_qp *qp)
{
	return !qp->req.evidence.long_delivered &&
	       RTE_MIN(qp_oldest_request(qp)->length, qp->attr.mtu) > SAFE_PAYLOAD;
}

/* From its second timeout on, a QP asks for the peer's MAC, and that takes only short frames. */
static bool only_long_frames_are_lost(const struct uroce_qp *qp)
{
	const struct neighbour *neighbour = qp->path.neighbour;

	return suspects_mtu(qp) &&
	       neighbour_answered_lately(neighbour, total_timeout_ns(qp) - retry_timeout_ns(qp),
					 qp->transport->now) &&
	       uroce_addr_equal(&neighbour->addr, &qp->attr.peer);
}

static void diagnose_exited_peer(struct uroce_qp *qp)
{
	if (qp->type.is_initiator) {
		qp_set_reason(qp, REASON_PEER_GONE,
			      "the process that had SRQ %u has ended. Look at why it did, or let "
			      "it wait for this one",
			      qp_oldest_request(qp)->remote_qpn);
		return;
	}
	/* Process slots are reused, so the process that exited need not have been the peer's. */
	if (!peer_was_seen(qp))
		qp_set_reason(qp, REASON_PEER_GONE,
			      "no process of this device has QP %u. It has ended, or is %s",
			      qp->attr.peer_qpn,
			      transport_absent_peer_hint(qp->transport, &qp->attr.peer));
	else
		qp_set_reason(qp, REASON_PEER_GONE,
			      "the process that had QP %u has ended. Look at why it did, or let it "
			      "wait for this one",
			      qp->attr.peer_qpn);
}

/* Fills in the evidence about the peer, and returns the reason. The most specific comes first. */
static const char *blame_peer(const struct uroce_qp *qp, const char *cause, char *text, size_t size)
{
	const struct uroce_qp_attr *attr = &qp->attr;
	const struct requester *req = &qp->req;
	const struct peer_evidence *evidence = &req->evidence;
	const struct neighbour *neighbour = qp->path.neighbour;
	const char *hint = transport_absent_peer_hint(qp->transport, &attr->peer);
	const char *peer = ADDR_TEXT(&attr->peer);

	if (neighbour_mac(neighbour) == 0) {
		snprintf(text, size, ": %s never answered %s. Check the %s's address",
			 ADDR_TEXT(&neighbour->addr), neighbour_protocol(neighbour),
			 uroce_addr_equal(&neighbour->addr, &attr->peer) ? "peer" : "gateway");
		return REASON_NO_ARP_REPLY;
	}
	if (evidence->psn_mismatch && !evidence->answered) {
		snprintf(text, size, ": %s expects PSN %u, not %u. Set sq_psn to its rq_psn", peer,
			 evidence->peer_expected_psn & PSN_MASK, req->psn.unacked & PSN_MASK);
		return REASON_WRONG_PSN;
	}
	if (evidence->had_loss && req->psn.unacked - evidence->loss_psn < MAX_WINDOW) {
		snprintf(text, size, ": %s answers, but packets are lost. Check the %s", peer,
			 suspects_mtu(qp) ? "links, and their MTUs"
					  : "link, or allow more retries");
		return REASON_PACKET_LOSS;
	}
	if (attr->timeout != 0 && total_timeout_ns(qp) < SHORT_TIMEOUT_NS) {
		snprintf(text, size,
			 ", but waited only %" PRIu64
			 " us for %s. Raise timeout above %u, or retry_cnt",
			 total_timeout_ns(qp) / NS_PER_US, peer, MIN_ACK_TIMEOUT);
		return REASON_TIMEOUT_TOO_SHORT;
	}

	if (only_long_frames_are_lost(qp))
		snprintf(text, size,
			 ": %s answers only short frames. Check the links' MTUs, and QP %u", peer,
			 attr->peer_qpn);
	else if (evidence->answered)
		snprintf(text, size, ": %s stopped answering. The peer or its QP is gone, or %s",
			 peer, suspects_mtu(qp) ? "a link's MTU is too small" : "the link is down");
	else if (cause != NULL)
		snprintf(text, size, ": QP %u at %s never answered: %s", attr->peer_qpn, peer,
			 cause);
	else if (hint != NULL && !peer_was_seen(qp))
		snprintf(text, size, ": QP %u never answered. It may be unready, stopped, or %s",
			 attr->peer_qpn, hint);
	else
		snprintf(text, size,
			 ": QP %u at %s never answered. Check that number%s and that it runs",
			 attr->peer_qpn, peer, suspects_mtu(qp) ? ", the links' MTUs," : ",");
	return evidence->answered ? REASON_PEER_SILENT : REASON_NO_ANSWER;
}

void diagnose_retries_exceeded(struct uroce_qp *qp)
{
	const char *own_fault = transport_own_fault(qp->transport, total_timeout_ns(qp));
	char text[UROCE_DETAIL_LENGTH];
	const char *cause = NULL;
	const char *reason;

	if (qp->req.retry.peer_exited) {
		diagnose_exited_peer(qp);
		return;
	}
	if (!qp->req.evidence.psn_mismatch && !peer_was_seen(qp))
		cause = transport_explain_silence(qp->transport, &qp->attr.peer);
	reason = blame_peer(qp, cause, text, sizeof(text));
	/* What the link or the peer has said is surer than a fault that happened at the same time.
	 */
	if (own_fault != NULL && cause == NULL && strcmp(reason, REASON_WRONG_PSN) != 0)
		snprintf(text, sizeof(text), " to %s: %s", ADDR_TEXT(&qp->attr.peer), own_fault);
	qp_set_reason(qp, reason, "gave up after %u retries%s", qp->attr.retry, text);
}

void diagnose_rnr_retries_exceeded(struct uroce_qp *qp)
{
	struct transport_observer *observer = qp->transport->observer;

	if (observer != NULL)
		observer->on_rnr_retries_exceeded(observer, qp);
	qp_set_reason(qp, REASON_PEER_NOT_READY,
		      "gave up after %u RNR retries: %s has no receive buffer, or waits "
		      "for pages. Post receives sooner, or prefetch",
		      qp->attr.rnr_retry, ADDR_TEXT(&qp->attr.peer));
}

void diagnose_fatal_nak(struct uroce_qp *qp, uint8_t syndrome)
{
	const struct send_wqe *wqe = qp_oldest_request(qp);
	const char *peer = ADDR_TEXT(&qp->attr.peer);

	if (syndrome == SYNDROME_REMOTE_ACCESS)
		qp_set_reason(
			qp, REASON_REMOTE_ACCESS,
			"remote access error: %s refused key %#x. Check the key, the range and "
			"the region's rights",
			peer, wqe->opcode == UROCE_WR_SEND_WITH_INV ? wqe->imm : wqe->remote_key);
	else if (syndrome == SYNDROME_REMOTE_OPERATION)
		qp_set_reason(qp, REASON_REMOTE_OPERATION,
			      "%s could not carry out a request. Check the receive buffers there",
			      peer);
	else if (qp->type.is_initiator)
		qp_set_reason(qp, REASON_REMOTE_INVALID_REQUEST,
			      "%s refused a request as invalid. Check that SRQ %u is in its XRC "
			      "domain, its receive size and its access flags",
			      peer, wqe->remote_qpn);
	else if (wqe->length > ROCE_MIN_MTU && !wqe_is_rd_atomic(wqe))
		qp_set_reason(
			qp, REASON_REMOTE_INVALID_REQUEST,
			"%s refused %u bytes as invalid. Check that its MTU is %u, its receive "
			"size and its access flags",
			peer, wqe->length, qp->attr.mtu);
	else
		qp_set_reason(
			qp, REASON_REMOTE_INVALID_REQUEST,
			"%s refused a request as invalid. Check its access flags, receive size "
			"and max_dest_rd_atomic",
			peer);
}
