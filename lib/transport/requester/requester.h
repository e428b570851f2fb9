/* SPDX-License-Identifier: BSD-3-Clause */
/* The requester, which turns a QP's send queue into request packets. */
#pragma once

#include "transport/tx/burst.h"

enum send_result {
	ADVANCED,
	LINK_FULL, /* the QP stays in the ready list: see tx/backpressure.h */
	BLOCKED,   /* a response or a timer will schedule the QP again */
};

/* Sets the requester up when its QP goes from RTR to RTS. */
void requester_start(struct uroce_qp *qp, uint32_t first_psn);
/* Gives the next request its PSNs, unless it has them. Returns false if the request must wait. */
bool requester_begin(struct uroce_qp *qp, struct send_wqe *wqe);
/*
 * Sends one burst of at most `budget` packets, and returns their number. It starts no packet once
 * the burst has taken `room` PSNs. The QP schedules itself again if it could send more.
 */
unsigned int requester_send(struct uroce_qp *qp, unsigned int budget, uint32_t room);
/*
 * Resends the packet `psn` of the request at `index`, out of its turn. For a READ, `replays` is the
 * number of responses to send again, or 0 if the READ itself was lost.
 */
enum send_result requester_resend(struct uroce_qp *qp, uint32_t index, uint32_t psn,
				  uint32_t replays, struct tx_burst *burst);
