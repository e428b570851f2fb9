/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An engine's QPs towards one neighbour: their turns to send, and the packets that they have on
 * their way. Windows alone add up to more than a peer's receive ring holds, and to queues longer
 * than an ACK timeout, so a route has a limit.
 *
 * A QP's packets stop counting one or two generations after it last sent, so QPs whose other end
 * is gone can't block the route for good.
 */
#pragma once

#include "net/neighbour.h"

#define FLIGHT_GENERATION_BITS 24 /* 17 ms */

TAILQ_HEAD(qp_list, uroce_qp);

/* A process on a shared device. */
struct proc_id {
	unsigned int proc_slot;
	uint32_t generation;
};

/* A successor may have the seat before we hear that the last tenant has ended. */
static inline bool proc_id_has_exited(struct proc_id proc_id, struct proc_id exited)
{
	return proc_id.proc_slot == exited.proc_slot && proc_id.generation <= exited.generation;
}

struct route {
	struct qp_list requesters; /* with requests to send */
	TAILQ_ENTRY(route) turn;   /* while there are any */
	uint32_t limit;
	uint32_t generation;
	uint32_t packets[2]; /* of this generation and the last, by parity */
	struct neighbour *neighbour;
	struct proc_id proc_id; /* on a shared device, each process has a route of its own */
	unsigned int qp_count;
	LIST_ENTRY(route) link;
	LIST_ENTRY(route) bucket;
};

/* One QP's part of a route's packets. */
struct flight {
	uint32_t generation;
	uint32_t packets;
};

struct transport;

/* Takes a reference. -ENETUNREACH if there is no way to the peer. */
int route_get(struct transport *transport, const struct uroce_addr *peer, uint32_t peer_qpn,
	      struct route **route);
/* Takes NULL too. */
void route_put(struct transport *transport, struct route *route);

static inline uint32_t route_room(struct route *route, uint64_t now)
{
	uint32_t generation = now >> FLIGHT_GENERATION_BITS;
	uint32_t packets;

	if (generation != route->generation) {
		route->packets[generation % 2] = 0;
		if (generation != route->generation + 1)
			route->packets[(generation + 1) % 2] = 0;
		route->generation = generation;
	}
	packets = route->packets[0] + route->packets[1];
	return packets < route->limit ? route->limit - packets : 0;
}

/* The QP now has at most `packets` on their way. */
static inline void flight_land(struct route *route, struct flight *flight, uint32_t packets)
{
	if (packets >= flight->packets)
		return;
	if (route->generation - flight->generation < 2)
		route->packets[flight->generation % 2] -= flight->packets - packets;
	flight->packets = packets;
}

/* The QP has sent, and has `packets` on their way. */
static inline void flight_launch(struct route *route, struct flight *flight, uint32_t packets)
{
	flight_land(route, flight, 0);
	*flight = (struct flight){route->generation, packets};
	route->packets[route->generation % 2] += packets;
}
