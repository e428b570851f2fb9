/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Creates an engine's inbox. This is the device's only call into DPDK's libraries, so it has a file
 * of its own. The verbs library has one engine, replaces this file, and so links none of them.
 */
#include "device/engine.h"

#define INBOX_FRAMES 512

struct rte_ring *engine_create_inbox(const struct uroce_allocator *allocator)
{
	struct rte_ring *ring = host_alloc(
		allocator, rte_ring_get_memsize_elem(sizeof(struct uroce_frame), INBOX_FRAMES));

	if (ring != NULL)
		rte_ring_init(ring, "inbox", INBOX_FRAMES, RING_F_SC_DEQ);
	return ring;
}
