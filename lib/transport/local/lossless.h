/* SPDX-License-Identifier: BSD-3-Clause */
/* On a lossless link, tells a response that is still to come from one that never will. */
#pragma once

#include "transport/qp/qp.h"

/*
 * Whether the QP's requests wait in the link, or the peer works on them, or their responses wait in
 * the link. Call it again until it returns false. retry_restart_timer starts it over.
 */
bool lossless_awaits_response(struct uroce_qp *qp);

/*
 * A request may complete directly before the ACK of an earlier one has come. The program may then
 * end the QP at once, and that ACK must not count as a drop. Call the first when a QP halts. The
 * second counts such an ACK as received, and returns whether the packet was one.
 */
void lossless_halt(struct uroce_qp *qp);
bool lossless_takes_late_ack(struct transport *transport, const struct packet *packet);
