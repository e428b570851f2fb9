/* SPDX-License-Identifier: BSD-3-Clause */
/* The requester's timer, its pauses, and go-back-N retransmission. */
#pragma once

#include "transport/qp/qp.h"
#include "uroce_times.h"
#include "wire/time_code.h"

#define MAX_RETRY_COUNT 7 /* both retry counts have three bits */

/* The QP's ACK timeout, or 0 if it has none. */
static inline uint64_t retry_timeout_ns(const struct uroce_qp *qp)
{
	if (qp->attr.timeout == 0)
		return 0;
	return timeout_code_ns(RTE_MAX(qp->attr.timeout, MIN_ACK_TIMEOUT));
}

void retry_timer_expired(struct timer *timer);
/* Sets the timer to the ACK timeout or the next loss probe, or stops it if nothing is in flight. */
void retry_restart_timer(struct uroce_qp *qp);
void retry_count_timeout(struct uroce_qp *qp, uint64_t waited_ns);
/* Uses up one retry. If none is left, it fails the QP and returns false. */
bool retry_consume(struct uroce_qp *qp);
/* Makes the oldest unacknowledged packet the next to send. */
void retry_rewind(struct uroce_qp *qp);

/* Stops the requester until its timer expires after `duration_ns`, or the pause is ended. */
void retry_pause(struct uroce_qp *qp, enum pause pause, uint64_t duration_ns);
void retry_end_pause(struct uroce_qp *qp);
/* Does nothing unless the requester is in PAUSE_PAGE. */
void retry_end_page_pause(struct uroce_qp *qp);

/* The completer reports these. */

/* `packets` more were acknowledged. */
void retry_on_progress(struct uroce_qp *qp, uint32_t packets);
/* A NAK, or a gap in the responses, shows that a packet was lost. */
void retry_on_sequence_error(struct uroce_qp *qp);
/* The same, where loss/selective.c resends the packet. That uses no retry. */
void retry_on_selective_loss(struct uroce_qp *qp);
void retry_on_rnr_nak(struct uroce_qp *qp, uint8_t timer_code);
/* The responder has queued the oldest unacknowledged packet until it has a receive or pages. */
void retry_on_responder_wait(struct uroce_qp *qp);
/* Call this before retry_on_progress, when a response completes a flush. */
void retry_on_flush_answered(struct uroce_qp *qp);
