/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The shared memory for frames. Every process maps POOL_FILE once, so a new peer needs no
 * descriptor and no mapping. A process owns some of the file's blocks, and cuts them into segments
 * for the frames that it sends. No page is touched before it has room on the disk, so a full disk
 * raises no SIGBUS.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#include "rundir.h"

#define POOL_UNIT 256U /* bytes; a segment is a whole number of units */
#define WORD_UNITS 64U /* units in one word of a block's bitmap */
#define BLOCK_UNITS 256U
#define BLOCK_WORDS (BLOCK_UNITS / WORD_UNITS)
#define BLOCK_BYTES (BLOCK_UNITS * POOL_UNIT)
#define POOL_BLOCKS 4096U
#define POOL_BYTES (POOL_BLOCKS * BLOCK_BYTES)
#define MAX_OWN_BLOCKS 256U

/* How far a stream's writer has come. stream.h describes positions. */
struct stream_head {
	_Atomic uint64_t position;
	_Atomic uint32_t restart;   /* the offset at which the latest chain of segments begins */
	_Atomic uint32_t is_in_run; /* the writer flushes frame after frame, and more will follow */
};

/*
 * One slot's positions in the streams that it writes (`heads`) and reads (`tails`), indexed by the
 * other slot. Only the process that holds the slot's lock writes them.
 */
struct stream_positions {
	_Alignas(4096) struct stream_head heads[PROC_SLOTS];
	_Alignas(4096) _Atomic uint64_t tails[PROC_SLOTS];
};

#define POOL_HEAD_BYTES                                                                            \
	(sizeof(uint16_t[POOL_BLOCKS]) + sizeof(struct stream_positions[PROC_SLOTS]))

/* The padding aligns `blocks` to a page of any size up to BLOCK_BYTES. */
struct pool_file {
	_Atomic uint16_t owners[POOL_BLOCKS]; /* each block's slot, or 0 if it is free */
	struct stream_positions positions[PROC_SLOTS];
	uint8_t padding[(size_t)BLOCK_BYTES - POOL_HEAD_BYTES % (size_t)BLOCK_BYTES];
	uint8_t blocks[POOL_BYTES];
};

/* A run of units in one of our blocks. Its id is the index of its first unit among our units. */
struct segment {
	uint16_t next; /* in its stream */
	uint16_t units;
};

/* One process's view of the file. */
struct pool {
	struct pool_file *file;
	int descriptor;
	unsigned int slot;
	uint32_t accessible;	      /* bytes of blocks that are known to lie within the file */
	unsigned int count;	      /* of our blocks */
	unsigned int limit;	      /* the most blocks for us, as of the last pool_update_limit */
	unsigned int used_units;      /* in segments */
	unsigned int blocks_needed;   /* pool_alloc raises this, and the owner lowers it */
	unsigned int first_with_room; /* our blocks before this index are full */
	uint16_t blocks[MAX_OWN_BLOCKS];	     /* our blocks' numbers in the file */
	uint64_t taken[MAX_OWN_BLOCKS][BLOCK_WORDS]; /* a bit for each unit */
	struct segment segments[MAX_OWN_BLOCKS * BLOCK_UNITS];
};

int pool_map(struct pool *pool, int descriptor);
void pool_unmap(struct pool *pool);
/* Allocates disk space for `owners` and the slot's positions. */
int pool_prepare(struct pool *pool, unsigned int slot);
/* Takes one more block, even beyond `limit`. */
int pool_take_block(struct pool *pool);
/* Whether an offset in `blocks` lies within the file. If so, this makes its block accessible. */
bool pool_contains(struct pool *pool, uint32_t offset);

/*
 * Returns a new segment's id, or -1. `units` is at most WORD_UNITS, or else BLOCK_UNITS. The pool
 * takes a further block if it needs one and is below `limit`.
 */
int pool_alloc(struct pool *pool, unsigned int units);
void pool_free(struct pool *pool, unsigned int id);

/* The offset of a segment in the file's `blocks`. */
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
/* Gives back the blocks of the slot's previous processes. The caller holds the slot's lock. */
void pool_release_abandoned(struct pool *pool, unsigned int slot);
