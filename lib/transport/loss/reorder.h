/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps packets that came behind a gap, in runs of consecutive PSNs. */
#pragma once

#include "transport/packet_pool.h"

#define MAX_REORDER_RUNS 128

struct psn_range {
	uint32_t first;
	uint32_t end;
};

/* Starts as all zeros. The runs are in order, none is empty, and no two adjoin. */
struct reorder_buffer {
	unsigned int run_count;
	struct reorder_run {
		struct psn_range psns;
		struct queued_packets packets;
	} runs[MAX_REORDER_RUNS];
};

/*
 * Adds a copy of a packet that takes the PSNs of `psns`. Returns false if there is no room, or one
 * of those PSNs is there already.
 */
bool reorder_add(struct reorder_buffer *buffer, struct transport *transport,
		 const struct packet *packet, struct psn_range psns);
/*
 * Removes the packet with `psn`, for packet_pool_put, and drops all earlier ones. NULL if there is
 * none.
 */
struct queued_packet *reorder_take(struct reorder_buffer *buffer, struct transport *transport,
				   uint32_t psn);
/* The first gap within `range`, if there is one. `*run` is a cursor, which starts as 0. */
bool reorder_find_gap(const struct reorder_buffer *buffer, struct psn_range range,
		      unsigned int *run, struct psn_range *gap);
void reorder_clear(struct reorder_buffer *buffer, struct transport *transport);
