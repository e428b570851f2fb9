/* SPDX-License-Identifier: BSD-3-Clause */
/* The next hop of a request: which neighbour it is, and the wait for that neighbour's MAC. */
#pragma once

#include "transport/qp/qp.h"

/* Returns the next hop of `wqe`. For UD, it also sets the QP's template to the WQE's address. */
struct neighbour *next_hop_select(struct uroce_qp *qp, const struct send_wqe *wqe);
/*
 * Asks for the MAC of `neighbour`, and pauses the requester until the MAC is known. Returns false,
 * and does not pause, if an unreliable QP has already waited for that neighbour in vain.
 */
bool next_hop_wait(struct uroce_qp *qp, const struct send_wqe *wqe, struct neighbour *neighbour);
/* Runs when the requester's timer expires in PAUSE_NEIGHBOUR. */
void next_hop_poll(struct uroce_qp *qp, uint64_t waited_ns);

/* UC and UD have no ACK timeout to reveal a neighbour's new MAC, so they ask now and then. */
static inline void next_hop_refresh(struct transport *transport, struct neighbour *neighbour)
{
	if (unlikely(transport->now >= atomic_load(&neighbour->stale_at)))
		net_refresh(transport->net, &transport->port, neighbour, transport->now);
}
