/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The congestion window, which is a tx_peer's in-flight limit on a link that `may_drop`, and
 * between a device's own processes while it has a bottleneck.
 *
 * Go-back-N resends a window for each loss, so a loss halves the window, as in TCP. With selective
 * retransmission a loss is cheap, and takes only a few packets off, while every ACK adds a fraction
 * of one. The window then settles where 1 to 3% of the packets are lost, and random loss below
 * that does not slow a sender.
 */
#pragma once

#include "transport/qp/qp.h"

/* The most that the QP's own window may be. */
static inline uint32_t window_max(const struct uroce_qp *qp)
{
	return qp->transport->link->host_stack != NULL && qp_peer_is_remote(qp) ? MAX_UDP_WINDOW
										: MAX_WINDOW;
}

/* Sets a new tx_peer's limit. */
void window_init(struct tx_peer *peer, const struct transport *transport);
void window_grow(struct uroce_qp *qp, uint32_t acked_packets);
/* For packets that are resent selectively: when their loss is found, and when they leave. */
void window_note_loss(struct uroce_qp *qp);
void window_on_resend(struct uroce_qp *qp, uint32_t packets);
/* When the QP goes back N. */
void window_halve(struct uroce_qp *qp);
/*
 * After the device's bottleneck has gone: restores the windows of the peers that lose nothing
 * without it. Returns false while a READ may still be in pieces, which must stay frames.
 */
bool window_end_bottleneck(struct transport *transport);

/* Whether the QP must keep a READ's responses from overflowing the path, or its own socket. */
static inline bool window_paces_reads(const struct uroce_qp *qp)
{
	return qp->path.peer->congestion.paces_reads;
}

static inline void window_on_progress(struct uroce_qp *qp, uint32_t acked_packets)
{
	const struct tx_peer *peer = qp->path.peer;

	if (unlikely(peer->inflight_limit < peer->congestion.capacity))
		window_grow(qp, acked_packets);
}
