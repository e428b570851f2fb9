/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Appends the ICRCs of outgoing packets a little later, which is faster.
 *
 * The CRC of a short packet is one chain of slow multiplications. In a batch those chains overlap,
 * and the packets' bytes have left the store buffer. A long packet gets its ICRC once the next
 * packet has been copied: it is still in the cache, and meanwhile the next one's lines arrive.
 */
#pragma once

#include <rte_branch_prediction.h>

#include "wire/icrc.h"

#define ICRC_BATCH_PACKETS 64
#define ICRC_BATCH_SHORT_LENGTH 512

struct icrc_batch {
	unsigned int count;
	struct {
		uint8_t *ip;
		uint32_t length;
		uint32_t seed;
	} packets[ICRC_BATCH_PACKETS];
};

/* Appends every pending ICRC. This must precede each flush of the link. */
static inline void icrc_batch_flush(struct icrc_batch *batch)
{
	for (unsigned int i = 0; i < batch->count; i++)
		icrc_append(batch->packets[i].seed, batch->packets[i].ip, batch->packets[i].length);
	batch->count = 0;
}

/* A deferred icrc_append. */
static inline void icrc_batch_add(struct icrc_batch *batch, uint32_t seed, uint8_t *ip,
				  uint32_t length)
{
	if (length > ICRC_BATCH_SHORT_LENGTH || unlikely(batch->count == ICRC_BATCH_PACKETS))
		icrc_batch_flush(batch);
	batch->packets[batch->count].ip = ip;
	batch->packets[batch->count].length = length;
	batch->packets[batch->count].seed = seed;
	batch->count++;
}
