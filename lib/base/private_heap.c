/* SPDX-License-Identifier: BSD-3-Clause */
/* A heap of free lists by size class, over mapped chunks. A large block is a chunk of its own. */
#include "base/private_heap.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include <rte_common.h>

#include "base/checkers.h"
#include "base/interval_tree.h"
#include "base/mapping.h"

#define ALIGNMENT 16
#define CHUNK_SIZE ((size_t)1 << 20)
#define LARGE_BITS 17
#define LARGE ((size_t)1 << LARGE_BITS)
/* Up to SMALL, classes are ALIGNMENT apart. Above SMALL, each doubling has 1 << STEP_BITS. */
#define SMALL_BITS 10
#define SMALL ((size_t)1 << SMALL_BITS)
#define STEP_BITS 3
#define CLASSES (SMALL / ALIGNMENT + ((LARGE_BITS - SMALL_BITS) << STEP_BITS) + 1)

struct block {
	size_t size; /* with this header */
	struct block *next_free;
	_Alignas(ALIGNMENT) char bytes[];
};

struct chunk {
	struct interval addresses;
	_Alignas(ALIGNMENT) char bytes[];
};

static struct {
	pthread_mutex_t lock;
	struct interval_tree chunks;
	char *unused; /* the rest of the latest chunk, which is still all zeros */
	size_t unused_size;
	struct block *free_lists[CLASSES];
} heap = {.lock = PTHREAD_MUTEX_INITIALIZER};

void private_heap_lock(void)
{
	pthread_mutex_lock(&heap.lock);
}

void private_heap_unlock(void)
{
	pthread_mutex_unlock(&heap.lock);
}

/* Rounds `*size`, which is LARGE at most, up to its class. Returns that class's free list. */
static struct block **free_list_for(size_t *size)
{
	unsigned int log2_size;
	size_t step, first_class;

	if (*size <= SMALL) {
		*size = RTE_ALIGN_CEIL(*size, ALIGNMENT);
		return &heap.free_lists[*size / ALIGNMENT];
	}
	log2_size = 63 - __builtin_clzll(*size - 1);
	step = (size_t)1 << (log2_size - STEP_BITS);
	*size = RTE_ALIGN_CEIL(*size, step);
	first_class = SMALL / ALIGNMENT + ((log2_size - SMALL_BITS) << STEP_BITS);
	return &heap.free_lists[first_class + (*size - ((size_t)1 << log2_size)) / step];
}

/* The caller holds the heap's lock. */
static struct chunk *add_chunk(size_t size)
{
	struct chunk *chunk = mapping_create(size, -1);

	if (chunk == MAP_FAILED)
		return NULL;
	/* A huge page would make queues resident that were never used. */
	madvise(chunk, size, MADV_NOHUGEPAGE);
	chunk->addresses.first = (uintptr_t)chunk;
	chunk->addresses.end = (uintptr_t)chunk + size;
	interval_insert(&heap.chunks, &chunk->addresses);
	checkers_add_roots(chunk, size);
	return chunk;
}

static struct block *alloc_large(size_t size)
{
	struct chunk *chunk;
	struct block *block;

	size = RTE_ALIGN_CEIL(sizeof(*chunk) + size, MAPPING_STEP);
	chunk = add_chunk(size);
	if (chunk == NULL)
		return NULL;
	block = (struct block *)chunk->bytes;
	block->size = size - sizeof(*chunk);
	return block;
}

static struct block *alloc_small(size_t size)
{
	struct block **list = free_list_for(&size);
	struct block *block = *list;

	if (block != NULL) {
		*list = block->next_free;
		memset(block->bytes, 0, size - sizeof(*block));
		return block;
	}
	if (heap.unused_size < size) {
		struct chunk *chunk = add_chunk(CHUNK_SIZE);

		if (chunk == NULL)
			return NULL;
		heap.unused = chunk->bytes;
		heap.unused_size = CHUNK_SIZE - sizeof(*chunk);
	}
	block = (struct block *)heap.unused;
	block->size = size;
	heap.unused += size;
	heap.unused_size -= size;
	return block;
}

void *private_heap_alloc(size_t size)
{
	struct block *block;

	if (size > PTRDIFF_MAX)
		return NULL;
	size = sizeof(*block) + RTE_MAX(size, (size_t)1);
	private_heap_lock();
	block = size > LARGE ? alloc_large(size) : alloc_small(size);
	private_heap_unlock();
	return block != NULL ? block->bytes : NULL;
}

/* Returns NULL if `memory` is not from this heap. The caller holds the heap's lock. */
static struct chunk *chunk_of(const void *memory)
{
	return (struct chunk *)interval_first(&heap.chunks, (uintptr_t)memory,
					      (uintptr_t)memory + 1);
}

size_t private_heap_size_of(const void *memory)
{
	bool is_ours;

	private_heap_lock();
	is_ours = chunk_of(memory) != NULL;
	private_heap_unlock();
	if (!is_ours)
		return 0;
	return ((const struct block *)memory - 1)->size - sizeof(struct block);
}

static void free_block(struct chunk *chunk, struct block *block)
{
	size_t chunk_size = chunk->addresses.end - chunk->addresses.first;
	struct block **list;

	if (block->size > LARGE) {
		interval_remove(&heap.chunks, &chunk->addresses);
		checkers_remove_roots(chunk, chunk_size);
		munmap(chunk, chunk_size);
		return;
	}
	list = free_list_for(&block->size);
	block->next_free = *list;
	*list = block;
}

bool private_heap_free(void *memory)
{
	struct chunk *chunk;

	private_heap_lock();
	chunk = chunk_of(memory);
	if (chunk != NULL)
		free_block(chunk, (struct block *)memory - 1);
	private_heap_unlock();
	return chunk != NULL;
}
