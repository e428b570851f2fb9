/* SPDX-License-Identifier: BSD-3-Clause */
/* Traffic while another thread unmaps, remaps and discards its pages at random. */
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "paged.h"

#define MESSAGES 300
#define CHANGES 2000
/* The part of an area that is used. Its offsets also serve for a node's ordinary buffer. */
#define USED_PAGES (SIM_BUFFER / PAGE)
#define LONGEST (SIM_BUFFER / 8)
#define LONGEST_CHANGE ((LONGEST + PAGE - 1) / PAGE)
#define HOLE_PHRASE "memory that is not mapped"
/* The event log takes a QP's reason word again only after a minute. */
#define LOG_PAUSE (61 * SECONDS)

static struct churn {
	struct area areas[2];
	struct region *regions[2];
	bool makes_holes;
	pthread_t thread;
	bool runs;
	atomic_bool stops;
	atomic_uint changes, failed_syscalls;
	uint64_t seed;
	unsigned int successes, failures;
	unsigned int dropped_reads; /* among the failures */
	uint64_t last_event;	    /* the sequence number of node b's latest event */
} churn;

/* Bypasses the sanitizers' wrappers, which would report the intended race with traffic. */
static void raw_syscall(long number, const uint8_t *start, long a, long b, long c, long d, long e)
{
	churn.failed_syscalls += syscall(number, start, a, b, c, d, e) == -1;
}

static void change_pages(uint64_t *seed)
{
	const struct area *area = &churn.areas[random_below(seed, 2)];
	long offset = random_below(seed, USED_PAGES - LONGEST_CHANGE + 1) * PAGE;
	long length = (1 + random_below(seed, LONGEST_CHANGE)) * PAGE;
	uint8_t *start = area->start + offset;

	switch (random_below(seed, churn.makes_holes ? 4 : 2)) {
	case 0:
		raw_syscall(SYS_madvise, start, length, MADV_DONTNEED, 0, 0, 0);
		return;
	case 1:
		break;
	case 2:
		raw_syscall(SYS_munmap, start, length, 0, 0, 0, 0);
		usleep(random_below(seed, 50));
		break;
	default:
		raw_syscall(SYS_mremap, start, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
			    (long)(area->start + 2 * AREA_BYTES), 0);
	}
	raw_syscall(SYS_mmap, start, length, READ_WRITE, area->flags, area->file,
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

/* Returns node b's latest new event, or zeros. Lets time pass so that the next is logged too. */
static struct uroce_event next_event(struct sim *sim)
{
	struct uroce_event event, latest = {0};

	while (uroce_device_list_events(sim->b->device, churn.last_event + 1, &event, 1) == 1) {
		latest = event;
		churn.last_event = event.sequence;
	}
	if (latest.sequence != 0)
		sim_advance(sim, LOG_PAUSE);
	return latest;
}

/*
 * A READ whose destination page goes is sent again. If that duplicate meets a hole at the
 * responder, it is dropped without a NAK, and the fake clock can use up the retries before the hole
 * is filled. `executed` is the responder's count of READs before the request.
 */
static void assert_duplicate_read_was_dropped(struct sim *sim, uint64_t executed)
{
	const struct sim_lane *requests = sim->a_to_b;
	const struct sim_lane *responses = sim->b_to_a;
	struct uroce_event event = next_event(sim);

	/* The first copy was executed and answered. Every retry arrived as a duplicate of it. */
	assert_int_equal(sim_counter(sim->b, "rx_read_requests"), executed + 1);
	assert_int_not_equal(responses->count, 0);
	assert_in_range(requests->count, 1 + sim->attr.retry, UINT_MAX);
	for (unsigned int i = 0; i < requests->count; i++)
		assert_int_equal(requests->log[i]->packet.opcode, READ_REQUEST);
	assert_in_range(sim_counter(sim->b, "duplicate_request"), requests->count - 1, UINT_MAX);
	/* The responder met the hole, and refused nothing. */
	assert_int_equal(event.qpn, sim->b->ep->qpn);
	assert_string_equal(event.reason, "access_denied");
	assert_non_null(strstr(event.detail, HOLE_PHRASE));
	assert_state(sim->b->ep, UROCE_QP_RTS);
	assert_int_equal(sim_counter(sim->b, "resp_remote_access_errors"), 0);
}

/*
 * The requester discarded a response for want of its page, and a later response of that READ met a
 * hole. A NAK past a missing response is only an implied NAK, so the requester retries. By then
 * the responder has failed with the access error, and drops the duplicates.
 */
static void assert_nak_came_past_a_discarded_response(struct sim *sim)
{
	const struct sim_packet *retry = &sim->a_to_b->log[sim->a_to_b->count - 1]->packet;
	const struct sim_packet *nak = &sim->b_to_a->log[sim->b_to_a->count - 1]->packet;
	struct uroce_qp_status responder = sim_status(sim->b->ep);

	assert_string_equal(packet_name(nak), "nak_access");
	assert_int_equal(retry->opcode, READ_REQUEST);
	assert_in_range((nak->psn - retry->psn) & SIM_PSN_MASK, 1, LONGEST / SIM_MTU - 1);
	assert_int_equal(responder.attr.state, UROCE_QP_ERROR);
	assert_non_null(strstr(responder.detail, HOLE_PHRASE));
	assert_in_range(sim_counter(sim->b, "drop_qp_state"), sim->attr.retry, UINT_MAX);
}

static void assert_access_error_at_a_hole(struct sim *sim, enum uroce_wr_opcode opcode,
					  enum uroce_wc_status status)
{
	struct sim_node *node = status == UROCE_WC_LOC_PROT_ERR ? sim->a : sim->b;
	struct uroce_qp_status qp = sim_status(node->ep);

	if (status != access_error_at(node, opcode) || strstr(qp.detail, HOLE_PHRASE) == NULL)
		fail_msg("%s: %s", uroce_wc_status_name(status), qp.detail);
	assert_int_equal(qp.attr.state, UROCE_QP_ERROR);
}

/* Returns whether the request succeeded. Only a hole may fail it, and then the QPs are replaced. */
static bool transfer(struct sim *sim, enum uroce_wr_opcode opcode, struct uroce_sge local,
		     struct uroce_sge remote)
{
	uint64_t executed = sim_counter(sim->b, "rx_read_requests");
	struct uroce_wc wc;

	next_event(sim); /* forget those of earlier requests */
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

	if (!churn.makes_holes)
		fail_msg("%s without a hole", uroce_wc_status_name(wc.status));
	if (opcode != UROCE_WR_READ || wc.status != UROCE_WC_RETRY_EXC_ERR)
		assert_access_error_at_a_hole(sim, opcode, wc.status);
	else if (sim_status(sim->b->ep).attr.state == UROCE_QP_ERROR)
		assert_nak_came_past_a_discarded_response(sim);
	else
		assert_duplicate_read_was_dropped(sim, executed);
	if (wc.status == UROCE_WC_RETRY_EXC_ERR)
		churn.dropped_reads++;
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
	return random_below(&churn.seed, SIM_BUFFER - LONGEST);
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
	static uint8_t before[SIM_BUFFER], after[SIM_BUFFER];
	enum uroce_wr_opcode opcode = random_below(&churn.seed, UROCE_WR_READ + 1);
	uint32_t length = random_length(), offsets[] = {random_offset(), random_offset()};
	const uint8_t *message = sim->a->original + random_offset();
	unsigned int to = opcode != UROCE_WR_READ;

	assert_int_equal(pwrite(churn.areas[!to].file, message, length, offsets[!to]), length);
	assert_int_equal(pread(churn.areas[to].file, before, SIM_BUFFER, 0), SIM_BUFFER);

	bool arrived = transfer(sim, opcode, region_sge(churn.regions[0], offsets[0], length),
				region_sge(churn.regions[1], offsets[1], length));

	assert_int_equal(pread(churn.areas[to].file, after, SIM_BUFFER, 0), SIM_BUFFER);
	if (!arrived)
		assert_each_byte_is_either(after + offsets[to], message, before + offsets[to],
					   length);
	memcpy(before + offsets[to], arrived ? message : after + offsets[to], length);
	assert_true(memcmp(before, after, SIM_BUFFER) == 0);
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
		if (backing == ANONYMOUS)
			move_through_anonymous_memory(sim);
		else
			move_between_files(sim);
	}
	stop_changes();
	print_message(
		"%u messages arrived and %u met a hole, %u as duplicates, during %u changes\n",
		churn.successes, churn.failures, churn.dropped_reads, churn.changes);
	assert_int_equal(churn.failed_syscalls, 0);

	/* The uffd monitor must see each mapped page go. */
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

/*
 * The two races that end in RETRY_EXC_ERR are rare, so this causes them by design. The responder
 * sends up to `responses` packets of a READ, and then both pages go before the first arrives.
 */
static void remove_both_pages_of_a_read(struct sim *sim, uint32_t responses)
{
	struct area near = area_map(sim->a, ANONYMOUS), far = area_map(sim->b, ANONYMOUS);
	struct region *local = region_over(&near), *remote = region_over(&far);
	uint64_t id;

	churn = (struct churn){0};
	sim->b->paused = 1;
	id = paged_post(sim->a->ep, sim->b->ep, UROCE_WR_READ, region_sge(local, 0, PAGE),
			region_sge(remote, 0, PAGE));
	sim_settle(sim);
	sim->a->paused = 1;
	sim->b->paused = 0;
	sim->b->port.room = responses;
	sim_settle(sim);
	area_renew(&near, 0, 1);
	assert_ok(munmap(far.start, PAGE));
	sim->b->port.room = SIM_UNLIMITED;
	sim_settle(sim);
	sim->a->paused = 0;
	sim_run(sim);
	assert_completes(sim->a->ep->send_cq, id, UROCE_WC_RETRY_EXC_ERR);
}

static void duplicate_read_that_meets_a_hole_is_dropped(void **state)
{
	remove_both_pages_of_a_read(paged_sim(state), SIM_UNLIMITED);
	assert_duplicate_read_was_dropped(*state, 0);
}

static void nak_past_a_discarded_response_ends_in_retries(void **state)
{
	remove_both_pages_of_a_read(paged_sim(state), 1);
	assert_nak_came_past_a_discarded_response(*state);
}

#define churn_test(function) cmocka_unit_test_setup_teardown(function, sim_setup, teardown)

TOPIC("page_churn", churn_test(replacing_and_discarding_shared_pages_fails_nothing),
      churn_test(replacing_and_discarding_anonymous_pages_fails_nothing),
      churn_test(unmapping_shared_pages_causes_no_wrong_byte),
      churn_test(unmapping_anonymous_pages_causes_no_wrong_byte),
      churn_test(duplicate_read_that_meets_a_hole_is_dropped),
      churn_test(nak_past_a_discarded_response_ends_in_retries))
