/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Frames from one seat to another, in a chain of the writer's segments. Each frame lies in whole
 * cache lines, behind its length. A stream outlives the processes at its ends, and neither end
 * trusts what it reads from the other.
 *
 * A position is one word, so that one store publishes it. Its upper half counts the frames that
 * were ever written. Its lower half is an offset in the pool's blocks, whose low bits hold the
 * number of the chain: a writer frees all segments of a stream that has been read out, and later
 * starts a new chain.
 */
#pragma once

#include <string.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "base/prefetch.h"
#include "pool.h"

/* What a stream may hold, where the pool has room. */
#define STREAM_BYTES (UINT32_C(4) << 20)
#define RECORD_ALIGN 64U
#define SHORT_RECORD 1024
#define LONGEST_FRAME (UROCE_LOCAL_MTU + 18)

#define POSITION_CHAIN (RECORD_ALIGN - 1)
#define POSITION_OFFSET (POOL_BYTES - RECORD_ALIGN)
#define POSITION_FRAME (UINT64_C(1) << 32)

/* A record's tag is its frame's length, or says that the record is a link to the next segment. */
typedef uint16_t record_tag;
#define TAG_LINK 0x7fff
/* A further copy of a multicast frame. Neither the position nor the reader counts it. */
#define TAG_COUNTED 0x8000

struct link_record {
	record_tag tag;
	uint32_t offset;
};

struct stream_writer {
	uint64_t position;
	uint32_t limit; /* for the lower half of `position`, leaving room for a link; or 0 */
	uint16_t oldest, newest; /* segments */
	unsigned int units;	 /* in its segments */
	uint64_t carried;	 /* bytes, in the segments that it has filled */
	uint64_t seen_tail;
	struct stream_head *head;
	_Atomic uint64_t *tail;
};

struct stream_reader {
	uint64_t position;   /* its upper half is right only when it equals `head` */
	uint64_t head;	     /* as last seen */
	unsigned int passed; /* records, since it was last at `head` */
	const struct stream_head *shared_head;
	_Atomic uint64_t *tail;
};

static inline uint32_t record_size(uint32_t length)
{
	return RTE_ALIGN_CEIL(sizeof(record_tag) + RTE_MAX(length, (uint32_t)UROCE_MIN_FRAME_ROOM),
			      RECORD_ALIGN);
}

static inline record_tag *tag_at(const struct pool *pool, uint64_t position)
{
	return (record_tag *)&pool->file->blocks[position & POSITION_OFFSET];
}

static inline uint32_t position_frames(uint64_t position)
{
	return position / POSITION_FRAME;
}

/* Both ends go on from where the seats' former tenants have left the stream. */
void stream_open_writer(struct stream_writer *writer, const struct pool *pool, unsigned int to);
void stream_open_reader(struct stream_reader *reader, const struct pool *pool, unsigned int from);

static inline bool stream_fits(const struct stream_writer *writer, uint32_t size)
{
	return (uint32_t)writer->position + size <= writer->limit;
}

/* Whether the stream has had its share, so that a further segment must wait for the reader. */
bool stream_is_full(struct stream_writer *writer, struct pool *pool);
/* Whether the pool can afford a further segment even for a stream that is full. */
bool stream_may_overdraw(const struct pool *pool);
/* Adds a segment in which a record of that size fits. False: it can have none now. */
bool stream_extend(struct stream_writer *writer, struct pool *pool, uint32_t size);
/* Frees the segments that the reader has finished with. */
void stream_reclaim(struct stream_writer *writer, struct pool *pool);

/* The next is likely to have the same size. memcpy needs only a long one's ends in the cache. */
static inline void prefetch_next_record(const uint8_t *next, uint32_t size)
{
	if (size <= SHORT_RECORD) {
		for (uint32_t line = 0; line < size; line += RTE_CACHE_LINE_SIZE)
			prefetch_for_writing(next + SHORT_RECORD + line);
		return;
	}
	prefetch_for_writing(next);
	prefetch_for_writing(next + RTE_CACHE_LINE_SIZE);
	prefetch_for_writing(next + size - RTE_CACHE_LINE_SIZE);
}

/* After stream_fits. Returns the room for the frame. */
static inline uint8_t *stream_append(struct stream_writer *writer, const struct pool *pool,
				     uint32_t length, record_tag flags)
{
	uint32_t size = record_size(length);
	record_tag *tag = tag_at(pool, writer->position);

	*tag = length | flags;
	writer->position += size + (flags & TAG_COUNTED ? 0 : POSITION_FRAME);
	prefetch_next_record((uint8_t *)tag + size, size);
	return (uint8_t *)(tag + 1);
}

static inline void stream_publish(struct stream_writer *writer)
{
	/* Pairs with the acquire in stream_has_frames. */
	atomic_store_explicit(&writer->head->position, writer->position, memory_order_release);
}

static inline bool stream_has_frames(struct stream_reader *reader)
{
	if (reader->position == reader->head)
		reader->head =
			atomic_load_explicit(&reader->shared_head->position, memory_order_acquire);
	return reader->position != reader->head;
}

/* After stream_has_frames. At a record that makes no sense, it skips all that is waiting. */
unsigned int stream_read(struct stream_reader *reader, struct pool *pool,
			 struct uroce_frame *frames, unsigned int max);

/* Gives back all that was read. */
static inline void stream_release(struct stream_reader *reader)
{
	/* Pairs with the acquire in stream.c. */
	atomic_store_explicit(reader->tail, reader->position, memory_order_release);
}
