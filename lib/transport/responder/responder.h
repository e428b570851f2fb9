/* SPDX-License-Identifier: BSD-3-Clause */
/* The responder, which checks and executes the peer's requests. */
#pragma once

#include "transport/qp/qp.h"

/* The way in for every request packet. A packet that can't be executed yet is queued. */
void responder_receive(struct uroce_qp *qp, const struct packet *packet);
/* The same, but it leaves alone the requests that are held behind a gap. */
void responder_accept(struct uroce_qp *qp, const struct packet *packet);
/* Handles a packet that no queued packet precedes. Returns false if the packet must wait. */
bool responder_process(struct uroce_qp *qp, const struct packet *packet);
/* Checks and executes the packet that has the expected PSN, for RC or UC. Returns its outcome. */
uint8_t responder_execute(struct uroce_qp *qp, const struct packet *packet);

/* The responses that a READ request asks to have sent again, or 0 for any other packet. */
static inline uint32_t responder_replay_count(const struct uroce_qp *qp,
					      const struct packet *packet)
{
	if (likely(packet_operation(packet) != OPERATION_READ) || !qp->resp.is_selective)
		return 0;
	return packet_reserved_bits(packet) & BTH_REPLAY_MASK;
}
