/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The packets that all of an engine's QPs have on their way. Windows alone add up to more than a
 * peer's receive ring holds, and to queues longer than an ACK timeout.
 *
 * A QP's packets stop counting one or two generations after it last sent, so a QP whose peer is
 * gone can't keep the others waiting.
 */
#pragma once

#include <stdint.h>

#define FLIGHT_GENERATION_BITS 24 /* 17 ms */

struct flight {
	uint32_t limit;
	uint32_t generation;
	uint32_t packets[2]; /* of this generation and the last, by parity */
};

struct flight_share {
	uint32_t generation;
	uint32_t packets;
};

static inline uint32_t flight_room(struct flight *flight, uint64_t now)
{
	uint32_t generation = now >> FLIGHT_GENERATION_BITS;
	uint32_t packets;

	if (generation != flight->generation) {
		flight->packets[generation % 2] = 0;
		if (generation != flight->generation + 1)
			flight->packets[(generation + 1) % 2] = 0;
		flight->generation = generation;
	}
	packets = flight->packets[0] + flight->packets[1];
	return packets < flight->limit ? flight->limit - packets : 0;
}

/* The QP now has at most `packets` on their way. */
static inline void flight_land(struct flight *flight, struct flight_share *share, uint32_t packets)
{
	if (packets >= share->packets)
		return;
	if (flight->generation - share->generation < 2)
		flight->packets[share->generation % 2] -= share->packets - packets;
	share->packets = packets;
}

/* The QP has sent, and has `packets` on their way. */
static inline void flight_launch(struct flight *flight, struct flight_share *share,
				 uint32_t packets)
{
	flight_land(flight, share, 0);
	*share = (struct flight_share){flight->generation, packets};
	flight->packets[flight->generation % 2] += packets;
}
