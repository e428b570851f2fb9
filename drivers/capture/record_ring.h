/* SPDX-License-Identifier: BSD-3-Clause */
/* A ring that carries frames of any length from one engine to the writer thread. */
#pragma once

#include <stdatomic.h>
#include <string.h>

#include <rte_common.h>

#include "uroce_capture.h"

/* A value of `kept`, which means that the next record is at the start of the ring. */
#define RECORD_WRAP UINT32_MAX

struct record {
	uint64_t time;	 /* CLOCK_MONOTONIC, in nanoseconds */
	uint32_t kept;	 /* bytes in `data` */
	uint32_t length; /* of the whole frame */
	uint8_t data[];
};

/*
 * `head` and `tail` count bytes for ever. record_push's release of `head` pairs with the acquire in
 * record_peek, and record_skip's release of `tail` with the acquire in record_push. Each side loads
 * its own position relaxed.
 */
struct record_ring {
	uint8_t *memory;
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t head;
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t tail;
};

static inline uint64_t record_size(uint32_t kept)
{
	return RTE_ALIGN_CEIL(sizeof(struct record) + kept, sizeof(struct record));
}

static inline struct record *record_at(const struct record_ring *ring, uint64_t position)
{
	return (struct record *)(ring->memory + position % UROCE_CAPTURE_RING);
}

static inline uint64_t room_to_end(uint64_t position)
{
	return UROCE_CAPTURE_RING - position % UROCE_CAPTURE_RING;
}

/* Returns false if there is no room. */
static inline bool record_push(struct record_ring *ring, struct record record, const uint8_t *data)
{
	uint64_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);
	uint64_t size = record_size(record.kept);
	uint64_t start = head;

	if (size > room_to_end(head))
		start += room_to_end(head);
	if (start + size - atomic_load_explicit(&ring->tail, memory_order_acquire) >
	    UROCE_CAPTURE_RING)
		return false;
	/* If the record does not wrap, it overwrites this marker. */
	record_at(ring, head)->kept = RECORD_WRAP;
	*record_at(ring, start) = record;
	memcpy(record_at(ring, start)->data, data, record.kept);
	atomic_store_explicit(&ring->head, start + size, memory_order_release);
	return true;
}

static inline void record_skip(struct record_ring *ring, uint64_t size)
{
	atomic_store_explicit(&ring->tail,
			      atomic_load_explicit(&ring->tail, memory_order_relaxed) + size,
			      memory_order_release);
}

/* The oldest record, or NULL. */
static inline const struct record *record_peek(struct record_ring *ring)
{
	uint64_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);

	if (tail == atomic_load_explicit(&ring->head, memory_order_acquire))
		return NULL;
	if (record_at(ring, tail)->kept != RECORD_WRAP)
		return record_at(ring, tail);
	record_skip(ring, room_to_end(tail));
	return record_at(ring, 0);
}
