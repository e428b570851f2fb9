/* SPDX-License-Identifier: BSD-3-Clause */
/* Grows and trims a stream's chain of segments, and reads the records in it. */
#include "stream.h"

#include <rte_prefetch.h>

#define STREAM_UNITS (STREAM_BYTES / POOL_UNIT)
/*
 * A writer cycles through at least this much memory, rather than reuse lines that were just read.
 */
#define MIN_KEPT_UNITS (2 * BLOCK_UNITS)
/* A stream of long frames keeps 1 / USES_PER_KEPT_BYTE of the bytes that it has carried. */
#define USES_PER_KEPT_BYTE 16
/* No stream grows into the last 1 / RESERVED_POOL_RATIO, so an empty stream can always start. */
#define RESERVED_POOL_RATIO 4
#define PREFETCHED_BYTES 6144U
#define RECALL_BURST 16
/* A writer's blocks hold no more records than this, so beyond it the jumps must form a cycle. */
#define MAX_RECORDS (MAX_OWN_BLOCKS * BLOCK_BYTES / RECORD_ALIGN)

void stream_open_writer(struct stream_writer *writer, const struct pool *pool, unsigned int to)
{
	writer->head = &pool->file->positions[pool->slot].heads[to];
	writer->tail = &pool->file->positions[to].tails[pool->slot];
	writer->position = atomic_load(&writer->head->position);
	writer->published = writer->position;
}

void stream_open_reader(struct stream_reader *reader, const struct pool *pool, unsigned int from)
{
	reader->shared_head = &pool->file->positions[from].heads[pool->slot];
	reader->tail = &pool->file->positions[pool->slot].tails[from];
	reader->position = reader->head = tail_position(reader->tail);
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
	/* If the tail is still in an earlier chain, the reader has not yet reached this chain. */
	return !((writer->seen_tail ^ writer->position) & POSITION_CHAIN) &&
	       !segment_has(pool, writer->oldest, writer->seen_tail);
}

/* Frees the segments before the reader's, while the stream has more than `kept` units. */
static void trim_stream(struct stream_writer *writer, struct pool *pool, unsigned int kept)
{
	while (writer->units > kept && writer->oldest != writer->newest) {
		/*
		 * Each load of the tail takes its cache line from the reader, so try `seen_tail`
		 * first.
		 */
		if (!was_oldest_read(writer, pool))
			writer->seen_tail = tail_position(writer->tail);
		if (!was_oldest_read(writer, pool))
			return;
		free_oldest(writer, pool);
	}
}

void stream_reclaim(struct stream_writer *writer, struct pool *pool)
{
	if (writer->units == 0)
		return;
	if (tail_position(writer->tail) != writer->position) {
		trim_stream(writer, pool, 0);
		return;
	}
	while (writer->units != 0)
		free_oldest(writer, pool);
	writer->limit = 0;
}

void stream_age(struct stream_writer *writer, struct pool *pool)
{
	bool is_busy = writer->carried / USES_PER_KEPT_BYTE >= (uint64_t)writer->units * POOL_UNIT;

	if (!is_busy)
		stream_reclaim(writer, pool);
	/* Enough is left for a busy stream to keep its memory, and no more. */
	writer->carried =
		is_busy ? (uint64_t)writer->units * POOL_UNIT * USES_PER_KEPT_BYTE - 1 : 0;
}

static int unreserved_units(const struct pool *pool)
{
	int capacity = (int)pool_capacity(pool);

	return capacity - capacity / RESERVED_POOL_RATIO - (int)pool->used_units;
}

bool stream_may_exceed_quota(const struct pool *pool)
{
	return unreserved_units(pool) > 0;
}

/*
 * The units that the stream may still add. A stream leaves as many units free as it holds itself,
 * so stopped readers can't take the whole pool between them.
 */
static unsigned int quota_left(const struct stream_writer *writer, const struct pool *pool)
{
	int units = RTE_MIN((unreserved_units(pool) - (int)writer->units) / 2,
			    (int)(STREAM_UNITS - writer->units));

	return RTE_MAX(units, 0);
}

/* The units of the smallest segment for a record of `size` bytes and a jump record. */
static unsigned int units_for(uint32_t size)
{
	return (size + RECORD_ALIGN + POOL_UNIT - 1) / POOL_UNIT;
}

bool stream_is_full(struct stream_writer *writer, struct pool *pool)
{
	unsigned int min_units = units_for(record_size(MAX_FRAME_LENGTH));

	if (writer->units == 0 || quota_left(writer, pool) >= min_units)
		return false;
	stream_reclaim(writer, pool);
	return writer->units != 0 && quota_left(writer, pool) < min_units;
}

/*
 * If its reader keeps up, a writer needs to touch only a few pages. But long frames are copied 50%
 * faster into lines that have left the reader's cache, so a stream keeps more memory as they come.
 */
static unsigned int units_to_keep(const struct stream_writer *writer, uint32_t size)
{
	uint64_t units;

	if (size <= SHORT_RECORD)
		return MIN_KEPT_UNITS;
	units = writer->carried / USES_PER_KEPT_BYTE / POOL_UNIT;
	units = RTE_MIN(units, (uint64_t)(STREAM_UNITS - 2 * BLOCK_UNITS));
	return RTE_MAX((unsigned int)units, MIN_KEPT_UNITS);
}

/* Each segment doubles the stream's size, so a stream with a few frames takes little memory. */
static int alloc_segment(struct stream_writer *writer, struct pool *pool, uint32_t size)
{
	unsigned int min_units = units_for(size);
	unsigned int units = RTE_MIN(writer->units, quota_left(writer, pool));
	int id;

	if (units >= BLOCK_UNITS) {
		id = pool_alloc(pool, BLOCK_UNITS);
		if (id >= 0)
			return id;
	}
	for (units = RTE_MIN(units, WORD_UNITS); units > min_units; units /= 2) {
		id = pool_alloc(pool, units);
		if (id >= 0)
			return id;
	}
	return pool_alloc(pool, min_units);
}

bool stream_extend(struct stream_writer *writer, struct pool *pool, uint32_t size)
{
	uint32_t chain = writer->position & POSITION_CHAIN;
	uint64_t frames = RTE_ALIGN_FLOOR(writer->position, POSITION_FRAME);
	uint32_t offset;
	int id;

	/* The frames of the slot's previous process must be read before a new chain starts. */
	if (writer->units == 0 && tail_position(writer->tail) != writer->position)
		return false;
	trim_stream(writer, pool, units_to_keep(writer, size));
	id = alloc_segment(writer, pool, size);
	if (id < 0)
		return false;
	offset = pool_offset(pool, id);
	if (writer->units == 0) {
		chain = (chain + 1) & POSITION_CHAIN;
		/* The release in stream_publish orders this store before the reader's load. */
		atomic_store_explicit(&writer->head->restart, offset, memory_order_relaxed);
		writer->oldest = id;
		writer->seen_tail = writer->position;
	} else {
		*(struct jump_record *)tag_at(pool, writer->position) =
			(struct jump_record){TAG_JUMP, offset};
		pool->segments[writer->newest].next = id;
		writer->carried += (uint64_t)pool->segments[writer->newest].units * POOL_UNIT;
	}
	writer->newest = id;
	writer->units += pool->segments[id].units;
	writer->position = frames | offset | chain;
	writer->limit = (offset + pool->segments[id].units * POOL_UNIT - RECORD_ALIGN) | chain;
	return true;
}

/* Each tag gives the place of the next, so without this their cache misses would not overlap. */
static void prefetch_records(const struct pool *pool, uint32_t offset, uint32_t end)
{
	const uint8_t *start = &pool->file->blocks[offset];
	uint32_t bytes = RTE_MIN(end - offset, PREFETCHED_BYTES);

	for (uint32_t ahead = 0; ahead < bytes; ahead += PREFETCH_LINE)
		rte_prefetch0(start + ahead);
}

/* Reads until `end`, a jump, an invalid record or `max` frames, and moves `*cursor` there. */
static unsigned int read_segment(const struct pool *pool, uint32_t *cursor, uint32_t end,
				 struct uroce_frame *frames, unsigned int max)
{
	uint8_t *blocks = pool->file->blocks;
	uint32_t offset = *cursor;
	uint32_t block_end = RTE_ALIGN_FLOOR(offset, BLOCK_BYTES) + BLOCK_BYTES - RECORD_ALIGN;
	unsigned int count = 0;

	if (end < offset || end > block_end)
		end = block_end;
	prefetch_records(pool, offset, end);
	while (offset != end && count < max) {
		record_tag *record = (record_tag *)&blocks[offset];
		/* Load the tag only once, since a faulty writer could change it after the check. */
		record_tag tag = __atomic_load_n(record, __ATOMIC_RELAXED);
		uint32_t length = tag & ~(TAG_COUNTED | TAG_FOR_PORT);
		uint32_t next = offset + record_size(length);

		if (unlikely(length == 0 || length > MAX_RECORD_LENGTH || next > end))
			break;
		offset = next;
		frames[count++] = (struct uroce_frame){
			.data = (uint8_t *)(record + 1),
			.length = length,
			.mark = tag & TAG_COUNTED ? UROCE_FRAME_COUNTED : 0,
		};
	}
	*cursor = offset;
	return count;
}

/* The offset of the reader's next record. */
static inline uint32_t reader_offset(const struct stream_reader *reader)
{
	if (unlikely((reader->position ^ reader->head) & POSITION_CHAIN))
		return atomic_load(&reader->shared_head->restart) & POSITION_OFFSET;
	return reader->position & POSITION_OFFSET;
}

unsigned int stream_read(struct stream_reader *reader, struct pool *pool,
			 struct uroce_frame *frames, unsigned int max)
{
	uint32_t end = reader->head & POSITION_OFFSET;
	uint32_t offset = reader_offset(reader);
	unsigned int count = 0;

	while (likely(offset < pool->accessible || pool_contains(pool, offset))) {
		const struct jump_record *jump;

		count += read_segment(pool, &offset, end, frames + count, max - count);
		if (offset == end)
			break;
		reader->passed++;
		if (reader->passed > MAX_RECORDS)
			break;
		jump = (const struct jump_record *)tag_at(pool, offset);
		if (__atomic_load_n(&jump->tag, __ATOMIC_RELAXED) == TAG_JUMP) {
			offset = __atomic_load_n(&jump->offset, __ATOMIC_RELAXED) & POSITION_OFFSET;
		} else if (count == max) {
			reader->passed += count - 1;
			reader->position = RTE_ALIGN_FLOOR(reader->position, POSITION_FRAME) |
					   offset | (reader->head & POSITION_CHAIN);
			return count;
		} else {
			break;
		}
	}
	reader->position = reader->head;
	reader->passed = 0;
	return count;
}

bool stream_claim_slow(struct stream_reader *reader, bool writer_has_exited)
{
	uint64_t tail = atomic_load(reader->tail);

	if ((tail & TAIL_RECALLING) && !writer_has_exited)
		return false;
	if (!atomic_compare_exchange_strong(reader->tail, &tail, reader->position | TAIL_READING))
		return false;
	/* A jump over withdrawn frames may lead past the head that was loaded before the recall. */
	reader->head = atomic_load(&reader->shared_head->position);
	return true;
}

struct stream_reader stream_review(const struct stream_writer *writer, uint64_t position)
{
	return (struct stream_reader){
		.position = position,
		.head = writer->published,
		.shared_head = writer->head,
	};
}

/* One store turns the record at `from` into a jump, so the writer may die at any instruction. */
static void write_jump(struct pool *pool, uint32_t from, uint32_t to)
{
	struct jump_record jump = {TAG_JUMP, to};
	uint64_t word;

	_Static_assert(sizeof(jump) == sizeof(word), "a jump is one word");
	memcpy(&word, &jump, sizeof(word));
	__atomic_store_n((uint64_t *)tag_at(pool, from), word, __ATOMIC_RELEASE);
}

/* Replaces each run of withdrawn frames, and the jumps before it, by one jump. */
static enum recall_result withdraw_frames(struct stream_writer *writer, struct pool *pool,
					  uint64_t tail, uroce_recall_visitor *visit, void *context)
{
	struct stream_reader reader = stream_review(writer, tail);
	uint32_t run_start = reader_offset(&reader);

	while (reader.position != reader.head) {
		struct uroce_frame frames[RECALL_BURST];
		unsigned int count = stream_read(&reader, pool, frames, RTE_DIM(frames));

		for (unsigned int i = 0; i < count; i++) {
			uint32_t next = frames[i].data - sizeof(record_tag) - pool->file->blocks +
					record_size(frames[i].length);

			switch (visit(context, &frames[i])) {
			case UROCE_RECALL_KEEP:
				run_start = next;
				break;
			case UROCE_RECALL_WITHDRAW:
				write_jump(pool, run_start, next);
				writer->position -= POSITION_FRAME;
				stream_publish(writer);
				break;
			case UROCE_RECALL_END:
				return RECALL_SAW_SOME;
			}
		}
	}
	return RECALL_SAW_ALL;
}

enum recall_result stream_recall(struct stream_writer *writer, struct pool *pool,
				 uroce_recall_visitor *visit, void *context)
{
	uint64_t seen = atomic_load(writer->tail);
	uint64_t tail = seen & ~TAIL_FLAGS;
	uint64_t claimed = tail | TAIL_RECALLING;
	enum recall_result result;

	/* Without segments, any unread frames are those of the slot's previous process. */
	if ((seen & TAIL_READING) || writer->units == 0 ||
	    !atomic_compare_exchange_strong(writer->tail, &seen, claimed))
		return RECALL_REFUSED;
	result = withdraw_frames(writer, pool, tail, visit, context);
	/* The reader may have died meanwhile, and another process have moved its tail. */
	atomic_compare_exchange_strong(writer->tail, &claimed, tail | TAIL_RECALLED);
	return result;
}
