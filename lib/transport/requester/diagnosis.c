/* SPDX-License-Identifier: BSD-3-Clause */
/* Works out why a requester's peer would not take its requests, from all that the QP has seen. */
#include <inttypes.h>

#include "transport/qp/calls.h"
#include "uroce_times.h"
#include "wire/time_code.h"

void qp_explain_silence(struct uroce_qp *qp)
{
	const struct uroce_qp_attr *attr = &qp->attr;
	const struct requester *req = &qp->req;
	const char *peer = ADDR_TEXT(&attr->peer);
	uint64_t patience = timeout_code_ns(attr->timeout) * (attr->retry + 1);
	bool has_heard_peer = req->answered || qp->resp.msn != 0;
	bool may_be_too_long = !req->long_arrived &&
			       RTE_MIN(oldest_request(qp)->length, attr->mtu) > ALWAYS_CARRIED;

	/* Seats are used again, so the process that has ended need not be the peer's. */
	if (req->peer_gone && !has_heard_peer)
		qp_explain(qp, "peer_gone",
			   "no process of this device has QP %u. It has ended, "
			   "or is %s",
			   attr->peer_qpn, qp->transport->link->absent_peer_hint);
	else if (req->peer_gone)
		qp_explain(qp, "peer_gone",
			   "the process that had QP %u has ended. Look at why it did, or let it "
			   "wait for this one",
			   attr->peer_qpn);
	else if (neighbour_mac(qp->neighbour) == 0)
		qp_explain(qp, "no_arp_reply",
			   "gave up after %u retries: %s never answered %s. Check the %s's address",
			   attr->retry, ADDR_TEXT(&qp->neighbour->addr),
			   neighbour_protocol(qp->neighbour),
			   uroce_addr_equal(&qp->neighbour->addr, &attr->peer) ? "peer"
									       : "gateway");
	else if (req->heard_stray && !req->answered)
		qp_explain(qp, "wrong_psn",
			   "gave up after %u retries: %s expects PSN %u, not %u. Set sq_psn to its "
			   "rq_psn",
			   attr->retry, peer, req->stray_psn & PSN_MASK, req->unacked & PSN_MASK);
	else if (req->has_lost && req->unacked - req->loss_psn < MAX_WINDOW)
		qp_explain(
			qp, "packet_loss",
			"gave up after %u retries: %s answers, but packets are lost. Check the %s",
			attr->retry, peer,
			may_be_too_long ? "links, and their MTUs" : "link, or allow more retries");
	else if (attr->timeout != 0 && patience < SHORT_TIMEOUT_NS)
		qp_explain(qp, "timeout_too_short",
			   "gave up after %u retries, but waited only %" PRIu64
			   " us for %s. Raise timeout from %u",
			   attr->retry, patience / NS_PER_US, peer, attr->timeout);
	else if (req->answered)
		qp_explain(qp, "peer_silent",
			   "gave up after %u retries: %s stopped answering. The peer or its QP is "
			   "gone, or %s",
			   attr->retry, peer,
			   may_be_too_long ? "a link's MTU is too small" : "the link is down");
	else if (qp->transport->link->absent_peer_hint != NULL && !has_heard_peer)
		qp_explain(qp, "no_answer",
			   "gave up after %u retries: QP %u never answered. It may be unready, "
			   "stopped, or %s",
			   attr->retry, attr->peer_qpn, qp->transport->link->absent_peer_hint);
	else
		qp_explain(qp, "no_answer",
			   "gave up after %u retries: QP %u at %s never answered. Check that "
			   "number%s and that it runs",
			   attr->retry, attr->peer_qpn, peer,
			   may_be_too_long ? ", the links' MTUs," : ",");
}

void transport_explain_unknown_qp(struct transport *transport, const char *source, uint32_t qpn)
{
	if (transport->link->absent_peer_hint != NULL)
		transport_log_ratelimited(
			transport, qpn, "unknown_qp",
			"QP %u does not exist. It may be gone, or %s. %s sends to it", qpn,
			transport->link->absent_peer_hint, source);
	else
		transport_log_ratelimited(
			transport, qpn, "unknown_qp",
			"%s sends to QP %u, which does not exist. Check the QP number "
			"that it was given",
			source, qpn);
}

void qp_explain_refusal(struct uroce_qp *qp, uint8_t syndrome)
{
	const struct send_wqe *wqe = oldest_request(qp);
	const char *peer = ADDR_TEXT(&qp->attr.peer);

	if (syndrome == SYNDROME_REMOTE_ACCESS)
		qp_explain(qp, "remote_access",
			   "remote access error: %s refused key %#x. Check the key, the range and "
			   "the region's rights",
			   peer,
			   wqe->opcode == UROCE_WR_SEND_WITH_INV ? wqe->imm : wqe->remote_key);
	else if (syndrome == SYNDROME_REMOTE_OPERATION)
		qp_explain(qp, "remote_operation",
			   "%s could not carry out a request. Check the receive buffers there",
			   peer);
	else if (wqe->length > ROCE_MIN_MTU && !wqe_fetches(wqe))
		qp_explain(qp, "remote_invalid_request",
			   "%s refused %u bytes as invalid. Check that its MTU is %u, its receive "
			   "size and its access flags",
			   peer, wqe->length, qp->attr.mtu);
	else
		qp_explain(qp, "remote_invalid_request",
			   "%s refused a request as invalid. Check its access flags, receive size "
			   "and max_dest_rd_atomic",
			   peer);
}
