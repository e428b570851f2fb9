/* SPDX-License-Identifier: BSD-3-Clause */
/* The parts of rx.c that multicast.c uses for each member of a group. */
#pragma once

#include "transport/qp/qp.h"

/* Returns the counter of the drop if `qp` may not receive `packet`, or else CNT_NONE. */
enum counter rx_check_qp(const struct uroce_qp *qp, const struct packet *packet);
/* Counts a multicast packet for the port, and for the first QP that accepts the packet. */
void rx_count_multicast(struct transport *transport, struct uroce_qp *qp,
			const struct packet *packet);
