/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How a full link ring holds a QP back. The transport drops no request or response for lack of
 * room: the QP stays in the ready list, and tries again in a later step. A link is full in one of
 * two ways.
 *
 * - It has no buffer for a frame, so tx_packet_open returns false. On the local device that is a
 *   full stream to one peer. requester_send then stops with LINK_FULL, calls
 *   backpressure_hold_requester, and schedules the QP again. resp_tx_send leaves the response
 *   pending, and schedules the QP again.
 * - It did not take all frames at the last flush, as when a DPDK port's transmit ring is full: see
 *   backpressure_stops_all_qps. The local link never has such a backlog.
 *
 * Nothing signals that there is room again. An idle engine with a ready QP sleeps only for
 * HELD_BACK_POLL_NS (scheduler.c), which the verbs' progress thread stretches as the wait goes on.
 *
 * A driver may end a long wait by discarding frames: a DPDK port after PORT_STUCK_MS, and the local
 * link for UC and UD after LOCAL_STOPPED_PEER_TIMEOUT_NS.
 *
 * The in-flight limit in tx/peer.h keeps the receive ring at the peer's end from filling.
 */
#pragma once

#include "transport/qp/qp.h"
#include "wire/time_code.h"

/* While the link has a backlog, its remaining room is kept for NAKs, ARP and the like. */
static inline bool backpressure_stops_all_qps(const struct transport *transport)
{
	return transport->port.backlog;
}

/*
 * Where each peer has a ring of its own, a stopped peer never makes room. So start the ACK timeout
 * even if no packet is in flight, or the QP would wait for ever.
 */
static inline void backpressure_hold_requester(struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;
	struct retry_state *retry = &qp->req.retry;

	if (!transport->link->blocks_per_peer || qp->attr.timeout == 0 ||
	    retry->timer.deadline != 0)
		return;
	retry->waiting_since = transport->now;
	timer_set(&transport->wheel, &retry->timer,
		  transport->now + timeout_code_ns(qp->attr.timeout));
}
