/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes blocks from the shared file, gives them back, and allocates segments within them. */
#include "pool.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <rte_common.h>

#include "base/cancel.h"
#include "base/mapping.h"

/* A process grows only while this many times its own blocks stay free, so all get a share. */
#define FREE_PER_OWN_BLOCK 16
/* 1 / RESERVED_DISK_RATIO of a small disk is left to the statistics file and other programs. */
#define RESERVED_DISK_RATIO 8
#define MAX_RESERVED_DISK_BYTES (UINT64_C(64) << 20)

#define GROWTH_STEP (UINT32_C(32) << 20)
#define BLOCKS_OFFSET ((off_t)offsetof(struct pool_file, blocks))

int pool_map(struct pool *pool, int descriptor)
{
	void *file = mapping_create(sizeof(*pool->file), descriptor);

	if (file == MAP_FAILED)
		return -errno;
	pool->file = file;
	pool->descriptor = descriptor;
	madvise(file, sizeof(*pool->file), MADV_DONTDUMP);
	madvise(file, sizeof(*pool->file), MADV_NOHUGEPAGE);
	/* On a disk, reading ahead would fill the page cache with the holes. */
	madvise(file, sizeof(*pool->file), MADV_RANDOM);
	/* A leak checker reads all that is readable, and past the file's end that is a SIGBUS. */
	if (mprotect(pool->file->blocks, sizeof(pool->file->blocks), PROT_NONE) != 0)
		return -errno;
	return 0;
}

void pool_unmap(struct pool *pool)
{
	if (pool->file != NULL)
		munmap(pool->file, sizeof(*pool->file));
}

bool pool_contains(struct pool *pool, uint32_t offset)
{
	uint32_t bytes = RTE_ALIGN_FLOOR(offset, BLOCK_BYTES) + BLOCK_BYTES;
	struct stat status;

	if (offset < pool->accessible)
		return true;
	if (fstat(pool->descriptor, &status) != 0 || status.st_size < BLOCKS_OFFSET + bytes ||
	    mprotect(pool->file->blocks, bytes, PROT_READ | PROT_WRITE) != 0)
		return false;
	pool->accessible = bytes;
	return true;
}

static int allocate_disk(const struct pool *pool, const void *start, size_t size)
{
	return mapping_reserve(pool->descriptor, (const char *)start - (const char *)pool->file,
			       size);
}

/* Frees a run of blocks. fallocate may wait for the disk, so callers pass whole runs. */
static void release_blocks(struct pool *pool, unsigned int first, unsigned int count)
{
	UNCANCELLABLE;

	fallocate(pool->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
		  BLOCKS_OFFSET + (off_t)first * (off_t)BLOCK_BYTES,
		  (off_t)count * (off_t)BLOCK_BYTES);
	for (unsigned int block = first; block < first + count; block++)
		atomic_store(&pool->file->owners[block], 0);
}

/*
 * fallocate takes the file's lock, and on a busy machine each process that queues for the lock
 * waits for a CPU in turn. So the file grows in long steps, and a write fault allocates each block.
 */
static int allocate_block(struct pool *pool, uint32_t offset)
{
	uint8_t *block = &pool->file->blocks[offset];
	uint32_t step_end = RTE_ALIGN_CEIL(offset + BLOCK_BYTES, GROWTH_STEP);
	int error;

	if (!pool_contains(pool, offset) && mapping_check_file_size(BLOCKS_OFFSET + step_end) == 0)
		allocate_disk(pool, &pool->file->blocks[step_end - 1], 1);
	if (pool_contains(pool, offset) &&
	    madvise(block, (size_t)BLOCK_BYTES, MADV_POPULATE_WRITE) == 0)
		return 0;
	error = allocate_disk(pool, block, (size_t)BLOCK_BYTES);
	if (error == 0 && !pool_contains(pool, offset))
		return -ENOMEM;
	return error;
}

/* Taking the lowest free block keeps the file short. */
int pool_take_block(struct pool *pool)
{
	for (unsigned int block = 0; block < POOL_BLOCKS && pool->count < MAX_OWN_BLOCKS; block++) {
		_Atomic uint16_t *owner = &pool->file->owners[block];
		int error;

		if (atomic_load(owner) != 0 ||
		    !atomic_compare_exchange_strong(owner, &(uint16_t){0}, pool->slot))
			continue;
		error = allocate_block(pool, block * BLOCK_BYTES);
		if (error != 0) {
			release_blocks(pool, block, 1);
			return error;
		}
		pool->blocks[pool->count++] = block;
		return 0;
	}
	return -ENOSPC;
}

int pool_prepare(struct pool *pool, unsigned int slot)
{
	int error = allocate_disk(pool, pool->file->owners, sizeof(pool->file->owners));

	if (error == 0)
		error = allocate_disk(pool, &pool->file->positions[slot],
				      sizeof(struct stream_positions));
	/*
	 * A stray write to the table may name any slot, so all slots' positions lie within the
	 * file.
	 */
	if (error == 0)
		error = allocate_disk(pool, &pool->file->padding[sizeof(pool->file->padding) - 1],
				      1);
	if (error == 0)
		pool->slot = slot;
	return error;
}

void pool_update_limit(struct pool *pool)
{
	/* Keep one block for each process that may yet come. */
	int64_t free_blocks = -UROCE_MAX_PROC_SLOT;
	struct statfs disk;

	/* The count is only an estimate, so the loads need no order. */
	for (unsigned int block = 0; block < POOL_BLOCKS; block++)
		if (atomic_load_explicit(&pool->file->owners[block], memory_order_relaxed) == 0)
			free_blocks++;
	/* A tmpfs without a size limit reports 0 blocks. */
	if (fstatfs(pool->descriptor, &disk) == 0 && disk.f_blocks != 0) {
		uint64_t total = (uint64_t)disk.f_blocks * disk.f_bsize;
		int64_t reserved =
			(int64_t)RTE_MIN(total / RESERVED_DISK_RATIO, MAX_RESERVED_DISK_BYTES);
		int64_t room = (int64_t)disk.f_bavail * disk.f_bsize - reserved;

		free_blocks = RTE_MIN(free_blocks, room / (int64_t)BLOCK_BYTES);
	}
	free_blocks = RTE_MAX(free_blocks + pool->count, INT64_C(0));
	pool->limit = RTE_MAX(free_blocks / (FREE_PER_OWN_BLOCK + 1), INT64_C(1));
}

_Static_assert((POOL_BLOCKS + MAX_OWN_BLOCKS) / (FREE_PER_OWN_BLOCK + 1) <= MAX_OWN_BLOCKS,
	       "the limit fits the arrays");

static bool grow_pool(struct pool *pool)
{
	if (pool->count >= pool->limit)
		return false;
	pool_update_limit(pool);
	if (pool->count < pool->limit && pool_take_block(pool) == 0)
		return true;
	pool->limit = pool->count;
	return false;
}

static bool block_is_unused(const struct pool *pool, unsigned int index)
{
	uint64_t taken = 0;

	for (unsigned int word = 0; word < BLOCK_WORDS; word++)
		taken |= pool->taken[index][word];
	return taken == 0;
}

static bool block_is_full(const struct pool *pool, unsigned int index)
{
	uint64_t taken = UINT64_MAX;

	for (unsigned int word = 0; word < BLOCK_WORDS; word++)
		taken &= pool->taken[index][word];
	return taken == UINT64_MAX;
}

/* Marks a free segment as taken, or a taken one as free. */
static void toggle_segment(struct pool *pool, unsigned int id)
{
	uint64_t *words = pool->taken[id / BLOCK_UNITS];
	unsigned int units = pool->segments[id].units;

	if (units != BLOCK_UNITS) {
		uint64_t mask = UINT64_MAX >> (WORD_UNITS - units);

		words[id % BLOCK_UNITS / WORD_UNITS] ^= mask << (id % WORD_UNITS);
		return;
	}
	for (unsigned int word = 0; word < BLOCK_WORDS; word++)
		words[word] = ~words[word];
}

/* The first unit of a run of `units` free units in one word of the bitmap, or -1. */
static int find_run(uint64_t taken, unsigned int units)
{
	/* `starts` has a bit for each unit at which `length` free units begin. */
	uint64_t starts = ~taken;

	for (unsigned int length = 1; length < units && starts != 0;) {
		unsigned int step = RTE_MIN(length, units - length);

		starts &= starts >> step;
		length += step;
	}
	return starts != 0 ? __builtin_ctzll(starts) : -1;
}

/* The first unit of a free segment in our block number `index`, or -1. */
static int find_segment(const struct pool *pool, unsigned int index, unsigned int units)
{
	if (units == BLOCK_UNITS)
		return block_is_unused(pool, index) ? 0 : -1;
	for (unsigned int word = 0; word < BLOCK_WORDS; word++) {
		int first = find_run(pool->taken[index][word], units);

		if (first >= 0)
			return (int)(word * WORD_UNITS) + first;
	}
	return -1;
}

int pool_alloc(struct pool *pool, unsigned int units)
{
	while (pool->first_with_room < pool->count && block_is_full(pool, pool->first_with_room))
		pool->first_with_room++;
	for (unsigned int i = pool->first_with_room; i < pool->count || grow_pool(pool); i++) {
		int first = find_segment(pool, i, units);
		unsigned int id = i * BLOCK_UNITS + first;

		/* After a stray write to `owners`, another process may have the block too. */
		if (first < 0 || atomic_load(&pool->file->owners[pool->blocks[i]]) != pool->slot)
			continue;
		pool->segments[id].units = units;
		pool->used_units += units;
		pool->blocks_needed = RTE_MAX(pool->blocks_needed, i + 1);
		toggle_segment(pool, id);
		return (int)id;
	}
	return -1;
}

void pool_free(struct pool *pool, unsigned int id)
{
	pool->used_units -= pool->segments[id].units;
	pool->first_with_room = RTE_MIN(pool->first_with_room, id / BLOCK_UNITS);
	toggle_segment(pool, id);
}

static bool is_own_block(const struct pool *pool, unsigned int block)
{
	for (unsigned int i = 0; i < pool->count; i++)
		if (pool->blocks[i] == block)
			return true;
	return false;
}

void pool_release_abandoned(struct pool *pool, unsigned int slot)
{
	unsigned int run = 0;

	for (unsigned int block = 0; block <= POOL_BLOCKS; block++) {
		if (block < POOL_BLOCKS && atomic_load(&pool->file->owners[block]) == slot &&
		    !is_own_block(pool, block)) {
			run++;
		} else if (run != 0) {
			release_blocks(pool, block - run, run);
			run = 0;
		}
	}
}

void pool_shrink(struct pool *pool, unsigned int count)
{
	while (pool->count > count && block_is_unused(pool, pool->count - 1)) {
		unsigned int first = pool->blocks[--pool->count];
		unsigned int run = 1;

		while (pool->count > count && block_is_unused(pool, pool->count - 1) &&
		       pool->blocks[pool->count - 1] + 1U == first) {
			first = pool->blocks[--pool->count];
			run++;
		}
		release_blocks(pool, first, run);
	}
}
