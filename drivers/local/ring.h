/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Frames from one process to another. Each lies in whole cache lines, behind its length. Positions
 * count bytes and never wrap. Neither end trusts what it reads from the other.
 */
#pragma once

#include <stdatomic.h>
#include <string.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "base/prefetch.h"
#include "uroce_local.h"

#define RING_BYTES (UINT32_C(4) << 20)
#define SHORT_RECORD 1024
#define LONGEST_FRAME (UROCE_LOCAL_MTU + 18)

/* A record's tag is its frame's length, or tells that the next record is at the ring's start. */
typedef uint16_t ring_tag;
#define TAG_WRAP 0
#define TAG_COUNTED 0x8000

struct ring {
	_Alignas(128) _Atomic uint64_t head;
	_Alignas(128) _Atomic uint64_t tail;
	_Alignas(4096) uint8_t bytes[RING_BYTES];
};

struct ring_writer {
	struct ring *ring;
	uint64_t position;
	uint64_t limit;	  /* it may write up to here without a further look */
	uint64_t tail;	  /* as last seen */
	uint64_t carried; /* bytes, in the laps that it has ended early */
};

struct ring_reader {
	struct ring *ring;
	uint64_t position;
	uint64_t head; /* as last seen */
	bool broken;
};

static inline uint32_t record_size(uint32_t length)
{
	return RTE_ALIGN_CEIL(sizeof(ring_tag) + RTE_MAX(length, (uint32_t)UROCE_MIN_FRAME_ROOM),
			      RTE_CACHE_LINE_SIZE);
}

static inline ring_tag *tag_at(struct ring *ring, uint64_t position)
{
	return (ring_tag *)&ring->bytes[position % RING_BYTES];
}

/* Moves the limit past a record of that size, if the reader has made room. */
bool ring_make_room(struct ring_writer *writer, uint32_t size);

/* Room for a frame, or NULL. */
static inline uint8_t *ring_reserve(struct ring_writer *writer, uint32_t length, ring_tag flags)
{
	uint32_t size = record_size(length);
	ring_tag *tag;

	if (unlikely(writer->position + size > writer->limit) && !ring_make_room(writer, size))
		return NULL;
	tag = tag_at(writer->ring, writer->position);
	*tag = length | flags;
	writer->position += size;
	for (uint32_t line = 0; size <= SHORT_RECORD && line < size; line += RTE_CACHE_LINE_SIZE)
		prefetch_for_writing(tag_at(writer->ring, writer->position + SHORT_RECORD + line));
	return (uint8_t *)(tag + 1);
}

static inline void ring_publish(struct ring_writer *writer)
{
	/* Pairs with the acquire in ring_has_frames. */
	atomic_store_explicit(&writer->ring->head, writer->position, memory_order_release);
}

static inline bool ring_has_frames(struct ring_reader *reader)
{
	if (reader->position == reader->head)
		reader->head = atomic_load_explicit(&reader->ring->head, memory_order_acquire);
	return reader->position != reader->head;
}

/* After ring_has_frames. Stops at a record that makes no sense, and is then `broken`. */
unsigned int ring_read(struct ring_reader *reader, struct uroce_frame *frames, unsigned int max);

/* Gives back all that was read. */
static inline void ring_release(struct ring_reader *reader)
{
	/* Pairs with the acquire in ring_make_room. */
	atomic_store_explicit(&reader->ring->tail, reader->position, memory_order_release);
}

/* The frames that a reader who is gone has left. */
uint64_t ring_count_unread(const struct ring_writer *writer);
