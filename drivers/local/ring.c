/* SPDX-License-Identifier: BSD-3-Clause */
#include "ring.h"

#include <rte_prefetch.h>

/* After each so many bytes, a writer considers going back to the start. */
#define STRETCH (UINT32_C(128) << 10)
#define USES_OF_A_PAGE 16
#define PREFETCHED 6144

static uint64_t next_lap(uint64_t position)
{
	return RTE_ALIGN_FLOOR(position, (uint64_t)RING_BYTES) + RING_BYTES;
}

/*
 * If its reader keeps up, a writer need touch few of the ring's pages. But long frames go half as
 * fast again into lines that have left the reader's cache, so those earn more as they keep coming.
 */
static bool wraps_early(const struct ring_writer *writer, uint32_t offset, uint32_t size)
{
	return offset + size > STRETCH && writer->position - writer->tail <= offset / 4 &&
	       (size <= SHORT_RECORD || offset > writer->carried / USES_OF_A_PAGE);
}

bool ring_make_room(struct ring_writer *writer, uint32_t size)
{
	uint64_t tail = atomic_load_explicit(&writer->ring->tail, memory_order_acquire);
	uint64_t start = writer->position;
	uint32_t offset = start % RING_BYTES;

	writer->tail = tail;
	if (offset + size > RING_BYTES || wraps_early(writer, offset, size))
		start = next_lap(start);
	if (start + size - tail > RING_BYTES)
		return false;
	if (start != writer->position) {
		*tag_at(writer->ring, writer->position) = TAG_WRAP;
		writer->carried += offset;
	}
	writer->position = start;
	writer->limit = RTE_MIN(tail + RING_BYTES, RTE_ALIGN_CEIL(start + size, (uint64_t)STRETCH));
	return true;
}

unsigned int ring_read(struct ring_reader *reader, struct uroce_frame *frames, unsigned int max)
{
	uint64_t position = reader->position;
	unsigned int count = 0;

	/* Each tag leads to the next, so their cache misses would come one after another. */
	for (uint64_t ahead = 0; ahead < RTE_MIN(reader->head - position, (uint64_t)PREFETCHED);
	     ahead += RTE_CACHE_LINE_SIZE)
		rte_prefetch0(tag_at(reader->ring, position + ahead));
	while (position != reader->head && count < max) {
		ring_tag *place = tag_at(reader->ring, position);
		ring_tag tag = __atomic_load_n(place, __ATOMIC_RELAXED);
		uint32_t length = tag & ~TAG_COUNTED;
		uint64_t next = unlikely(tag == TAG_WRAP) ? next_lap(position)
							  : position + record_size(length);

		if (unlikely(length > LONGEST_FRAME || next > next_lap(position) ||
			     next > reader->head || reader->head - position > RING_BYTES)) {
			reader->broken = true;
			break;
		}
		position = next;
		if (likely(tag != TAG_WRAP))
			frames[count++] = (struct uroce_frame){
				.data = (uint8_t *)(place + 1),
				.length = length,
				.mark = tag & TAG_COUNTED ? UROCE_FRAME_COUNTED : 0,
			};
	}
	reader->position = position;
	return count;
}

uint64_t ring_count_unread(const struct ring_writer *writer)
{
	struct ring_reader reader = {
		.ring = writer->ring,
		.position = RTE_ALIGN_FLOOR(atomic_load(&writer->ring->tail),
					    (uint64_t)RTE_CACHE_LINE_SIZE),
		.head = writer->position,
	};
	struct uroce_frame frame;
	uint64_t count = 0;

	while (ring_read(&reader, &frame, 1) != 0)
		count += frame.mark != UROCE_FRAME_COUNTED;
	return count;
}
