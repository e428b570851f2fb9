/* SPDX-License-Identifier: BSD-3-Clause */
#include "heap.h"

#include <stdlib.h>
#include <string.h>

static void *heap_alloc(void *context, size_t size)
{
	struct heap *heap = context;
	void *memory;

	if (++heap->allocations == heap->fail_at || posix_memalign(&memory, 64, size) != 0)
		return NULL;
	heap->blocks++;
	return memset(memory, 0, size);
}

static void heap_free(void *context, void *memory)
{
	struct heap *heap = context;

	heap->blocks -= memory != NULL;
	free(memory);
}

void heap_init(struct heap *heap)
{
	*heap = (struct heap){.allocator = {heap_alloc, heap_free, heap}};
}
