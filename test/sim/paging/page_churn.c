/* SPDX-License-Identifier: BSD-3-Clause */
/* Traffic while another thread unmaps, remaps and discards its pages at random. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "paged.h"

#define MESSAGES 300
#define CHANGES 2000
#define LONGEST (8 * PAGE)

static struct churn {
	struct area areas[2];
	struct region *regions[2];
	bool makes_holes;
	pthread_t thread;
	bool runs;
	atomic_bool stops;
	atomic_uint changes, refused_calls;
	uint64_t seed;
	unsigned int successes, failures;
} churn;

/* Past the sanitizers' wrappers, which would call the race with traffic a fault of the test. */
static void call(long number, const uint8_t *start, long a, long b, long c, long d, long e)
{
	churn.refused_calls += syscall(number, start, a, b, c, d, e) == -1;
}

static void change_pages(uint64_t *seed)
{
	const struct area *area = &churn.areas[random_below(seed, 2)];
	long offset = random_below(seed, AREA_PAGES - 7) * PAGE;
	long length = (1 + random_below(seed, 8)) * PAGE;
	uint8_t *start = area->start + offset;

	switch (random_below(seed, churn.makes_holes ? 4 : 2)) {
	case 0:
		call(SYS_madvise, start, length, MADV_DONTNEED, 0, 0, 0);
		return;
	case 1:
		break;
	case 2:
		call(SYS_munmap, start, length, 0, 0, 0, 0);
		usleep(random_below(seed, 50));
		break;
	default:
		call(SYS_mremap, start, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
		     (long)(area->start + 2 * AREA_BYTES), 0);
	}
	call(SYS_mmap, start, length, READ_WRITE, area->flags, area->file,
	     area->file < 0 ? 0 : offset);
}

static void *change_until_stopped(void *argument)
{
	for (uint64_t seed = 1; !churn.stops; churn.changes++) {
		change_pages(&seed);
		if (random_below(&seed, 4) == 0)
			usleep(20);
	}
	return NULL;
}

static void stop_changes(void)
{
	churn.stops = true;
	if (churn.runs)
		assert_ok(pthread_join(churn.thread, NULL));
	churn.runs = false;
}

static int teardown(void **state)
{
	stop_changes();
	return paged_teardown(state);
}

/* Whether it succeeded. Only a hole may fail it, and then the QPs are made anew. */
static bool transfer(struct sim *sim, enum uroce_wr_opcode opcode, struct uroce_sge local,
		     struct uroce_sge remote)
{
	struct uroce_wc wc;

	paged_post(sim->a->ep, sim->b->ep, opcode, local, remote);
	sim_run(sim);
	assert_int_equal(uroce_cq_poll(sim->a->ep->send_cq, &wc, 1), 1);
	if (wc.status == UROCE_WC_SUCCESS) {
		assert_int_equal(uroce_cq_poll(sim->b->ep->recv_cq, &wc, 1), takes_receive(opcode));
		sim_lane_clear(sim->a_to_b);
		sim_lane_clear(sim->b_to_a);
		churn.successes++;
		return true;
	}

	struct sim_node *node = wc.status == UROCE_WC_LOC_PROT_ERR ? sim->a : sim->b;
	struct uroce_qp_status status = sim_status(node->ep);

	/* A repeated read that meets a hole is ignored, and the fake clock can outrun the hole. */
	bool met_a_hole = strstr(status.detail, "memory that is not mapped") != NULL ||
			  (opcode == UROCE_WR_READ && wc.status == UROCE_WC_RETRY_EXC_ERR);

	if (!churn.makes_holes || !met_a_hole)
		fail_msg("%s: %s", uroce_wc_status_name(wc.status), status.detail);
	churn.failures++;
	sim_reconnect(sim);
	return false;
}

/* Whole words: ThreadSanitizer hangs if a fault interrupts the atomic stores of a shorter tail. */
static uint32_t random_length(void)
{
	return 8 * (1 + random_below(&churn.seed, LONGEST / 8));
}

static uint32_t random_offset(void)
{
	return random_below(&churn.seed, AREA_BYTES - LONGEST);
}

static void assert_each_byte_is_either(const uint8_t *bytes, const uint8_t *one,
				       const uint8_t *other, uint32_t length)
{
	for (uint32_t i = 0; i < length; i++)
		if (bytes[i] != one[i] && bytes[i] != other[i])
			fail_msg("Byte %u is wrong", i);
}

/* A file keeps its bytes whatever happens to its mappings, so each of them is known. */
static void move_between_files(struct sim *sim)
{
	static uint8_t before[AREA_BYTES], after[AREA_BYTES];
	enum uroce_wr_opcode opcode = random_below(&churn.seed, UROCE_WR_READ + 1);
	uint32_t length = random_length(), offsets[] = {random_offset(), random_offset()};
	const uint8_t *message = sim->a->original + random_offset();
	unsigned int to = opcode != UROCE_WR_READ;

	assert_int_equal(pwrite(churn.areas[!to].file, message, length, offsets[!to]), length);
	assert_int_equal(pread(churn.areas[to].file, before, AREA_BYTES, 0), AREA_BYTES);

	bool arrived = transfer(sim, opcode, region_sge(churn.regions[0], offsets[0], length),
				region_sge(churn.regions[1], offsets[1], length));

	assert_int_equal(pread(churn.areas[to].file, after, AREA_BYTES, 0), AREA_BYTES);
	if (!arrived)
		assert_each_byte_is_either(after + offsets[to], message, before + offsets[to],
					   length);
	memcpy(before + offsets[to], arrived ? message : after + offsets[to], length);
	assert_true(memcmp(before, after, AREA_BYTES) == 0);
}

/* Anonymous pages lose their bytes, so each is the one that belongs at its offset, or zero. */
static void move_through_anonymous_memory(struct sim *sim)
{
	static const uint8_t zeros[LONGEST];
	uint32_t length = random_length(), offset = random_offset();
	struct uroce_sge near = region_sge(churn.regions[0], offset, length);
	struct uroce_sge far = region_sge(churn.regions[1], offset, length);
	struct uroce_sge ordinary = sim_sge(sim->a, offset, length);

	if (transfer(sim, UROCE_WR_READ, near, sim_sge(sim->b, offset, length)) &&
	    transfer(sim, UROCE_WR_SEND, near, far)) {
		memcpy(sim->a->buffer + offset, sim->a->original + offset, length);
		if (transfer(sim, UROCE_WR_READ, ordinary, far))
			assert_each_byte_is_either(sim->a->buffer + offset,
						   sim->b->original + offset, zeros, length);
	}
}

static void run_churn(struct sim *sim, enum backing backing, bool makes_holes)
{
	churn = (struct churn){
		.areas = {area_map(sim->a, backing), area_map(sim->b, backing)},
		.makes_holes = makes_holes,
	};
	churn.regions[0] = region_over(&churn.areas[0]);
	churn.regions[1] = region_implicit(sim->b, churn.areas[1].start);
	assert_ok(pthread_create(&churn.thread, NULL, change_until_stopped, NULL));
	churn.runs = true;
	while (churn.successes < MESSAGES || churn.changes < CHANGES) {
		assert_true(churn.failures < 100 * MESSAGES);
		(backing == ANONYMOUS ? move_through_anonymous_memory : move_between_files)(sim);
	}
	stop_changes();
	print_message("%u messages arrived and %u met a hole, during %u changes\n", churn.successes,
		      churn.failures, churn.changes);
	assert_int_equal(churn.refused_calls, 0);

	/* Every page that was mapped was also watched. */
	for (unsigned int i = 0; i < 2; i++) {
		assert_true(region_counter(churn.regions[i], "page_invalidations") > 0);
		assert_ok(munmap(churn.areas[i].start, AREA_BYTES));
		assert_int_equal(region_counter(churn.regions[i], "page_invalidations"),
				 region_counter(churn.regions[i], "page_faults"));
	}
}

static void replacing_and_discarding_shared_pages_fails_nothing(void **state)
{
	run_churn(paged_sim(state), MEMORY_FILE, false);
}

static void replacing_and_discarding_anonymous_pages_fails_nothing(void **state)
{
	run_churn(paged_sim(state), ANONYMOUS, false);
}

static void unmapping_shared_pages_causes_no_wrong_byte(void **state)
{
	run_churn(paged_sim(state), MEMORY_FILE, true);
}

static void unmapping_anonymous_pages_causes_no_wrong_byte(void **state)
{
	run_churn(paged_sim(state), ANONYMOUS, true);
}

#define churn_test(function) cmocka_unit_test_setup_teardown(function, sim_setup, teardown)

TOPIC("page_churn", churn_test(replacing_and_discarding_shared_pages_fails_nothing),
      churn_test(replacing_and_discarding_anonymous_pages_fails_nothing),
      churn_test(unmapping_shared_pages_causes_no_wrong_byte),
      churn_test(unmapping_anonymous_pages_causes_no_wrong_byte))
