/* SPDX-License-Identifier: BSD-3-Clause */
#include "stats/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_common.h>

#include "base/checkers.h"
#include "base/file_lock.h"
#include "base/host.h"
#include "base/mapping.h"

/* A file is mapped at this size once, so nothing moves as it grows. It counts in ulimit -v. */
#define MAX_FILE (UINT64_C(256) << 20)
#define HEAD_SIZE 128

struct store_head {
	_Atomic uint64_t version;
	_Atomic uint64_t chunk_count; /* of a file */
	struct chunk *_Atomic latest; /* of an allocator's chunks */
};

struct chunk {
	struct chunk *earlier;
	_Alignas(64) uint8_t bytes[STORE_CHUNK];
};

/* What a process keeps to itself about a file. */
struct store_view {
	_Atomic uint64_t chunk_count; /* that it has seen the file to hold */
	uint64_t scrap[STORE_CHUNK / sizeof(uint64_t)];
};

static struct chunk *chunks_of(const struct store *store)
{
	return (struct chunk *)store->head + store->size / sizeof(struct chunk) + 1;
}

/* By the file's length, which no stray write can change. It ends with a chunk's worth of slack. */
static uint64_t count_chunks(const struct store *store)
{
	off_t start = (off_t)store_ref_of(store, chunks_of(store) + 1);
	struct stat status;

	if (fstat(store->descriptor, &status) == 0 && status.st_size > start) {
		checkers_reveal(store->head, RTE_MIN((uint64_t)status.st_size, MAX_FILE));
		store->view->chunk_count = (status.st_size - start) / sizeof(struct chunk);
	}
	return store->view->chunk_count;
}

void *store_at(const struct store *store, store_ref ref)
{
	uint64_t chunk = (ref - store_ref_of(store, chunks_of(store))) / sizeof(struct chunk);

	if (store->allocator == NULL &&
	    (ref % sizeof(ref) != 0 ||
	     (chunk >= store->view->chunk_count && chunk >= count_chunks(store))))
		return store->view->scrap;
	return (void *)(store->base + ref);
}

static void settle(struct store *store, void *memory, size_t fixed)
{
	store->head = memory;
	store->fixed = RTE_PTR_ALIGN_CEIL((char *)memory + HEAD_SIZE, HEAD_SIZE);
	store->size = HEAD_SIZE + fixed;
}

int store_allocate(struct store *store, const struct uroce_allocator *allocator, size_t fixed)
{
	/* The fixed part is aligned to a pair of cache lines, and an allocator's memory to one. */
	void *memory = host_alloc(allocator, HEAD_SIZE + RTE_CACHE_LINE_SIZE + fixed);

	if (memory == NULL)
		return -ENOMEM;
	*store = (struct store){.allocator = allocator, .descriptor = -1};
	settle(store, memory, fixed);
	return 0;
}

/*
 * A mapping holds its open file and the locks on that, even in a child. So it has one of its own.
 */
static void *map_file(int directory, const char *name)
{
	int descriptor = openat(directory, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
	void *memory;

	if (descriptor < 0)
		return MAP_FAILED;
	memory = mapping_create(MAX_FILE, descriptor);
	close(descriptor);
	return memory;
}

static int agree_on_version(struct store *store, uint64_t version)
{
	int error = store_reserve(store, store->head, HEAD_SIZE);
	uint64_t found = 0;

	if (error != 0 || atomic_compare_exchange_strong(&store->head->version, &found, version))
		return error;
	return found == version ? 0 : -EPROTO;
}

int store_map(struct store *store, int directory, const char *name, uint64_t version, size_t fixed)
{
	int descriptor = openat(directory, name, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	void *memory = descriptor >= 0 ? map_file(directory, name) : MAP_FAILED;
	int error = -errno;

	if (memory == MAP_FAILED) {
		if (descriptor >= 0)
			close(descriptor);
		return error;
	}
	checkers_hide(memory, MAX_FILE);
	madvise(memory, MAX_FILE, MADV_DONTDUMP);
	/* On a disk, reading ahead would fill the page cache with the holes. */
	madvise(memory, MAX_FILE, MADV_RANDOM);
	*store = (struct store){.base = (uintptr_t)memory, .descriptor = descriptor};
	settle(store, memory, fixed);
	store->view = calloc(1, sizeof(*store->view));
	error = store->view != NULL ? agree_on_version(store, version) : -ENOMEM;
	/* A read past the file's end would be a SIGBUS, and one in a hole is not. */
	error = error ?: store_reserve(store, (char *)memory + store->size - 1, 1);
	if (error != 0)
		store_close(store);
	return error;
}

static void free_memory(struct store *store)
{
	for (struct chunk *chunk = store->head->latest, *earlier; chunk != NULL; chunk = earlier) {
		earlier = chunk->earlier;
		host_free(store->allocator, chunk);
	}
	host_free(store->allocator, store->head);
}

void store_close(struct store *store)
{
	if (store->head == NULL)
		return;
	if (store->allocator != NULL)
		free_memory(store);
	else
		munmap(store->head, MAX_FILE);
	store_atfork_child(store);
	free(store->view);
	store->head = NULL;
}

int store_reserve(const struct store *store, const void *start, size_t size)
{
	store_ref offset = store_ref_of(store, start);
	int error;

	if (store->allocator != NULL)
		return 0;
	error = offset + size <= MAX_FILE ? mapping_reserve(store->descriptor, offset, size)
					  : -ENOSPC;
	if (error != 0)
		shortage_note(store->shortages, SHORT_OF_DISK);
	else
		checkers_reveal(store->head, offset + size);
	return error;
}

static int allocate_chunk(const struct store *store, void **bytes)
{
	struct chunk *chunk = host_alloc(store->allocator, sizeof(*chunk));

	if (chunk == NULL)
		return -ENOMEM;
	chunk->earlier = atomic_exchange(&store->head->latest, chunk);
	*bytes = chunk->bytes;
	return 0;
}

static int extend_file(const struct store *store, void **bytes)
{
	uint64_t seen = atomic_load(&store->head->chunk_count);
	struct chunk *chunk;
	uint64_t count;

	do {
		int error;

		count = count_chunks(store);
		count = seen < count ? seen : count;
		chunk = chunks_of(store) + count;
		error = store_reserve(store, chunk, 2 * sizeof(*chunk));
		if (error != 0)
			return error;
	} while (!atomic_compare_exchange_strong(&store->head->chunk_count, &seen, count + 1));
	*bytes = chunk->bytes;
	return 0;
}

int store_grow(const struct store *store, void **chunk)
{
	return store->allocator != NULL ? allocate_chunk(store, chunk) : extend_file(store, chunk);
}

int store_claim(const struct store *store, unsigned int claim)
{
	return file_lock_take(store->descriptor, claim);
}

void store_unclaim(const struct store *store, unsigned int claim)
{
	file_lock_release(store->descriptor, claim);
}

bool store_is_claimed_by_another(const struct store *store, unsigned int claim)
{
	return file_lock_is_taken(store->descriptor, claim);
}

void store_atfork_child(struct store *store)
{
	if (store->descriptor >= 0)
		close(store->descriptor);
	store->descriptor = -1;
}
