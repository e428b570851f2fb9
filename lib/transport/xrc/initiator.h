/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An initiator's requests in flight are all for the SRQs of one process or engine. Then no replica
 * of its target waits for another, no ACK overtakes a response, and the QP has one peer process at
 * a time, as an RC QP has.
 */
#pragma once

#include "link/peek.h"
#include "transport/qp/qp.h"

/* Directs the QP at the request's SRQ. Returns false while earlier requests have to end first. */
static inline bool xrc_address_request(struct uroce_qp *qp, const struct send_wqe *wqe)
{
	uint32_t dest_qpn = xrc_steering_qpn(qp->attr.peer_qpn, wqe->remote_qpn);

	if (likely(dest_qpn == qp_dest_qpn(qp)))
		return true;
	if (qp->req.psn.unacked != qp->req.psn.sent_end || requester_psns_in_flight(&qp->req) != 0)
		return false;
	qp->hdr_template.qpns.dest_qpn = dest_qpn;
	qp->req.retry.peer_exited = false;
	return true;
}
