/* SPDX-License-Identifier: BSD-3-Clause */
/* The rings within a process: DPDK's, as a pair uses it, and the capture's. */

/* DPDK's builds for arm64 set this. Without it, the ring has x86's barriers. */
#undef RTE_USE_C11_MEM_MODEL
#define RTE_USE_C11_MEM_MODEL 1
#include <rte_ring.h>

#include "checker.h"
#include "uroce_capture.h"

/* Room for two records with data, so that the third wraps and reuses the first one's place. */
#undef UROCE_CAPTURE_RING
#define UROCE_CAPTURE_RING 80
#include "record_ring.h"

#define RING_SIZE 2

static union {
	struct rte_ring ring;
	uint8_t with_entries[sizeof(struct rte_ring) + sizeof(void *[RING_SIZE])];
} lane;
static uint32_t frames[RING_SIZE + 1];
static unsigned int sent, received;

static void create_ring(void)
{
	lane.ring.size = RING_SIZE;
	lane.ring.mask = RING_SIZE - 1;
	lane.ring.capacity = RING_SIZE;
}

/* As the pair's poll_lanes, and then net_ring's receive function. */
static void poll_lane(void)
{
	void *entries[RING_SIZE];
	unsigned int count;

	if (rte_ring_empty(&lane.ring))
		return;
	count = rte_ring_sc_dequeue_burst(&lane.ring, entries, RING_SIZE, NULL);
	for (unsigned int i = 0; i < count; i++) {
		uint32_t *frame = entries[i];

		expect(*frame == frame - frames + 1);
		*frame = 0;
		received++;
	}
}

static void poll_lane_twice(void)
{
	poll_lane();
	poll_lane();
}

static void send_frames(void)
{
	for (unsigned int i = 0; i < RTE_DIM(frames); i++) {
		frames[i] = i + 1;
		sent += rte_ring_sp_enqueue(&lane.ring, &frames[i]) == 0;
	}
}

static void expect_each_frame_once(void)
{
	poll_lane();
	expect(received == sent);
}

SCENARIO(pair_ring, create_ring, {send_frames, poll_lane_twice}, expect_each_frame_once);

static _Alignas(struct record) uint8_t record_memory[UROCE_CAPTURE_RING];
static struct record_ring records = {.memory = record_memory};
static uint32_t pushed, popped;

static void push_records(void)
{
	for (unsigned int i = 0; i < 4; i++) {
		const struct record record = {.kept = sizeof(pushed), .length = pushed};

		pushed += record_push(&records, record, (const uint8_t *)&pushed);
	}
}

static void pop_two_records(void)
{
	for (unsigned int i = 0; i < 2; i++) {
		const struct record *record = record_peek(&records);

		if (record == NULL)
			continue;
		expect(record->length == popped && *(const uint32_t *)record->data == popped);
		popped++;
		record_skip(&records, record_size(record->kept));
	}
}

static void expect_each_record_once(void)
{
	pop_two_records();
	expect(popped == pushed);
}

SCENARIO(capture_ring, NULL, {push_records, pop_two_records}, expect_each_record_once);
