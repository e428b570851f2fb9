/* SPDX-License-Identifier: BSD-3-Clause */
/* An allocator that counts its blocks, and fails on request. */
#pragma once

#include "uroce_base.h"

struct heap {
	struct uroce_allocator allocator;
	_Atomic long blocks;		   /* allocated and not yet freed */
	_Atomic unsigned long allocations; /* asked for, ever */
	unsigned long fail_at;		   /* which allocation fails, counted from 1; 0: none */
};

void heap_init(struct heap *heap);
