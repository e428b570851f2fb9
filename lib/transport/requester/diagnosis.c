/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns what a requester has seen of its peer into a reason word, and a sentence of advice. */
#include "transport/requester/diagnosis.h"

#include <inttypes.h>

#include "transport/qp/error.h"
#include "transport/requester/retry.h"
#include "uroce_times.h"

/* The most specific cause comes first. */
void diagnose_retries_exceeded(struct uroce_qp *qp)
{
	const struct uroce_qp_attr *attr = &qp->attr;
	const struct requester *req = &qp->req;
	const struct peer_evidence *evidence = &req->evidence;
	const struct neighbour *neighbour = qp->path.neighbour;
	const char *hint = transport_absent_peer_hint(qp->transport, &attr->peer);
	const char *peer = ADDR_TEXT(&attr->peer);
	uint64_t total_timeout_ns = retry_timeout_ns(qp) * (attr->retry + 1);
	bool peer_was_seen = evidence->answered || qp->resp.msn != 0;
	bool suspect_mtu = !evidence->long_delivered &&
			   RTE_MIN(qp_oldest_request(qp)->length, attr->mtu) > SAFE_PAYLOAD;
	const char *cause = NULL;

	if (!evidence->psn_mismatch && !peer_was_seen)
		cause = transport_explain_silence(qp->transport, &attr->peer);

	/* Process slots are reused, so the process that exited need not have been the peer's. */
	if (req->retry.peer_exited && !peer_was_seen)
		qp_set_reason(qp, REASON_PEER_GONE,
			      "no process of this device has QP %u. It has ended, or is %s",
			      attr->peer_qpn, hint);
	else if (req->retry.peer_exited)
		qp_set_reason(qp, REASON_PEER_GONE,
			      "the process that had QP %u has ended. Look at why it did, or let it "
			      "wait for this one",
			      attr->peer_qpn);
	else if (neighbour_mac(neighbour) == 0)
		qp_set_reason(
			qp, REASON_NO_ARP_REPLY,
			"gave up after %u retries: %s never answered %s. Check the %s's address",
			attr->retry, ADDR_TEXT(&neighbour->addr), neighbour_protocol(neighbour),
			uroce_addr_equal(&neighbour->addr, &attr->peer) ? "peer" : "gateway");
	else if (evidence->psn_mismatch && !evidence->answered)
		qp_set_reason(
			qp, REASON_WRONG_PSN,
			"gave up after %u retries: %s expects PSN %u, not %u. Set sq_psn to its "
			"rq_psn",
			attr->retry, peer, evidence->peer_expected_psn & PSN_MASK,
			req->psn.unacked & PSN_MASK);
	else if (evidence->had_loss && req->psn.unacked - evidence->loss_psn < MAX_WINDOW)
		qp_set_reason(
			qp, REASON_PACKET_LOSS,
			"gave up after %u retries: %s answers, but packets are lost. Check the %s",
			attr->retry, peer,
			suspect_mtu ? "links, and their MTUs" : "link, or allow more retries");
	else if (attr->timeout != 0 && total_timeout_ns < SHORT_TIMEOUT_NS)
		qp_set_reason(qp, REASON_TIMEOUT_TOO_SHORT,
			      "gave up after %u retries, but waited only %" PRIu64
			      " us for %s. Raise timeout above %u, or retry_cnt",
			      attr->retry, total_timeout_ns / NS_PER_US, peer, MIN_ACK_TIMEOUT);
	else if (evidence->answered)
		qp_set_reason(
			qp, REASON_PEER_SILENT,
			"gave up after %u retries: %s stopped answering. The peer or its QP is "
			"gone, or %s",
			attr->retry, peer,
			suspect_mtu ? "a link's MTU is too small" : "the link is down");
	else if (cause != NULL)
		qp_set_reason(qp, REASON_NO_ANSWER,
			      "gave up after %u retries: QP %u at %s never answered: %s",
			      attr->retry, attr->peer_qpn, peer, cause);
	else if (hint != NULL && !peer_was_seen)
		qp_set_reason(qp, REASON_NO_ANSWER,
			      "gave up after %u retries: QP %u never answered. It may be unready, "
			      "stopped, or %s",
			      attr->retry, attr->peer_qpn, hint);
	else
		qp_set_reason(qp, REASON_NO_ANSWER,
			      "gave up after %u retries: QP %u at %s never answered. Check that "
			      "number%s and that it runs",
			      attr->retry, attr->peer_qpn, peer,
			      suspect_mtu ? ", the links' MTUs," : ",");
}

void diagnose_rnr_retries_exceeded(struct uroce_qp *qp)
{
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
