/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The file "frames", which every process maps once, so that a new peer needs no descriptor and no
 * mapping. A process owns some of its blocks, and cuts them into segments for what it sends.
 * Nothing in the file is touched before it has room on the disk, so a full disk raises no SIGBUS.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#include "rundir.h"

#define POOL_UNIT 256U
#define WORD_UNITS 64U /* in one word of the bitmap */
#define BLOCK_UNITS 256U
#define BLOCK_WORDS (BLOCK_UNITS / WORD_UNITS)
#define BLOCK_BYTES (BLOCK_UNITS * POOL_UNIT)
#define POOL_BLOCKS 4096U
#define POOL_BYTES (POOL_BLOCKS * BLOCK_BYTES)
#define MAX_OWN_BLOCKS 256U

/* How far a writer has come. stream.h says what a position is. */
struct stream_head {
	_Atomic uint64_t position;
	_Atomic uint64_t restart; /* where the latest chain of segments begins */
};

/* One seat's ends of its streams, by the other seat. Only the holder of its lock writes them. */
struct stream_ends {
	_Alignas(4096) struct stream_head heads[PROC_SLOTS];
	_Alignas(4096) _Atomic uint64_t tails[PROC_SLOTS];
};

#define POOL_HEAD_BYTES (sizeof(uint16_t[POOL_BLOCKS]) + sizeof(struct stream_ends[PROC_SLOTS]))

/* The padding puts the blocks on a page of any size. */
struct pool_file {
	_Atomic uint16_t owners[POOL_BLOCKS]; /* a seat, or 0 */
	struct stream_ends ends[PROC_SLOTS];
	uint8_t padding[(size_t)BLOCK_BYTES - POOL_HEAD_BYTES % (size_t)BLOCK_BYTES];
	uint8_t blocks[POOL_BYTES];
};

/* A run of units in one of our blocks. Its id is the index of its first unit among ours. */
struct segment {
	uint16_t next; /* in its stream */
	uint16_t units;
};

/* One process's view of the file. */
struct pool {
	struct pool_file *file;
	int descriptor;
	unsigned int proc_slot;
	uint32_t accessible;	      /* bytes of blocks that are known to lie within the file */
	unsigned int count;	      /* of our blocks */
	unsigned int limit;	      /* that we may have, as of the last look at the free room */
	unsigned int used_units;      /* in segments */
	unsigned int first_with_room; /* our blocks before this one are full */
	uint16_t blocks[MAX_OWN_BLOCKS];
	uint64_t taken[MAX_OWN_BLOCKS][BLOCK_WORDS]; /* a bit for each unit */
	struct segment segments[MAX_OWN_BLOCKS * BLOCK_UNITS];
};

int pool_map(struct pool *pool, int descriptor);
void pool_unmap(struct pool *pool);
/* Makes room on the disk for `owners` and the seat's ends. */
int pool_prepare(struct pool *pool, unsigned int proc_slot);
/* Takes one, whatever the limit. */
int pool_take_block(struct pool *pool);
/* Whether an offset in the blocks, which another process has given, may be read. */
bool pool_contains(struct pool *pool, uint32_t offset);

/*
 * A segment's id, or -1. `units` is at most WORD_UNITS, or else BLOCK_UNITS. It takes a further
 * block if it needs one and may.
 */
int pool_alloc(struct pool *pool, unsigned int units);
void pool_free(struct pool *pool, unsigned int id);

static inline uint32_t pool_offset(const struct pool *pool, unsigned int id)
{
	return pool->blocks[id / BLOCK_UNITS] * BLOCK_BYTES + id % BLOCK_UNITS * POOL_UNIT;
}

/* The units that we have or may take. */
static inline unsigned int pool_capacity(const struct pool *pool)
{
	return (pool->count > pool->limit ? pool->count : pool->limit) * BLOCK_UNITS;
}

/* Sets `limit` from the room that is left in the file and on its disk. */
void pool_update_limit(struct pool *pool);
/* Gives back our last blocks while they are unused, down to `count`. */
void pool_shrink(struct pool *pool, unsigned int count);
/* For the holder of the seat's lock. Gives back the blocks of its former tenants. */
void pool_release_abandoned(struct pool *pool, unsigned int proc_slot);
