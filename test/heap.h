/* SPDX-License-Identifier: BSD-3-Clause */
/* An allocator that counts its blocks, and fails on request. */
#pragma once

#include "uroce_base.h"

struct heap {
	struct uroce_allocator allocator;
	_Atomic long blocks;		   /* allocated and not yet freed */
	_Atomic unsigned long allocations; /* asked for, ever */
	unsigned long fail_at;		   /* the allocation of this number, from 1, fails */
};

void heap_init(struct heap *heap);
