/* SPDX-License-Identifier: BSD-3-Clause */
/* What a program sees of its memory while a peer writes or reads it. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "base/barrier.h"
#include "fixture.h"

#define LINE 64
#define WORDS (LINE / sizeof(uint64_t))

struct race {
	volatile uint64_t *lines;
	size_t count;
	atomic_bool is_over;
	_Atomic uint64_t round;
	atomic_uint errors;
};

/*
 * Waits for each slot's last word, checks that its first has arrived too, and clears both. Where
 * only a write's last word is sure to come last, this waits for that word.
 */
static void *consume_slots(void *argument)
{
	struct race *race = argument;
	volatile uint64_t *end = race->lines + race->count * WORDS;

	for (uint64_t round = 1; !race->is_over; race->round = round++)
		for (volatile uint64_t *slot = race->lines; slot < end; slot += WORDS) {
			volatile uint64_t *awaited = STORES_KEEP_ORDER ? &slot[WORDS - 1] : end - 1;

			for (unsigned int spins = 1; *awaited != round; spins++) {
				if (race->is_over)
					return NULL;
				if (spins % 100000 == 0)
					sched_yield();
			}
			atomic_thread_fence(memory_order_acquire);
			race->errors += slot[0] != round;
			slot[0] = slot[WORDS - 1] = 0;
		}
	return NULL;
}

static void write_stores_each_byte_once_and_in_order(void **state)
{
	static const size_t offsets[] = {0, 8, 40};
	struct pair *pair = *state;

	FOR_EACH (offset, offsets) {
		struct race race = {.lines = (uint64_t *)(pair->b.buffer + *offset), .count = 100};
		uint64_t *source = (uint64_t *)(pair->a.buffer + *offset);
		pthread_t consumer;

		memset(pair->b.buffer, 0, BUFFER);
		assert_ok(pthread_create(&consumer, NULL, consume_slots, &race));
		for (uint64_t round = 1; round <= short_or_full(300, 100000); round++) {
			for (size_t i = 0; i < race.count * WORDS; i++)
				source[i] = round;
			post(&pair->a, IBV_WR_RDMA_WRITE, *offset, race.count * LINE);
			assert_succeeds(pair->a.send_cq);
			while (race.round != round)
				sched_yield();
			for (size_t i = 0; i < race.count * WORDS; i += WORDS)
				race.errors += race.lines[i] != 0 || race.lines[i + WORDS - 1] != 0;
		}
		race.is_over = true;
		assert_ok(pthread_join(consumer, NULL));
		assert_int_equal(race.errors, 0);
	}
}

/* A line's first word is odd while the rest is being changed, and then the same as the rest. */
static void *update_lines(void *argument)
{
	struct race *race = argument;

	for (uint64_t version = 2; !race->is_over; version += 2)
		for (size_t i = 0; i < race->count; i++) {
			volatile uint64_t *line = race->lines + i * PAGE / sizeof(uint64_t);

			line[0] = version - 1;
			for (size_t word = 1; word < WORDS; word++)
				line[word] = version;
			line[0] = version;
		}
	return NULL;
}

/* A read that begins within a line has lines that lie in two packets, and two bursts. */
static void read_takes_each_line_whole(void **state)
{
	static const size_t offsets[] = {0, 8, 32};
	struct pair *pair = *state;
	struct race race = {.lines = (uint64_t *)(pair->b.buffer + PAGE), .count = 40};
	pthread_t updater;

	if (!HAS_LINE_LOADS)
		skip_because("this processor has no loads of 64 bytes");
	memset(pair->b.buffer, 0, BUFFER);
	assert_ok(pthread_create(&updater, NULL, update_lines, &race));
	for (unsigned int round = 0; round < short_or_full(3000, 300000); round++) {
		post(&pair->a, IBV_WR_RDMA_READ, offsets[round % COUNT_OF(offsets)],
		     (race.count + 1) * PAGE);
		assert_succeeds(pair->a.send_cq);
		for (size_t i = 1; i <= race.count; i++) {
			const uint64_t *line = (uint64_t *)(pair->a.buffer + i * PAGE);

			race.errors += line[0] % 2 == 0 &&
				       (line[1] != line[0] || line[WORDS - 1] != line[0]);
		}
	}
	race.is_over = true;
	assert_ok(pthread_join(updater, NULL));
	assert_int_equal(race.errors, 0);
}

static void unaligned_read_is_exact_at_every_end(void **state)
{
	static const size_t offsets[] = {1, 31, 63};
	struct pair *pair = *state;

	for (size_t i = 0; i < BUFFER; i++)
		pair->b.buffer[i] = (uint8_t)(i % 251 + 1);
	FOR_EACH (offset, offsets)
		for (size_t length = 2 * PAGE - LINE; length <= 2 * PAGE + LINE; length++) {
			memset(pair->a.buffer, 0, 3 * PAGE);
			post(&pair->a, IBV_WR_RDMA_READ, *offset, length);
			assert_succeeds(pair->a.send_cq);
			assert_memory_equal(pair->a.buffer + *offset, pair->b.buffer + *offset,
					    length);
			assert_int_equal(pair->a.buffer[*offset + length], 0);
		}
}

static _Thread_local struct pair *sends_at_yield;

/* Overrides the C library's sched_yield, so that a message arrives while a poll yields. */
__attribute__((visibility("default"))) int sched_yield(void)
{
	struct pair *pair = sends_at_yield;

	if (pair == NULL)
		return (int)syscall(SYS_sched_yield);
	sends_at_yield = NULL;
	post(&pair->a, IBV_WR_SEND, 0, 8);
	assert_succeeds(pair->a.send_cq);
	return 0;
}

static void *spin(void *is_over)
{
	while (!*(atomic_bool *)is_over)
		;
	return NULL;
}

/* A poll yields only if another thread needs its CPU, and there has been traffic lately. */
static void poll_that_yields_reports_what_came_meanwhile(void **state)
{
	struct pair *pair = *state;
	struct ibv_sge sge = {(uintptr_t)pair->b.buffer, 8, pair->b.mr->lkey};
	struct ibv_recv_wr receive = {.sg_list = &sge, .num_sge = 1}, *bad;
	uint64_t deadline = now() + TIMEOUT_NS;
	atomic_bool is_over = false;
	cpu_set_t all, one;
	pthread_t spinner;
	int count = 0;

	assert_ok(sched_getaffinity(0, sizeof(all), &all));
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	assert_ok(sched_setaffinity(0, sizeof(one), &one));
	assert_ok(pthread_create(&spinner, NULL, spin, &is_over));
	assert_ok(ibv_post_recv(pair->b.qp, &receive, &bad));
	while (count == 0 && now() < deadline) {
		post(&pair->a, IBV_WR_RDMA_WRITE, 0, 8);
		assert_succeeds(pair->a.send_cq);
		sends_at_yield = pair;
		for (unsigned int i = 0; i < 2000 && sends_at_yield != NULL; i++)
			count = ibv_poll_cq(pair->b.recv_cq, 1, &(struct ibv_wc){0});
		if (sends_at_yield == NULL)
			break;
		sends_at_yield = NULL;
	}
	is_over = true;
	assert_ok(pthread_join(spinner, NULL));
	assert_ok(sched_setaffinity(0, sizeof(all), &all));
	assert_int_equal(count, 1);
}

static void data_is_said_to_be_in_order_only_on_x86(void **state)
{
#ifdef __x86_64__
	const bool in_order = true;
#else
	const bool in_order = false;
#endif
	struct ibv_qp *qp = ((struct pair *)*state)->a.qp;

	assert_int_equal(ibv_query_qp_data_in_order(qp, IBV_WR_RDMA_WRITE, 0), in_order);
	/* With flag 1, a vector: the whole message, and each aligned 128 bytes. */
	assert_int_equal(ibv_query_qp_data_in_order(qp, IBV_WR_RDMA_READ, 1), in_order ? 3 : 0);
	assert_int_equal(ibv_query_qp_data_in_order(qp, IBV_WR_SEND, 1 << 20), 0);
}

TOPIC("ordering", pair_test(write_stores_each_byte_once_and_in_order),
      pair_test(read_takes_each_line_whole), pair_test(unaligned_read_is_exact_at_every_end),
      pair_test(poll_that_yields_reports_what_came_meanwhile),
      pair_test(data_is_said_to_be_in_order_only_on_x86))
