/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How a full link ring holds a QP back. The transport drops no request or response for lack of
 * room: the QP stays in the ready list, and tries again in a later step. A link is full in one of
 * two ways.
 *
 * - It has no buffer for a frame, so tx_packet_open returns false. On the local device that is a
 *   full stream to one peer. requester_send then stops with LINK_FULL, and schedules the QP again.
 *   resp_tx_send leaves the response pending, and does the same.
 * - It did not take all frames at the last flush, as when a DPDK port's transmit ring is full: see
 *   backpressure_stops_all_qps. The local link never has such a backlog.
 *
 * Neither wait counts towards the ACK timeout: see is_held_back in requester/retry.c.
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

/* While the link has a backlog, its remaining room is kept for NAKs, ARP and the like. */
static inline bool backpressure_stops_all_qps(const struct transport *transport)
{
	return transport->port.backlog;
}
