/* SPDX-License-Identifier: BSD-3-Clause */
/* The responder's transmit side. */
#pragma once

#include "transport/tx/scheduler.h"

/*
 * Sends at most `budget` packets of READ and atomic responses. Once none of those is pending, it
 * also sends the pending ACK or NAK. Returns the number of packets, and schedules the QP if more is
 * left.
 */
unsigned int resp_tx_send(struct uroce_qp *qp, unsigned int budget);
/* NAKs the expected PSN, at once unless a response is pending before the NAK. */
void resp_tx_nak(struct uroce_qp *qp, uint8_t syndrome);
/* Sends a pending ACK before the program ends the QP, or the peer's last request would time out. */
void resp_tx_send_last_ack(struct uroce_qp *qp);

/* ACKs are coalesced: one ACK leaves in this step, for all that has been executed by then. */
static inline void resp_tx_schedule_ack(struct uroce_qp *qp)
{
	qp->resp.tx.syndrome = SYNDROME_ACK;
	responder_schedule(qp);
}
