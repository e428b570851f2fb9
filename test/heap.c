/* SPDX-License-Identifier: BSD-3-Clause */
/* The counting allocator of heap.h. */
#include "heap.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_config.h>

#define LARGE_BYTES (128 << 10)
/* A freed mapping stays inaccessible until this many more have been freed. */
#define QUARANTINE_LENGTH 256

/* Weak, since the fuzzers have AddressSanitizer but don't compile this file with it. */
void __asan_poison_memory_region(const volatile void *start, size_t size) __attribute__((weak));
void __asan_unpoison_memory_region(const volatile void *start, size_t size) __attribute__((weak));

struct range {
	uint8_t *start;
	size_t length;
};

/* The bytes between the end of a block and the end of its last page. */
static size_t slack(size_t size)
{
	return -size % getpagesize();
}

static size_t length_with_guards(size_t size)
{
	return size + slack(size) + 2 * (size_t)getpagesize();
}

static uint8_t *map_inaccessible(uint8_t *start, size_t length)
{
	start = mmap(start, length, PROT_NONE,
		     MAP_PRIVATE | MAP_ANONYMOUS | (start != NULL ? MAP_FIXED : 0), -1, 0);
	if (start == MAP_FAILED)
		abort();
	return start;
}

/*
 * Most of a large table is never used. Filling it, as malloc does for MALLOC_PERTURB_ and for
 * AddressSanitizer, would be most of a short test's time. So it lies between inaccessible pages.
 */
static void *map_block(struct heap_mapping *mapping, size_t size)
{
	uint8_t *block = map_inaccessible(NULL, length_with_guards(size)) + getpagesize();

	if (mprotect(block, size, PROT_READ | PROT_WRITE) != 0)
		abort();
	if (__asan_poison_memory_region != NULL)
		__asan_poison_memory_region(block + size, slack(size));
	mapping->block = block;
	return block;
}

static void unmap_block(struct heap_mapping *mapping)
{
	static struct range *_Atomic quarantine[QUARANTINE_LENGTH];
	static atomic_uint count;
	struct range *range = malloc(sizeof(*range));
	uint8_t *block = atomic_exchange(&mapping->block, NULL);
	size_t size = atomic_exchange(&mapping->size, 0);

	if (__asan_unpoison_memory_region != NULL)
		__asan_unpoison_memory_region(block + size, slack(size));
	range->length = length_with_guards(size);
	range->start = map_inaccessible(block - getpagesize(), range->length);
	range = atomic_exchange(&quarantine[count++ % QUARANTINE_LENGTH], range);
	if (range != NULL)
		munmap(range->start, range->length);
	free(range);
}

static void *allocate_zeros(struct heap *heap, size_t size)
{
	void *memory;

	for (unsigned int i = 0; size >= LARGE_BYTES && i < HEAP_MAPPINGS; i++)
		if (atomic_compare_exchange_strong(&heap->mappings[i].size, &(size_t){0}, size))
			return map_block(&heap->mappings[i], size);
	if (posix_memalign(&memory, RTE_CACHE_LINE_SIZE, size) != 0)
		return NULL;
	return memset(memory, 0, size);
}

static void *heap_alloc(void *context, size_t size)
{
	struct heap *heap = context;
	void *memory;

	if (++heap->allocations == heap->fail_at)
		return NULL;
	memory = allocate_zeros(heap, size);
	if (memory == NULL)
		return NULL;
	heap->blocks++;
	return memory;
}

static void heap_free(void *context, void *memory)
{
	struct heap *heap = context;

	if (memory == NULL)
		return;
	heap->blocks--;
	for (unsigned int i = 0; i < HEAP_MAPPINGS; i++) {
		if (heap->mappings[i].block == memory) {
			unmap_block(&heap->mappings[i]);
			return;
		}
	}
	free(memory);
}

void heap_init(struct heap *heap)
{
	*heap = (struct heap){.allocator = {heap_alloc, heap_free, heap}};
}
