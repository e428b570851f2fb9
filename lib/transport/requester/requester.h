/* SPDX-License-Identifier: BSD-3-Clause */
/* The requester, which turns a QP's send queue into request packets. */
#pragma once

#include "transport/qp/qp.h"

/* Sets the requester up when its QP goes from RTR to RTS. */
void requester_start(struct uroce_qp *qp, uint32_t first_psn);
/* Gives the next request its PSNs, unless it has them. Returns false if the request must wait. */
bool requester_begin(struct uroce_qp *qp, struct send_wqe *wqe);
/*
 * Sends one burst of at most `budget` packets, and returns their number. It starts no packet once
 * the burst has taken `room` PSNs. The QP schedules itself again if it could send more.
 */
unsigned int requester_send(struct uroce_qp *qp, unsigned int budget, uint32_t room);
