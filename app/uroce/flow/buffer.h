/* SPDX-License-Identifier: BSD-3-Clause */
/* One end's memory: a buffer in a region of its own domain. Requests name it from address 0. */
#pragma once

#include "plan.h"

struct buffer {
	uint8_t *bytes;
	uint64_t length;
	uint64_t prepared;
	struct uroce_pd *pd;
	struct uroce_mr *mr;
	uint32_t key;
	unsigned int access;
	uint64_t prefetched;
};

int buffer_create(struct buffer *buffer, struct uroce_device *device, const struct plan *plan,
		  unsigned int access);
/* Also after buffer_create failed. */
void buffer_destroy(struct buffer *buffer);
/*
 * Writes the next part of the slots, a little at a time so that traffic goes on. Then no run
 * measures page faults, or reads from the kernel's one page of zeros. An on-demand buffer is
 * left alone, or prefetched. Returns whether all is done.
 */
bool buffer_prepare(struct buffer *buffer, const struct plan *plan);

void buffer_evict(struct buffer *buffer);
