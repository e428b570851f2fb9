/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A stream carries frames from one slot to another, in a chain of the writer's segments. Each frame
 * is a record of whole cache lines, which begins with a tag. A stream outlives the processes at its
 * ends, and neither end trusts what it reads from the other.
 *
 * The writer's position is the head, and the reader's is the tail. A position is one word, so that
 * one store publishes it:
 *
 *   bits 63..32  the number of frames ever written
 *   bits 27..6   an offset in the pool's blocks (POSITION_OFFSET)
 *   bits 5..0    the number of the chain (POSITION_CHAIN)
 *
 * The tail also has the TAIL_ flags, by which the reader and a recall exclude each other. Neither
 * waits for the other.
 *
 * The writer frees all segments of a stream whose frames are all read, and later starts a new
 * chain.
 */
#pragma once

#include <string.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "base/prefetch.h"
#include "pool.h"

/* The most that a stream may hold. Its quota is lower where the pool is short of room. */
#define STREAM_BYTES (UINT32_C(4) << 20)
#define RECORD_ALIGN 64U
/* Records up to this size are prefetched whole. */
#define SHORT_RECORD 1024
#define ETHER_AND_VLAN_HEADERS 18
#define MAX_FRAME_LENGTH (UROCE_LOCAL_MTU + ETHER_AND_VLAN_HEADERS)

#define POSITION_CHAIN (RECORD_ALIGN - 1)
#define POSITION_OFFSET (POOL_BYTES - RECORD_ALIGN)
#define POSITION_FRAME (UINT64_C(1) << 32)

#define TAIL_READING (UINT64_C(1) << 28)   /* the reader has frames on loan */
#define TAIL_RECALLING (UINT64_C(1) << 29) /* the writer is withdrawing frames */
#define TAIL_RECALLED (UINT64_C(1) << 30)  /* it has done so, and the reader's `head` is stale */
#define TAIL_FLAGS (TAIL_READING | TAIL_RECALLING | TAIL_RECALLED)
_Static_assert(POSITION_OFFSET < TAIL_READING, "the flags lie above the offset");

/* A tag is the frame's length, or TAG_JUMP for a record that leads to the next segment. */
typedef uint16_t record_tag;
#define TAG_JUMP 0x7fff
/* A flag for a further copy of a frame. Neither the position nor the reader counts it. */
#define TAG_COUNTED 0x8000
/* A flag for a frame to a shared port. The record has the frame's uroce_qpn_pair, and then the
 * frame. */
#define TAG_FOR_PORT 0x4000
#define MAX_RECORD_LENGTH (MAX_FRAME_LENGTH + sizeof(struct uroce_qpn_pair))

struct jump_record {
	record_tag tag;
	uint32_t offset;
};

struct stream_writer {
	uint64_t position;
	uint64_t published;	 /* `position` at the last stream_publish */
	uint32_t limit;		 /* of the low half of `position`, leaving room for a jump; or 0 */
	uint16_t oldest, newest; /* segment ids */
	unsigned int units;	 /* in all its segments */
	uint64_t carried;	 /* bytes in the segments that it has filled, lately */
	uint64_t seen_tail;	 /* `*tail`, as last loaded */
	struct stream_head *head;
	_Atomic uint64_t *tail;
};

struct stream_reader {
	uint64_t position;   /* the frame count in it lags, unless it equals `head` */
	uint64_t head;	     /* shared_head->position, as last loaded */
	unsigned int passed; /* records since `position` last equalled `head` */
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

static inline uint64_t tail_position(const _Atomic uint64_t *tail)
{
	/* Pairs with the release in stream_release. */
	return atomic_load_explicit(tail, memory_order_acquire) & ~TAIL_FLAGS;
}

/* Both ends continue from where the slots' previous processes left the stream. */
void stream_open_writer(struct stream_writer *writer, const struct pool *pool, unsigned int to);
void stream_open_reader(struct stream_reader *reader, const struct pool *pool, unsigned int from);

static inline bool stream_fits(const struct stream_writer *writer, uint32_t size)
{
	return (uint32_t)writer->position + size <= writer->limit;
}

/* Whether the stream has used its quota, so that a further segment must wait for the reader. */
bool stream_is_full(struct stream_writer *writer, struct pool *pool);
/* Whether the pool can afford a further segment even for a stream that is full. */
bool stream_may_exceed_quota(const struct pool *pool);
/* Adds a segment in which a record of `size` bytes fits. Returns false if there is none now. */
bool stream_extend(struct stream_writer *writer, struct pool *pool, uint32_t size);
/* Frees the segments that the reader has finished with. */
void stream_reclaim(struct stream_writer *writer, struct pool *pool);
/* Call it periodically. Frees the segments that a stream has kept for more traffic than it has. */
void stream_age(struct stream_writer *writer, struct pool *pool);
/* Returns a private reader of the writer's own frames, from `position` to the head. */
struct stream_reader stream_review(const struct stream_writer *writer, uint64_t position);

enum recall_result {
	RECALL_REFUSED, /* the reader has frames on loan */
	RECALL_SAW_SOME,
	RECALL_SAW_ALL,
};

/* The `recall` of struct uroce_link_lossless. */
enum recall_result stream_recall(struct stream_writer *writer, struct pool *pool,
				 uroce_recall_visitor *visit, void *context);

/*
 * The next record probably has the same size as the last. For a long record, memcpy needs only the
 * first and last lines in the cache.
 */
static inline void prefetch_next_record(const uint8_t *next, uint32_t size)
{
	if (size <= SHORT_RECORD) {
		for (uint32_t line = 0; line < size; line += PREFETCH_LINE)
			prefetch_for_writing(next + SHORT_RECORD + line);
		return;
	}
	prefetch_for_writing(next);
	prefetch_for_writing(next + PREFETCH_LINE);
	prefetch_for_writing(next + size - PREFETCH_LINE);
}

/* Adds a record, for which stream_fits must be true. Returns the buffer for the frame. */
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
	writer->published = writer->position;
}

static inline bool stream_has_frames(struct stream_reader *reader)
{
	/* Pairs with the release in stream_publish. */
	if (reader->position == reader->head)
		reader->head =
			atomic_load_explicit(&reader->shared_head->position, memory_order_acquire);
	return reader->position != reader->head;
}

bool stream_claim_slow(struct stream_reader *reader, bool writer_has_exited);

/* Keeps a recall out until stream_release. Returns false during a recall. */
static inline bool stream_claim(struct stream_reader *reader, bool writer_has_exited)
{
	uint64_t tail = reader->position;

	return likely(atomic_compare_exchange_strong(reader->tail, &tail, tail | TAIL_READING)) ||
	       stream_claim_slow(reader, writer_has_exited);
}

/*
 * Lends up to `max` frames, after stream_claim. At an invalid record, the reader skips all the
 * frames that wait.
 */
unsigned int stream_read(struct stream_reader *reader, struct pool *pool,
			 struct uroce_frame *frames, unsigned int max);

/* Lets the writer reuse all that was read. */
static inline void stream_release(struct stream_reader *reader)
{
	/* Pairs with the acquire in tail_position. */
	atomic_store_explicit(reader->tail, reader->position, memory_order_release);
}
