/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream.h"

#include <rte_prefetch.h>

#define STREAM_UNITS (STREAM_BYTES / POOL_UNIT)
/* A writer goes round at least this much memory, rather than reuse lines that were just read. */
#define LEAST_KEPT_UNITS (2 * BLOCK_UNITS)
#define USES_OF_A_PAGE 16
/* No stream grows into this share of the pool, so one that holds nothing can always start. */
#define SPARED_SHARE 4
#define PREFETCHED 6144U
/* More than a writer's blocks hold, so the links must lead in a circle. */
#define MOST_RECORDS (MAX_OWN_BLOCKS * BLOCK_BYTES / RECORD_ALIGN)

void stream_open_writer(struct stream_writer *writer, const struct pool *pool, unsigned int to)
{
	writer->head = &pool->file->ends[pool->proc_slot].heads[to];
	writer->tail = &pool->file->ends[to].tails[pool->proc_slot];
	writer->position = atomic_load(&writer->head->position);
}

void stream_open_reader(struct stream_reader *reader, const struct pool *pool, unsigned int from)
{
	reader->shared_head = &pool->file->ends[from].heads[pool->proc_slot];
	reader->tail = &pool->file->ends[pool->proc_slot].tails[from];
	reader->position = reader->head = atomic_load(reader->tail);
}

static uint64_t load_tail(const struct stream_writer *writer)
{
	/* Pairs with the release in stream_release. */
	return atomic_load_explicit(writer->tail, memory_order_acquire);
}

static bool segment_has(const struct pool *pool, unsigned int id, uint64_t position)
{
	return (position & POSITION_OFFSET) - pool_offset(pool, id) <
	       (uint64_t)pool->segments[id].units * POOL_UNIT;
}

static void free_oldest(struct stream_writer *writer, struct pool *pool)
{
	unsigned int id = writer->oldest;

	writer->units -= pool->segments[id].units;
	writer->oldest = pool->segments[id].next;
	pool_free(pool, id);
}

static bool was_oldest_read(const struct stream_writer *writer, const struct pool *pool)
{
	/* In another chain, the reader has yet to come to this one. */
	return !((writer->seen_tail ^ writer->position) & POSITION_CHAIN) &&
	       !segment_has(pool, writer->oldest, writer->seen_tail);
}

/* Frees segments that lie before the reader's, while the stream has more than `kept` units. */
static void trim(struct stream_writer *writer, struct pool *pool, unsigned int kept)
{
	while (writer->units > kept && writer->oldest != writer->newest) {
		/* Each look at the tail takes its cache line from the reader. */
		if (!was_oldest_read(writer, pool))
			writer->seen_tail = load_tail(writer);
		if (!was_oldest_read(writer, pool))
			return;
		free_oldest(writer, pool);
	}
}

void stream_reclaim(struct stream_writer *writer, struct pool *pool)
{
	if (writer->units == 0)
		return;
	if (load_tail(writer) != writer->position) {
		trim(writer, pool, 0);
		return;
	}
	while (writer->units != 0)
		free_oldest(writer, pool);
	writer->limit = 0;
}

static int units_to_share(const struct pool *pool)
{
	int capacity = (int)pool_capacity(pool);

	return capacity - capacity / SPARED_SHARE - (int)pool->used_units;
}

bool stream_may_overdraw(const struct pool *pool)
{
	return units_to_share(pool) > 0;
}

/*
 * The units that the stream may add. It leaves as many free as it holds itself, so stopped readers
 * can't take all of the pool between them.
 */
static unsigned int allowance(const struct stream_writer *writer, const struct pool *pool)
{
	int units = RTE_MIN((units_to_share(pool) - (int)writer->units) / 2,
			    (int)(STREAM_UNITS - writer->units));

	return RTE_MAX(units, 0);
}

static unsigned int units_for(uint32_t size)
{
	return (size + RECORD_ALIGN + POOL_UNIT - 1) / POOL_UNIT;
}

bool stream_is_full(struct stream_writer *writer, struct pool *pool)
{
	unsigned int least = units_for(record_size(LONGEST_FRAME));

	if (writer->units == 0 || allowance(writer, pool) >= least)
		return false;
	stream_reclaim(writer, pool);
	return writer->units != 0 && allowance(writer, pool) < least;
}

/*
 * If its reader keeps up, a writer need touch few pages. But long frames go half as fast again into
 * lines that have left the reader's cache, so those earn more as they keep coming.
 */
static unsigned int units_to_keep(const struct stream_writer *writer, uint32_t size)
{
	uint64_t earned = size <= SHORT_RECORD ? 0 : writer->carried / USES_OF_A_PAGE / POOL_UNIT;

	earned = RTE_MIN(earned, (uint64_t)(STREAM_UNITS - 2 * BLOCK_UNITS));
	return RTE_MAX((unsigned int)earned, LEAST_KEPT_UNITS);
}

/* Segments double in size, so a stream with a few frames takes little. */
static int alloc_segment(struct stream_writer *writer, struct pool *pool, uint32_t size)
{
	unsigned int least = units_for(size);
	unsigned int units = RTE_MIN(writer->units, allowance(writer, pool));
	int id = units >= BLOCK_UNITS ? pool_alloc(pool, BLOCK_UNITS) : -1;

	units = RTE_MIN(units, WORD_UNITS);
	for (; id < 0 && units > least; units /= 2)
		id = pool_alloc(pool, units);
	return id >= 0 ? id : pool_alloc(pool, least);
}

bool stream_extend(struct stream_writer *writer, struct pool *pool, uint32_t size)
{
	uint32_t chain = writer->position & POSITION_CHAIN;
	uint64_t frames = RTE_ALIGN_FLOOR(writer->position, POSITION_FRAME);
	uint32_t offset;
	int id;

	/* The frames of the seat's former tenant come first. */
	if (writer->units == 0 && load_tail(writer) != writer->position)
		return false;
	trim(writer, pool, units_to_keep(writer, size));
	id = alloc_segment(writer, pool, size);
	if (id < 0)
		return false;
	offset = pool_offset(pool, id);
	if (writer->units == 0) {
		chain = (chain + 1) & POSITION_CHAIN;
		atomic_store_explicit(&writer->head->restart, frames | offset | chain,
				      memory_order_relaxed);
		writer->oldest = id;
		writer->seen_tail = writer->position;
	} else {
		*(struct link_record *)tag_at(pool, writer->position) =
			(struct link_record){TAG_LINK, offset};
		pool->segments[writer->newest].next = id;
		writer->carried += (uint64_t)pool->segments[writer->newest].units * POOL_UNIT;
	}
	writer->newest = id;
	writer->units += pool->segments[id].units;
	writer->position = frames | offset | chain;
	writer->limit = (offset + pool->segments[id].units * POOL_UNIT - RECORD_ALIGN) | chain;
	return true;
}

/* Each tag leads to the next, so their cache misses would come one after another. */
static void prefetch(const struct pool *pool, uint32_t offset, uint32_t end)
{
	const uint8_t *start = &pool->file->blocks[offset];
	uint32_t bytes = RTE_MIN(end - offset, PREFETCHED);

	for (uint32_t ahead = 0; ahead < bytes; ahead += RTE_CACHE_LINE_SIZE)
		rte_prefetch0(start + ahead);
}

/* Stops at `end`, a link, a record that makes no sense, or `max`, and moves `*place` there. */
static unsigned int read_segment(const struct pool *pool, uint32_t *place, uint32_t end,
				 struct uroce_frame *frames, unsigned int max)
{
	uint8_t *blocks = pool->file->blocks;
	uint32_t offset = *place;
	uint32_t block_end = RTE_ALIGN_FLOOR(offset, BLOCK_BYTES) + BLOCK_BYTES - RECORD_ALIGN;
	unsigned int count = 0;

	if (end < offset || end > block_end)
		end = block_end;
	prefetch(pool, offset, end);
	while (offset != end && count < max) {
		record_tag *record = (record_tag *)&blocks[offset];
		record_tag tag = __atomic_load_n(record, __ATOMIC_RELAXED);
		uint32_t length = tag & ~TAG_COUNTED;
		uint32_t next = offset + record_size(length);

		if (unlikely(length - 1 >= LONGEST_FRAME || next > end))
			break;
		offset = next;
		frames[count++] = (struct uroce_frame){
			.data = (uint8_t *)(record + 1),
			.length = length,
			.mark = tag & TAG_COUNTED ? UROCE_FRAME_COUNTED : 0,
		};
	}
	*place = offset;
	return count;
}

unsigned int stream_read(struct stream_reader *reader, struct pool *pool,
			 struct uroce_frame *frames, unsigned int max)
{
	uint32_t end = reader->head & POSITION_OFFSET;
	uint32_t offset = reader->position & POSITION_OFFSET;
	unsigned int count = 0;

	if (unlikely((reader->position ^ reader->head) & POSITION_CHAIN))
		offset = atomic_load(&reader->shared_head->restart) & POSITION_OFFSET;
	while (likely(offset < pool->accessible || pool_contains(pool, offset))) {
		const struct link_record *link;

		count += read_segment(pool, &offset, end, frames + count, max - count);
		if (offset == end || ++reader->passed > MOST_RECORDS)
			break;
		link = (const struct link_record *)tag_at(pool, offset);
		if (__atomic_load_n(&link->tag, __ATOMIC_RELAXED) == TAG_LINK) {
			offset = __atomic_load_n(&link->offset, __ATOMIC_RELAXED) & POSITION_OFFSET;
		} else if (count == max) {
			reader->passed += count - 1;
			reader->position = offset | (reader->head & POSITION_CHAIN);
			return count;
		} else {
			break;
		}
	}
	reader->position = reader->head;
	reader->passed = 0;
	return count;
}
