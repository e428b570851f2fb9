/* SPDX-License-Identifier: BSD-3-Clause */
/* The counting allocator of heap.h. */
#include "heap.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_config.h>

#define PAGE ((size_t)getpagesize())
#define LAZY_ZERO_BYTES (1 << 20)

/* Most of a large table is never used, and zeroing it would be most of a short test's time. */
static void *allocate_zeros(size_t size)
{
	size_t lazy = size >= LAZY_ZERO_BYTES ? size / PAGE * PAGE : 0;
	void *memory;

	if (posix_memalign(&memory, lazy != 0 ? PAGE : RTE_CACHE_LINE_SIZE, size) != 0)
		return NULL;
	if (lazy != 0 && madvise(memory, lazy, MADV_DONTNEED) != 0)
		abort();
	memset((char *)memory + lazy, 0, size - lazy);
	return memory;
}

static void *heap_alloc(void *context, size_t size)
{
	struct heap *heap = context;
	void *memory;

	if (++heap->allocations == heap->fail_at)
		return NULL;
	memory = allocate_zeros(size);
	if (memory == NULL)
		return NULL;
	heap->blocks++;
	return memory;
}

static void heap_free(void *context, void *memory)
{
	struct heap *heap = context;

	if (memory != NULL)
		heap->blocks--;
	free(memory);
}

void heap_init(struct heap *heap)
{
	*heap = (struct heap){.allocator = {heap_alloc, heap_free, heap}};
}
