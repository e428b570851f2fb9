/* SPDX-License-Identifier: BSD-3-Clause */
/* The ways in which the operating system takes pages away. */
#include <linux/userfaultfd.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "memory/paging/uffd_monitor.h"
#include "paged.h"

/* Each kind of removal drops an area's pages from this index on. */
#define KEPT 6
#define TAIL(area) ((area)->start + KEPT * PAGE)
#define TAIL_BYTES (AREA_BYTES - KEPT * PAGE)

static void unmap_tail(const struct area *area)
{
	assert_ok(munmap(TAIL(area), TAIL_BYTES));
}

static void move_away(const struct area *area)
{
	uint8_t *to = area->start + 2 * AREA_BYTES;

	assert_ptr_equal(
		mremap(TAIL(area), TAIL_BYTES, TAIL_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, to), to);
}

static void shrink_mapping(const struct area *area)
{
	assert_ptr_equal(mremap(area->start, AREA_BYTES, KEPT * PAGE, 0), area->start);
}

static void move_over(const struct area *area)
{
	struct area other = area_map(area->node, ANONYMOUS);

	assert_ptr_equal(mremap(other.start, TAIL_BYTES, TAIL_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED,
				TAIL(area)),
			 TAIL(area));
}

static void map_over(const struct area *area)
{
	area_renew(area, KEPT, AREA_PAGES - KEPT);
}

static const struct removal {
	const char *name;
	void (*drop)(const struct area *area); /* or madvise */
	int advice;
	enum backing backing;
	bool leaves_hole;
} removals[] = {
	{"munmap", unmap_tail, .leaves_hole = true},
	{"mremap away", move_away, .leaves_hole = true},
	{"mremap smaller", shrink_mapping, .leaves_hole = true},
	{"mremap over", .drop = move_over},
	{"MAP_FIXED", .drop = map_over},
	{"MADV_DONTNEED", .advice = MADV_DONTNEED},
	{"MADV_FREE", .advice = MADV_FREE},
	{"MADV_REMOVE", .advice = MADV_REMOVE, .backing = SHARED},
};

static void drop_tail(const struct area *area, const struct removal *removal)
{
	if (removal->drop != NULL)
		removal->drop(area);
	else
		assert_ok(madvise(TAIL(area), TAIL_BYTES, removal->advice));
}

static void lose_and_fault_again(struct sim *sim, const struct removal *removal, bool implicit)
{
	struct area area = area_map(sim->b, removal->backing);
	struct region *region = implicit ? region_implicit(sim->b, area.start) : region_over(&area);

	region_use(region, UROCE_WR_WRITE, 0, (KEPT + 4) * PAGE);
	drop_tail(&area, removal);
	assert_pages(region, .remote = KEPT + 4, .fault_events = 1, .invalidations = 4,
		     .invalidation_events = 1);

	if (removal->leaves_hole)
		map_over(&area);
	memcpy(sim->a->buffer, sim->b->original, AREA_BYTES);
	region_use(region, UROCE_WR_WRITE, 0, (KEPT + 4) * PAGE);
	assert_memory_equal(area.start, sim->b->original, (KEPT + 4) * PAGE);
	/* The new mapping is watched too. */
	unmap_tail(&area);
	assert_pages(region, .remote = KEPT + 8, .fault_events = 2, .invalidations = 8,
		     .invalidation_events = 2);
}

static void dropped_pages_count_at_once_and_fault_afresh(void **state)
{
	struct sim *sim = paged_sim(state);

	FOR_EACH (removal, removals)
		for (int implicit = 0; implicit < 2; implicit++) {
			paged_case(sim, "%s, implicit %d", removal->name, implicit);
			lose_and_fault_again(sim, removal, implicit);
		}
}

static void dropping_pages_that_were_not_mapped_counts_nothing(void **state)
{
	struct sim *sim = paged_sim(state);

	FOR_EACH (removal, removals) {
		paged_case(sim, "%s", removal->name);

		struct area area = area_map(sim->b, removal->backing);
		struct region *region = region_over(&area);

		/* Resident is not mapped. */
		memset(area.start, 1, AREA_BYTES);
		region_use(region, UROCE_WR_WRITE, 0, KEPT * PAGE);
		drop_tail(&area, removal);
		region_use(region, UROCE_WR_WRITE, 0, KEPT * PAGE);
		assert_pages(region, .remote = KEPT, .fault_events = 1);
	}
}

static void page_that_is_dropped_twice_counts_once(void **state)
{
	struct area area = area_map(paged_sim(state)->b, ANONYMOUS);
	struct region *region = region_over(&area);

	region_use(region, UROCE_WR_WRITE, 0, 3 * PAGE);
	assert_ok(madvise(area.start, AREA_BYTES, MADV_DONTNEED));
	assert_ok(munmap(area.start, AREA_BYTES));
	assert_pages(region, .remote = 3, .fault_events = 1, .invalidations = 3,
		     .invalidation_events = 1);
}

static void uffd_event_is_never_behind_the_call_that_caused_it(void **state)
{
	struct sim *sim = paged_sim(state);
	struct area area = area_map(sim->b, ANONYMOUS);
	struct region *region = region_over(&area);

	for (uint64_t round = 1; round <= 300; round++) {
		region_use(region, UROCE_WR_WRITE, 0, 8);
		area_renew(&area, 0, 1);
		/* Reading a counter waits for the event, so in odd rounds let traffic go first. */
		if (round % 2 == 0)
			assert_region(region, .remote = round, .fault_events = round,
				      .invalidations = round, .invalidation_events = round);
	}
}

static void pages_that_go_in_mid_fault_are_not_taken_for_mapped(void **state)
{
	struct sim *sim = paged_sim(state);
	struct area area = area_map(sim->b, ANONYMOUS);
	struct region *region = region_over(&area);
	uint64_t id = region_post(region, UROCE_WR_WRITE, 0, 8 * PAGE);

	pager_stall(sim->b);
	sim_settle(sim);
	pager_await_stall(sim->b);
	area_renew(&area, 2, 3);
	pager_release(sim->b);
	sim_settle(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_memory_equal(area.start, sim->a->original, 8 * PAGE);
	assert_ok(munmap(area.start + 2 * PAGE, 3 * PAGE));
	assert_pages(region, .remote = 8, .fault_events = 2, .invalidations = 3,
		     .invalidation_events = 1);
}

/* An area whose tail is unmapped just during the library's next UFFDIO_REGISTER. */
static const struct area *_Atomic flickering;
static atomic_uint uffd_registrations;

/* Overrides the C library's ioctl, to count registrations and to unmap `flickering` during one. */
int ioctl(int descriptor, unsigned long request, ...)
{
	const struct area *area = request == UFFDIO_REGISTER ? flickering : NULL;
	va_list arguments;
	long result;

	uffd_registrations += request == UFFDIO_REGISTER;
	if (area != NULL) {
		flickering = NULL;
		unmap_tail(area);
	}
	va_start(arguments, request);
	/* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it misses the va_start. */
	result = syscall(SYS_ioctl, descriptor, request, va_arg(arguments, void *));
	va_end(arguments);
	if (area != NULL)
		map_over(area);
	return (int)result;
}

static void mapping_that_changes_as_watching_begins_is_still_watched(void **state)
{
	struct sim *sim = paged_sim(state);

	for (unsigned int first = 0; first <= KEPT; first += KEPT) {
		paged_case(sim, "from page %u", first);

		struct area area = area_map(sim->b, ANONYMOUS);
		struct region *region = region_implicit(sim->b, area.start);

		flickering = &area;
		assert_ok(region_advise(region, first * PAGE, (KEPT + 2 - first) * PAGE,
					UROCE_ADVICE_WRITE, true));
		assert_null(flickering);
		unmap_tail(&area);
		assert_pages(region, .prefetch = KEPT + 2 - first, .invalidations = 2,
			     .invalidation_events = 1);
	}
}

static void watched_mapping_can_grow(void **state)
{
	struct area area = area_map(paged_sim(state)->b, ANONYMOUS);
	struct region *region = region_implicit(area.node, area.start);

	region_use(region, UROCE_WR_WRITE, PAGE, PAGE);
	assert_ptr_equal(mremap(area.start, AREA_BYTES, 2 * AREA_BYTES, 0), area.start);
	region_use(region, UROCE_WR_WRITE, AREA_BYTES - PAGE, 3 * PAGE);
	assert_pages(region, .remote = 4, .fault_events = 2);
	assert_ok(munmap(area.start, 2 * AREA_BYTES));
	assert_int_equal(region_counter(region, "page_invalidations"), 4);
}

/* Grows the heap now, so that malloc does not move the break during the test. */
static void give_malloc_room(void)
{
	void *volatile block;

	mallopt(M_MMAP_MAX, 0);
	mallopt(M_TRIM_THRESHOLD, -1);
	block = malloc(8 << 20);
	free(block);
}

static void lower_the_break(void)
{
	struct region *region;
	struct sim *sim;
	uint8_t *start;

	paged_setup((void **)&sim);
	paged_sim((void **)&sim);
	give_malloc_room();
	start = sbrk(0);
	start += -(uintptr_t)start % PAGE;
	region = region_at(sim->b, start, 8 * PAGE, ON_DEMAND);
	for (uint64_t round = 1; round <= 2; round++) {
		assert_ok(brk(start + 8 * PAGE));
		region_use(region, UROCE_WR_WRITE, 0, 5 * PAGE);
		assert_ptr_equal(sbrk(0), start + 8 * PAGE);
		assert_ok(brk(start + 2 * PAGE));
		assert_pages(region, .remote = 2 + 3 * round, .fault_events = round,
			     .invalidations = 3 * round, .invalidation_events = round);
	}
}

/* The child also shows that a process does not depend on its parent's uffd monitor. */
static void lowering_the_break_invalidates(void **state)
{
	struct area area = area_map(paged_sim(state)->b, ANONYMOUS);
	struct region *region = region_over(&area);

	region_use(region, UROCE_WR_WRITE, 0, PAGE);
	assert_in_child(lower_the_break);
	assert_ok(munmap(area.start, PAGE));
	assert_pages(region, .remote = 1, .fault_events = 1, .invalidations = 1,
		     .invalidation_events = 1);
}

static _Thread_local bool event_ends_at_yield;

/* Overrides the C library's sched_yield, to play a uffd monitor that needs the engine's CPU. */
int sched_yield(void)
{
	if (event_ends_at_yield)
		uffd_monitor_phase++;
	event_ends_at_yield = false;
	return (int)syscall(SYS_sched_yield);
}

static void begin_uffd_event(void)
{
	await(!uffd_monitor_is_pending());
	uffd_monitor_phase++;
}

static void uffd_event_for_other_pages_does_not_drop_a_warm_response(void **state)
{
	struct sim *sim = paged_sim(state);
	struct area area = area_map(sim->a, ANONYMOUS);
	struct region *region = region_over(&area);
	uint64_t id;

	assert_ok(region_advise(region, 0, PAGE, UROCE_ADVICE_WRITE, true));
	id = region_post(region, UROCE_WR_READ, 0, PAGE);
	sim_step(sim->a);
	begin_uffd_event();
	event_ends_at_yield = true;
	sim_settle(sim);
	assert_false(event_ends_at_yield);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_int_equal(sim_counter(sim->a, "retransmitted_pkts"), 0);
}

static void engine_does_not_wait_for_a_stuck_uffd_monitor(void **state)
{
	struct sim *sim = paged_sim(state);
	struct area area = area_map(sim->a, ANONYMOUS);
	struct region *region = region_over(&area);
	uint64_t id;

	assert_ok(region_advise(region, 0, PAGE, UROCE_ADVICE_READ, true));
	begin_uffd_event();
	id = region_post(region, UROCE_WR_WRITE, 0, PAGE);
	sim_step(sim->a);
	uffd_monitor_phase++;
	assert_wire(sim, sim->a_to_b, "");
	sim_settle(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
}

static void each_of_many_mappings_is_looked_up_once(void **state)
{
	const uint64_t mappings = 300, spacing = 3 * PAGE;
	struct sim *sim = paged_sim(state);
	uint8_t *start =
		mmap(NULL, mappings * spacing, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct region *region = region_implicit(sim->b, start);

	for (uint64_t i = 0; i < mappings; i++)
		assert_ok(mprotect(start + i * spacing, 2 * PAGE, READ_WRITE));
	uffd_registrations = 0;
	for (uint64_t page = 0; page < 2; page++)
		for (uint64_t i = 0; i < mappings; i++)
			assert_ok(region_advise(region, i * 7 % mappings * spacing + page * PAGE,
						PAGE, UROCE_ADVICE_WRITE, true));
	assert_int_equal(uffd_registrations, mappings);
	assert_ok(munmap(start, mappings * spacing));
	assert_int_equal(region_counter(region, "page_invalidations"), 2 * mappings);
}

/* AddressSanitizer can't join the main thread. Its end empties the process's list of mappings. */
static bool main_thread_lives(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	bool lives = maps != NULL && fgetc(maps) != EOF;

	if (maps != NULL)
		fclose(maps);
	return lives;
}

static void *fault_after_main_thread(void *unused)
{
	struct area area;
	struct sim *sim;

	while (main_thread_lives())
		usleep(100);
	paged_setup((void **)&sim);
	area = area_map(paged_sim((void **)&sim)->b, ANONYMOUS);
	region_use(region_over(&area), UROCE_WR_WRITE, 0, PAGE);
	_exit(0);
}

static void end_main_thread(void)
{
	pthread_t survivor;

	assert_ok(pthread_create(&survivor, NULL, fault_after_main_thread, NULL));
	pthread_exit(NULL);
}

static void paging_outlives_the_main_thread(void **state)
{
	paged_sim(state);
	assert_in_child(end_main_thread);
}

TOPIC("page_invalidation", paged_test(dropped_pages_count_at_once_and_fault_afresh),
      paged_test(dropping_pages_that_were_not_mapped_counts_nothing),
      paged_test(page_that_is_dropped_twice_counts_once),
      paged_test(uffd_event_is_never_behind_the_call_that_caused_it),
      paged_test(pages_that_go_in_mid_fault_are_not_taken_for_mapped),
      paged_test(mapping_that_changes_as_watching_begins_is_still_watched),
      paged_test(watched_mapping_can_grow), paged_test(lowering_the_break_invalidates),
      paged_test(uffd_event_for_other_pages_does_not_drop_a_warm_response),
      paged_test(engine_does_not_wait_for_a_stuck_uffd_monitor),
      paged_test(each_of_many_mappings_is_looked_up_once),
      paged_test(paging_outlives_the_main_thread))
