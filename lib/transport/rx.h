/* SPDX-License-Identifier: BSD-3-Clause */
/* The parts of rx.c that multicast.c and direct access use too. */
#pragma once

#include "transport/qp/qp.h"

/* Returns the counter of the drop if `qp` may not receive `packet`, or else CNT_NONE. */
enum counter rx_check_qp(const struct uroce_qp *qp, const struct packet *packet);
/* Counts a multicast packet for the port, and for the first QP that accepts the packet. */
void rx_count_multicast(struct transport *transport, struct uroce_qp *qp,
			const struct packet *packet);
/* Adds a packet to a run of the QP's packets, and counts a whole run. */
void rx_run_add(struct rx_run *run, struct uroce_qp *qp, uint8_t opcode, uint32_t length);
void rx_run_count(const struct rx_run *run, struct uroce_qp *qp);
/* The first packet for a connected QP in RTR raises "communication established". */
void rx_establish(struct uroce_qp *qp);
