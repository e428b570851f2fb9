/* SPDX-License-Identifier: BSD-3-Clause */
/* An endpoint's memory: one buffer, in an MR of its own PD. The MR's addresses begin at 0. */
#pragma once

#include "plan.h"

struct buffer {
	uint8_t *bytes;
	uint64_t length;
	uint64_t prepared; /* bytes */
	struct uroce_pd *pd;
	struct uroce_mr *mr;
	uint32_t key;
	unsigned int access;
	uint64_t prefetched; /* bytes */
};

int buffer_create(struct buffer *buffer, struct uroce_device *device, const struct plan *plan,
		  unsigned int access);
/* Destroys a buffer, also one whose buffer_create failed. */
void buffer_destroy(struct buffer *buffer);
/*
 * Touches the next part of the slots, a little at a time so that traffic goes on. Then no run
 * measures page faults, or reads from the kernel's zero page. An on-demand buffer is left alone, or
 * prefetched. Returns whether the whole buffer is prepared.
 */
bool buffer_prepare(struct buffer *buffer, const struct plan *plan);

/* Gives the buffer's pages back to the kernel. */
void buffer_evict(struct buffer *buffer);
