/* SPDX-License-Identifier: BSD-3-Clause */
/* The impairments, on a fake link and a fake clock. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "fake_link.h"
#include "uroce_impair.h"
#include "wire/roce.h"

#define LOSS UROCE_IMPAIR_LOSS
#define DUP UROCE_IMPAIR_DUP
#define REORDER UROCE_IMPAIR_REORDER
#define CORRUPT UROCE_IMPAIR_CORRUPT
#define ECN UROCE_IMPAIR_ECN
#define ALL_KINDS .percent = {5, 5, 5, 5, 5}
#define SET(...)                                                                                   \
	assert_int_equal(uroce_impair_set(impair, &(struct uroce_impair_settings){__VA_ARGS__}), 0)

static struct uroce_impair *impair;
static struct uroce_link *outermost;
static struct fake_queue *const wire = &fake.queues[0];
static uint64_t now;

static uint64_t read_now(void *context)
{
	return now;
}

static int setup(void **state)
{
	fake_init();
	now = SECONDS;
	assert_int_equal(uroce_impair_open(&fake.base, &fake.heap.allocator,
					   &(struct uroce_clock){.now = read_now}, &impair),
			 0);
	outermost = uroce_impair_link(impair);
	return 0;
}

static int teardown(void **state)
{
	fake_close(outermost);
	return 0;
}

static uint64_t counted(enum counter counter)
{
	return stats_get(&wire->slab[counter]);
}

static struct uroce_flush_result step_after(uint64_t ns, unsigned int engine)
{
	struct uroce_link_queue *queue = begin_step(outermost, engine);

	now += ns;
	return queue->ops->flush(queue);
}

static void assert_sent_in_order(unsigned int count)
{
	assert_int_equal(wire->sent, count);
	for (unsigned int i = 0; i < count; i++)
		assert_int_equal(frame_id(wire->frames[i]), i);
}

static void idle_impairment_is_bypassed(void **state)
{
	begin_step(outermost, 0);
	assert_ptr_equal(begin_step(outermost, 0), &wire->base);
	SET(.delay_us = 10);
	assert_ptr_equal(begin_step(outermost, 0), outermost->queues[0]);
	send_frames(outermost, 0, 0, 3, 3);
	SET(.seed = 1);
	begin_step(outermost, 0);
	assert_ptr_equal(begin_step(outermost, 0), outermost->queues[0]);
	send_frames(outermost, 0, 3, 2, 2);
	assert_sent_in_order(5);
	begin_step(outermost, 0);
	assert_ptr_equal(begin_step(outermost, 0), &wire->base);
}

/* A digest of every byte that 3000 frames put on the wire. */
static uint64_t run_with(uint64_t seed, unsigned int engine, unsigned int burst)
{
	struct fake_queue *queue = &fake.queues[engine];
	uint64_t digest = 0;

	queue->sent = 0;
	SET(ALL_KINDS, .seed = seed);
	send_frames(outermost, engine, 0, 3000, burst);
	step_after(MS, engine);
	for (size_t i = 0; i < (size_t)queue->sent * FRAME_LENGTH; i++)
		digest = digest * 1000003 + ((uint8_t *)queue->frames)[i];
	return digest;
}

static void the_seed_and_the_queue_decide_whatever_the_bursts(void **state)
{
	uint64_t first = run_with(7, 0, 32);

	assert_int_equal(run_with(7, 0, 1), first);
	assert_int_equal(run_with(7, 0, 101), first);
	assert_int_not_equal(run_with(8, 0, 32), first);
	assert_int_not_equal(run_with(7, 1, 32), first);
}

static void failed_cancelled_and_foreign_frames_take_no_number(void **state)
{
	static uint8_t expected[FAKE_FRAMES][FRAME_LENGTH];
	unsigned int count;

	run_with(7, 0, 1);
	count = wire->sent;
	memcpy(expected, wire->frames, sizeof(expected));
	wire->sent = 0;
	SET(ALL_KINDS, .seed = 7, .qpn = QP_A.source_qpn);
	for (uint32_t id = 0; id < 3000; id++) {
		struct uroce_link_queue *queue = begin_step(outermost, 0);

		wire->room = 0;
		if (put_frame(queue, QP_A, id) != NULL)
			queue->ops->cancel(queue);
		wire->room = FAKE_FRAMES;
		put_frame(queue, QP_A, id);
		queue->ops->cancel(queue);
		put_frame(queue, QP_B, id);
		queue->ops->cancel(queue);
		put_frame(queue, QP_A, id);
		queue->ops->flush(queue);
	}
	step_after(MS, 0);
	assert_int_equal(wire->sent, count);
	assert_memory_equal(wire->frames, expected, (size_t)count * FRAME_LENGTH);
}

static void percentages_are_as_set_and_the_counts_add_up(void **state)
{
	SET(.percent = {[LOSS] = 0.1, [DUP] = 1, [REORDER] = 2, [CORRUPT] = 0.5, [ECN] = 10});
	send_frames(outermost, 0, 0, 400000, 32);
	step_after(MS, 0);
	/* Each range is five standard deviations wide on either side. */
	assert_in_range(counted(CNT_IMPAIR_LOST), 300, 500);
	assert_in_range(counted(CNT_IMPAIR_DUPLICATED), 3680, 4310);
	assert_in_range(counted(CNT_IMPAIR_REORDERED), 7550, 8440);
	assert_in_range(counted(CNT_IMPAIR_CORRUPTED), 1770, 2220);
	assert_in_range(counted(CNT_IMPAIR_MARKED), 38810, 40710);
	assert_int_equal(counted(CNT_IMPAIR_DELAYED), 0);
	assert_int_equal(wire->sent,
			 400000 - counted(CNT_IMPAIR_LOST) + counted(CNT_IMPAIR_DUPLICATED));
}

static void untouched_frames_are_built_in_the_inner_buffer(void **state)
{
	struct uroce_link_queue *queue;

	SET(.percent[LOSS] = 100, .qpn = QP_B.source_qpn);
	queue = begin_step(outermost, 0);
	assert_ptr_equal(put_frame(queue, QP_A, 0), wire->frames[0]);
	put_frame(queue, QP_B, 7);
	SET(.percent[LOSS] = 100);
	assert_ptr_equal(put_frame(queue, NOT_ROCE, 1), wire->frames[1]);
	SET(.percent[LOSS] = 1e-9);
	assert_ptr_equal(put_frame(queue, QP_B, 2), wire->frames[2]);
	queue->ops->flush(queue);
	assert_sent_in_order(3);
	assert_int_equal(counted(CNT_IMPAIR_LOST), 1);
}

/* The transport completes a frame only just before the flush. */
static unsigned int send_one(unsigned int kind, uint8_t original[FRAME_LENGTH])
{
	struct uroce_link_queue *queue = begin_step(outermost, 0);

	wire->sent = 0;
	frame_write(queue->ops->reserve(queue, QP_A, FRAME_LENGTH), 1, kind);
	queue->ops->flush(queue);
	return frame_write(original, 1, kind);
}

static void corruption_flips_one_bit_behind_the_bth_of_one_copy(void **state)
{
	uint8_t original[FRAME_LENGTH];

	SET(.percent = {[DUP] = 100, [CORRUPT] = 100, [ECN] = 100});
	for (unsigned int run = 0; run < 2000; run++) {
		unsigned int ip = send_one(run % 4, original);
		unsigned int headers = ip + (run & FRAME_IPV6 ? 60 : 40);
		unsigned int flipped = 0;

		assert_int_equal(wire->sent, 2);
		assert_memory_equal(wire->frames[0], original, headers);
		for (unsigned int i = 0; i < FRAME_LENGTH; i++)
			flipped += __builtin_popcount(wire->frames[0][i] ^ original[i]);
		assert_int_equal(flipped, 1);
		assert_memory_equal(wire->frames[1], original, FRAME_LENGTH);
	}
	assert_int_equal(counted(CNT_IMPAIR_CORRUPTED), 2000);
	assert_int_equal(counted(CNT_IMPAIR_MARKED), 0);
}

static void a_mark_needs_a_capable_packet_and_updates_the_checksum(void **state)
{
	uint8_t original[FRAME_LENGTH];

	SET(.percent[ECN] = 100);
	for (unsigned int kind = 0; kind < 8; kind++) {
		const uint8_t *ip = wire->frames[0] + send_one(kind, original);

		assert_int_equal(ip_traffic_class(ip),
				 26 << 2 | (kind & FRAME_NOT_ECN_CAPABLE ? 0 : 3));
		if (!(kind & FRAME_IPV6))
			assert_int_equal(rte_raw_cksum(ip, IPV4_LENGTH), 0xffff);
	}
	assert_int_equal(counted(CNT_IMPAIR_MARKED), 4);
}

static void exactly_the_reordered_frames_are_passed(void **state)
{
	uint64_t passed = 0;
	uint32_t latest = 0;

	SET(.percent[REORDER] = 20, .seed = 3);
	send_frames(outermost, 0, 0, 5000, 7);
	SET(0);
	send_frames(outermost, 0, 5000, 1, 1);
	assert_int_equal(wire->sent, 5001);
	for (unsigned int i = 0; i < wire->sent; i++) {
		if (frame_id(wire->frames[i]) < latest)
			passed++;
		latest = RTE_MAX(latest, frame_id(wire->frames[i]));
	}
	assert_in_range(passed, 850, 1150);
	assert_int_equal(counted(CNT_IMPAIR_REORDERED), passed);
}

static void a_reordered_frame_leaves_alone_after_its_wait(void **state)
{
	struct uroce_link_queue *queue;

	SET(.percent[REORDER] = 100, .qpn = QP_A.source_qpn);
	send_frames(outermost, 0, 1, 1, 1);
	queue = begin_step(outermost, 0);
	put_frame(queue, QP_B, 0);
	assert_int_equal(step_after(199 * US, 0).wait_ns, US);
	assert_sent_in_order(1);
	assert_int_equal(step_after(US, 0).wait_ns, 0);
	assert_sent_in_order(2);
}

static void delay_is_exact_and_holds_up_no_other_qp(void **state)
{
	SET(.delay_us = 500, .qpn = QP_A.source_qpn);
	send_frames(outermost, 0, 1, 2, 2);
	now += 100 * US;
	send_frames(outermost, 0, 3, 1, 1);
	put_frame(begin_step(outermost, 0), QP_B, 0);
	assert_int_equal(step_after(400 * US - 1, 0).wait_ns, 1);
	assert_sent_in_order(1);
	assert_int_equal(step_after(1, 0).wait_ns, 100 * US);
	assert_sent_in_order(3);
	assert_int_equal(step_after(100 * US, 0).wait_ns, 0);
	assert_sent_in_order(4);
	assert_int_equal(counted(CNT_IMPAIR_DELAYED), 3);
}

static void a_full_delay_queue_and_a_full_link_are_back_pressure(void **state)
{
	SET(.delay_us = 500);
	send_frames(outermost, 0, 0, UROCE_IMPAIR_MAX_DELAYED, 32);
	assert_null(put_frame(begin_step(outermost, 0), QP_A, 0));
	wire->room = 1000;
	for (unsigned int sent = 1000; sent < UROCE_IMPAIR_MAX_DELAYED; sent += 1000) {
		assert_int_not_equal(step_after(MS, 0).backlog, 0);
		assert_sent_in_order(sent);
	}
	assert_int_equal(step_after(0, 0).backlog, 0);
	assert_sent_in_order(UROCE_IMPAIR_MAX_DELAYED);
	assert_int_equal(counted(CNT_IMPAIR_DELAYED), UROCE_IMPAIR_MAX_DELAYED);
}

static void refused_settings_change_nothing(void **state)
{
	const struct uroce_impair_settings bad[] = {
		{.percent[LOSS] = -1},	{.percent[ECN] = 100.5}, {.percent[DUP] = NAN},
		{.delay_us = 10000001}, {.qpn = 1 << 24},
	};
	struct uroce_impair_settings settings = {.delay_us = 1};

	FOR_EACH (wrong, bad)
		assert_int_equal(uroce_impair_set(impair, wrong), -EINVAL);
	fake.heap.fail_at = fake.heap.allocations + 2;
	assert_int_equal(uroce_impair_set(impair, &settings), -ENOMEM);
	uroce_impair_get(impair, &settings);
	assert_false(uroce_impair_is_on(&settings));
}

static void a_failed_open_leaves_the_inner_link_alone(void **state)
{
	long blocks = fake.heap.blocks;
	struct uroce_impair *second;

	for (long failing = 1; failing <= blocks; failing++) {
		fake.heap.fail_at = fake.heap.allocations + failing;
		assert_int_equal(uroce_impair_open(&fake.base, &fake.heap.allocator, NULL, &second),
				 -ENOMEM);
		assert_int_equal(fake.heap.blocks, blocks);
		assert_false(fake.closed);
	}
}

static void assert_sent_ids(const uint32_t *ids, unsigned int count)
{
	assert_int_equal(wire->sent, count);
	for (unsigned int i = 0; i < count; i++)
		assert_int_equal(frame_id(wire->frames[i]), ids[i]);
	wire->sent = 0;
}

#define ASSERT_SENT(...)                                                                           \
	assert_sent_ids((uint32_t[]){__VA_ARGS__}, COUNT_OF(((uint32_t[]){__VA_ARGS__})))

static void each_impairment_can_take_the_nth_frame_alone(void **state)
{
	SET(.percent[LOSS] = 100, .nth = 2);
	send_frames(outermost, 0, 1, 4, 3);
	ASSERT_SENT(1, 3, 4);
	SET(.percent[DUP] = 100, .nth = 2);
	send_frames(outermost, 0, 1, 4, 3);
	ASSERT_SENT(1, 2, 2, 3, 4);
	SET(.percent[REORDER] = 100, .nth = 2);
	send_frames(outermost, 0, 1, 4, 3);
	ASSERT_SENT(1, 3, 2, 4);
	SET(.delay_us = 10, .nth = 2);
	send_frames(outermost, 0, 1, 4, 3);
	ASSERT_SENT(1, 3, 4);
	step_after(10 * US, 0);
	ASSERT_SENT(2);
}

static void operation_is_chosen_in_every_transport(void **state)
{
	/* A WRITE Only of RC, UC and XRC; XRC's SEND Only; and 0x0a in the manufacturers' range. */
	static const uint8_t opcodes[] = {0x0a, 0x2a, 0xaa, 0xa4, 0xca};
	struct uroce_link_queue *queue;

	SET(.percent[LOSS] = 100, .op = UROCE_IMPAIR_OPCODE(0x0a));
	queue = begin_step(outermost, 0);
	FOR_EACH (opcode, opcodes)
		put_frame(queue, QP_A, *opcode)[14 + 20 + 8] = *opcode;
	queue->ops->flush(queue);
	ASSERT_SENT(0xa4, 0xca);
}

static void cancelled_frame_does_not_count_for_nth(void **state)
{
	struct uroce_link_queue *queue;

	SET(.percent[LOSS] = 100, .nth = 1);
	queue = begin_step(outermost, 0);
	put_frame(queue, QP_A, 0);
	queue->ops->cancel(queue);
	send_frames(outermost, 0, 1, 2, 2);
	ASSERT_SENT(2);
}

static const struct uroce_link_queue_ops *fake_ops;

static uint8_t *reserve_but_for_slot_1(struct uroce_link_queue *queue, struct uroce_qpn_pair qpns,
				       uint32_t length)
{
	return qpns.dest_qpn >> UROCE_PROC_SLOT_SHIFT != 1 ? fake_ops->reserve(queue, qpns, length)
							   : NULL;
}

static void process_that_takes_no_frames_holds_up_only_its_own(void **state)
{
	struct uroce_link_queue_ops ops = *wire->base.ops;
	struct uroce_link_queue *queue;

	teardown(state);
	fake_init();
	fake.base.procs = &(struct uroce_link_procs){0};
	assert_int_equal(uroce_impair_open(&fake.base, &fake.heap.allocator, NULL, &impair), 0);
	outermost = uroce_impair_link(impair);
	fake_ops = wire->base.ops;
	ops.reserve = reserve_but_for_slot_1;
	wire->base.ops = &ops;

	SET(.percent[LOSS] = 100, .nth = 100);
	queue = begin_step(outermost, 0);
	for (uint32_t id = 1; id <= 4; id++)
		put_frame(queue,
			  (struct uroce_qpn_pair){.dest_qpn = id % 2 << UROCE_PROC_SLOT_SHIFT | 9},
			  id);
	assert_int_not_equal(queue->ops->flush(queue).backlog, 0);
	ASSERT_SENT(2, 4);
	wire->base.ops = fake_ops;
	assert_int_equal(queue->ops->flush(queue).backlog, 0);
	ASSERT_SENT(1, 3);
}

TOPIC("impair", fixture_test(each_impairment_can_take_the_nth_frame_alone),
      fixture_test(operation_is_chosen_in_every_transport),
      fixture_test(cancelled_frame_does_not_count_for_nth),
      fixture_test(process_that_takes_no_frames_holds_up_only_its_own),
      fixture_test(idle_impairment_is_bypassed),
      fixture_test(the_seed_and_the_queue_decide_whatever_the_bursts),
      fixture_test(failed_cancelled_and_foreign_frames_take_no_number),
      fixture_test(percentages_are_as_set_and_the_counts_add_up),
      fixture_test(untouched_frames_are_built_in_the_inner_buffer),
      fixture_test(corruption_flips_one_bit_behind_the_bth_of_one_copy),
      fixture_test(a_mark_needs_a_capable_packet_and_updates_the_checksum),
      fixture_test(exactly_the_reordered_frames_are_passed),
      fixture_test(a_reordered_frame_leaves_alone_after_its_wait),
      fixture_test(delay_is_exact_and_holds_up_no_other_qp),
      fixture_test(a_full_delay_queue_and_a_full_link_are_back_pressure),
      fixture_test(refused_settings_change_nothing),
      fixture_test(a_failed_open_leaves_the_inner_link_alone))
