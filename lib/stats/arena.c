/* SPDX-License-Identifier: BSD-3-Clause */
/* The two kinds of arena: memory from an allocator, and a shared file. */
#include "stats/arena.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_common.h>

#include "base/checkers.h"
#include "base/directory.h"
#include "base/host.h"
#include "base/mapping.h"

/* A file is mapped once, at this size, so nothing moves as it grows. It counts in ulimit -v. */
#define MAX_FILE_SIZE (UINT64_C(256) << 20)

struct arena_chunk {
	struct arena_chunk *older; /* only among an allocator's chunks */
	_Alignas(64) uint8_t bytes[ARENA_CHUNK_SIZE];
};

/* One process's private state for a file. */
struct arena_file_state {
	_Atomic uint64_t chunk_count; /* as last measured */
	uint64_t scratch[ARENA_CHUNK_SIZE / sizeof(uint64_t)];
};

static struct arena_chunk *first_file_chunk(const struct arena *arena)
{
	return (struct arena_chunk *)arena->head + arena->size / sizeof(struct arena_chunk) + 1;
}

/*
 * Counts the chunks from the file's length, which no stray write can change. The file ends with a
 * spare chunk, so that ARENA_CHUNK_SIZE bytes exist behind every place in the last real chunk.
 */
static uint64_t measure_file_chunks(const struct arena *arena)
{
	off_t overhead = (off_t)arena_ref_of(arena, first_file_chunk(arena) + 1);
	struct stat status;

	if (fstat(arena->descriptor, &status) == 0 && status.st_size > overhead) {
		uint64_t size = RTE_MIN((uint64_t)status.st_size, MAX_FILE_SIZE);

		checkers_reveal(arena->head, size);
		arena->file->chunk_count = (size - overhead) / sizeof(struct arena_chunk);
	}
	return arena->file->chunk_count;
}

static bool is_in_file_chunk(const struct arena *arena, arena_ref ref)
{
	/* A `ref` below the first chunk wraps round to a huge index. */
	uint64_t index =
		(ref - arena_ref_of(arena, first_file_chunk(arena))) / sizeof(struct arena_chunk);

	if (ref % sizeof(ref) != 0)
		return false;
	return index < arena->file->chunk_count || index < measure_file_chunks(arena);
}

void *arena_at(const struct arena *arena, arena_ref ref)
{
	if (arena->allocator == NULL && !is_in_file_chunk(arena, ref))
		return arena->file->scratch;
	return (void *)(arena->base + ref);
}

static void set_memory(struct arena *arena, void *memory, size_t fixed_size)
{
	arena->head = memory;
	arena->fixed = RTE_PTR_ALIGN_CEIL((char *)memory + ARENA_HEAD_SIZE, ARENA_HEAD_SIZE);
	arena->size = ARENA_HEAD_SIZE + fixed_size;
}

int arena_allocate(struct arena *arena, const struct uroce_allocator *allocator, size_t fixed_size)
{
	/* The fixed part is aligned to two cache lines, but an allocator aligns only to one. */
	void *memory = host_alloc(allocator, ARENA_HEAD_SIZE + RTE_CACHE_LINE_SIZE + fixed_size);

	if (memory == NULL)
		return -ENOMEM;
	*arena = (struct arena){.allocator = allocator, .descriptor = -1};
	set_memory(arena, memory, fixed_size);
	return 0;
}

/*
 * A mapping keeps its open file alive, with that file's locks, even in the child of a fork. So the
 * mapping gets an open file of its own, which has no locks.
 */
static void *map_file(int directory, const char *name)
{
	int descriptor = openat(directory, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
	void *memory;

	if (descriptor < 0)
		return MAP_FAILED;
	memory = mapping_create(MAX_FILE_SIZE, descriptor);
	close(descriptor);
	return memory;
}

int arena_map(struct arena *arena, int directory, const char *name, size_t fixed_size)
{
	int descriptor = directory_open_file(directory, name);
	void *memory;
	int error;

	if (descriptor < 0)
		return descriptor;
	memory = map_file(directory, name);
	if (memory == MAP_FAILED) {
		error = -errno;
		close(descriptor);
		return error;
	}
	checkers_hide(memory, MAX_FILE_SIZE);
	madvise(memory, MAX_FILE_SIZE, MADV_DONTDUMP);
	/* On a disk, reading ahead would fill the page cache with the file's holes. */
	madvise(memory, MAX_FILE_SIZE, MADV_RANDOM);

	*arena = (struct arena){.base = (uintptr_t)memory, .descriptor = descriptor};
	set_memory(arena, memory, fixed_size);
	arena->file = calloc(1, sizeof(*arena->file));
	error = arena->file != NULL ? arena_reserve(arena, arena->head, ARENA_HEAD_SIZE) : -ENOMEM;
	if (error != 0)
		arena_close(arena);
	return error;
}

static void free_allocated(struct arena *arena)
{
	struct arena_chunk *chunk = arena->head->newest;

	while (chunk != NULL) {
		struct arena_chunk *older = chunk->older;

		host_free(arena->allocator, chunk);
		chunk = older;
	}
	host_free(arena->allocator, arena->head);
}

static void close_descriptor(struct arena *arena)
{
	if (arena->descriptor >= 0)
		close(arena->descriptor);
	arena->descriptor = -1;
}

void arena_close(struct arena *arena)
{
	if (arena->head == NULL)
		return;
	if (arena->allocator != NULL)
		free_allocated(arena);
	else
		munmap(arena->head, MAX_FILE_SIZE);
	close_descriptor(arena);
	free(arena->file);
	arena->head = NULL;
}

void arena_atfork_child(struct arena *arena)
{
	close_descriptor(arena);
}

int arena_reserve(const struct arena *arena, const void *start, size_t size)
{
	arena_ref offset = arena_ref_of(arena, start);
	int error = -ENOSPC;

	if (arena->allocator != NULL)
		return 0;
	if (offset + size <= MAX_FILE_SIZE)
		error = mapping_reserve(arena->descriptor, offset, size);
	if (error != 0) {
		shortage_report(arena->shortages, SHORT_OF_DISK);
		return error;
	}
	checkers_reveal(arena->head, offset + size);
	return 0;
}

static int allocate_chunk(const struct arena *arena, void **bytes)
{
	struct arena_chunk *chunk = host_alloc(arena->allocator, sizeof(*chunk));

	if (chunk == NULL)
		return -ENOMEM;
	chunk->older = atomic_exchange(&arena->head->newest, chunk);
	*bytes = chunk->bytes;
	return 0;
}

static int append_file_chunk(const struct arena *arena, void **bytes)
{
	uint64_t seen = atomic_load(&arena->head->chunk_count);
	struct arena_chunk *chunk;
	uint64_t index;

	do {
		int error;

		/* The count in the head may be junk, so the file's length limits it. */
		index = RTE_MIN(seen, measure_file_chunks(arena));
		chunk = first_file_chunk(arena) + index;
		error = arena_reserve(arena, chunk, 2 * sizeof(*chunk)); /* with the spare chunk */
		if (error != 0)
			return error;
	} while (!atomic_compare_exchange_strong(&arena->head->chunk_count, &seen, index + 1));
	*bytes = chunk->bytes;
	return 0;
}

int arena_grow(const struct arena *arena, void **chunk)
{
	if (arena->allocator != NULL)
		return allocate_chunk(arena, chunk);
	return append_file_chunk(arena, chunk);
}

void arena_repair_chunk_count(const struct arena *arena)
{
	uint64_t measured = measure_file_chunks(arena);
	uint64_t seen = atomic_load(&arena->head->chunk_count);

	while (seen < measured &&
	       !atomic_compare_exchange_weak(&arena->head->chunk_count, &seen, measured))
		;
}
