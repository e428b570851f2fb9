/* SPDX-License-Identifier: BSD-3-Clause */
/* The requester's side of selective retransmission: see recovery.h. */
#pragma once

#include "transport/loss/recovery.h"
#include "transport/tx/burst.h"

/* These two return false if the requester must go back N instead. */

/* For a sequence NAK or an OP_SACK with `psn`, once the requests before it are completed. */
bool selective_on_nak(struct uroce_qp *qp, const struct packet *packet, uint32_t psn);
/* For a response with `psn` that came while an earlier READ or atomic still lacks its own. */
bool selective_on_early_response(struct uroce_qp *qp, const struct packet *packet, uint32_t psn);
/* Makes the requests from now until the next progress offer selective retransmission. */
void selective_offer(struct uroce_qp *qp);

/* While `holds_responses`: handles those that no gap precedes any more. */
void selective_drain(struct uroce_qp *qp);
/* Has the newest packet resent, whose answer shows any loss before it. False: go back N. */
bool selective_probe(struct uroce_qp *qp);
/* While `has_lost`: resends up to `budget` packets. False: the QP must wait for an event. */
bool selective_resend(struct uroce_qp *qp, unsigned int budget, struct tx_burst *burst);

/* Moves a recovery's horizons up to psn.unacked, before they look like the future. */
void selective_catch_up(struct uroce_qp *qp);
bool selective_is_recovering(const struct uroce_qp *qp);
/* For a QP that has a recovery, when it goes back N. */
void selective_forget(struct uroce_qp *qp);

/* The end of the QP's window, which what has arrived behind gaps moves on. */
uint32_t selective_window_end(const struct uroce_qp *qp);
uint32_t selective_packets_in_network(const struct uroce_qp *qp);

/* The packets that count towards the in-flight limit. */
static inline uint32_t requester_packets_in_network(const struct uroce_qp *qp)
{
	if (unlikely(qp->req.is_selective))
		return selective_packets_in_network(qp);
	return requester_psns_in_flight(&qp->req);
}
