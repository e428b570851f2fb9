/* SPDX-License-Identifier: BSD-3-Clause */
/* An allocator that counts its blocks, and fails on request. */
#pragma once

#include "uroce_base.h"

#define HEAP_MAPPINGS 64

/* A large block, which has pages of its own. The entry is free while `size` is 0. */
struct heap_mapping {
	_Atomic size_t size;
	void *_Atomic block;
};

struct heap {
	struct uroce_allocator allocator;
	_Atomic long blocks;		   /* allocated and not yet freed */
	_Atomic unsigned long allocations; /* asked for, ever */
	unsigned long fail_at;		   /* which allocation fails, counted from 1; 0: none */
	struct heap_mapping mappings[HEAP_MAPPINGS];
};

void heap_init(struct heap *heap);
