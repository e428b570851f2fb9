/* SPDX-License-Identifier: BSD-3-Clause */
/* Which pages traffic maps, and under which cause they count. */
#include "paged.h"

#define GIB (UINT64_C(1) << 30)
#define TIB (UINT64_C(1) << 40)

static struct page_counts one_fault(const struct sim_node *node, enum uroce_wr_opcode opcode,
				    uint64_t pages)
{
	struct page_counts counts = {.fault_events = 1};

	if (node == node->sim->a)
		counts.sq = pages;
	else if (opcode == UROCE_WR_SEND || opcode == UROCE_WR_SEND_WITH_IMM)
		counts.rq = pages;
	else
		counts.remote = pages;
	return counts;
}

static void assert_moved(const struct sim_node *node, enum uroce_wr_opcode opcode,
			 const uint8_t *place, uint32_t length)
{
	if (!is_atomic(opcode))
		assert_memory_equal(place, node->peer->buffer, length);
	else if (node == node->sim->a)
		assert_memory_equal(place, node->peer->original, length);
	else
		assert_int_equal(*(const uint64_t *)place, 1);
}

static void fault_once(struct sim_node *node, enum uroce_wr_opcode opcode, bool implicit)
{
	struct area area = area_map(node, ANONYMOUS);
	struct region *region = implicit ? region_implicit(node, area.start) : region_over(&area);
	uint32_t length = is_atomic(opcode) ? 8 : 5 * PAGE, pages = is_atomic(opcode) ? 1 : 5;
	struct page_counts expected = one_fault(node, opcode, pages);

	assert_int_equal(resident_pages(area.start, AREA_BYTES), 0);
	for (int pass = 0; pass < 2; pass++) {
		region_use(region, opcode, 3 * PAGE, length);
		check_region(SIM_HERE, region, expected);
		check_port(SIM_HERE, node, expected);
		assert_int_equal(resident_pages(area.start, AREA_BYTES), pages);
		if (pass == 0)
			assert_moved(node, opcode, area.start + 3 * PAGE, length);
	}
	assert_port(node->peer, 0);
	assert_int_equal(sim_counter(node->sim->a, "retransmitted_pkts"), 0);
}

static void cold_pages_fault_once_under_their_cause(void **state)
{
	struct sim *sim = paged_sim(state);

	for (enum uroce_wr_opcode opcode = 0; opcode <= UROCE_WR_FETCH_ADD; opcode++)
		FOR_EACH (node, sim->nodes)
			for (int implicit = 0; implicit < 2; implicit++) {
				paged_case(sim, "opcode %d, node %td, implicit %d", opcode,
					   node - sim->nodes, implicit);
				fault_once(node, opcode, implicit);
			}
}

static void both_ends_may_be_cold(void **state)
{
	struct sim *sim = paged_sim(state);

	for (enum uroce_wr_opcode opcode = 0; opcode <= UROCE_WR_READ; opcode++) {
		paged_case(sim, "opcode %d", opcode);

		struct area near = area_map(sim->a, ANONYMOUS), far = area_map(sim->b, ANONYMOUS);
		struct region *local = region_over(&near), *remote = region_over(&far);
		uint64_t id;

		memcpy(opcode == UROCE_WR_READ ? far.start : near.start, sim->a->original,
		       AREA_BYTES);
		id = paged_post(sim->a->ep, sim->b->ep, opcode, region_sge(local, 0, AREA_BYTES),
				region_sge(remote, 0, AREA_BYTES));
		sim_settle(sim);
		assert_succeeds(sim->a->ep->send_cq, id);
		assert_memory_equal(near.start, sim->a->original, AREA_BYTES);
		assert_memory_equal(far.start, sim->a->original, AREA_BYTES);
		check_region(SIM_HERE, local, one_fault(sim->a, opcode, AREA_PAGES));
		check_region(SIM_HERE, remote, one_fault(sim->b, opcode, AREA_PAGES));
	}
}

static void only_the_cold_pages_of_a_message_count(void **state)
{
	struct area area = area_map(paged_sim(state)->b, ANONYMOUS);
	struct region *region = region_over(&area);

	region_use(region, UROCE_WR_WRITE, 0, PAGE);
	region_use(region, UROCE_WR_WRITE, 4 * PAGE, 2 * PAGE);
	region_use(region, UROCE_WR_SEND, 0, 10 * PAGE);
	assert_pages(region, .remote = 3, .rq = 7, .fault_events = 3);
}

static void page_that_was_read_does_not_count_again_when_written(void **state)
{
	struct sim *sim = paged_sim(state);
	struct area area = area_map(sim->b, ANONYMOUS);
	struct region *region = region_over(&area);

	region_use(region, UROCE_WR_READ, 0, 2 * PAGE);
	memcpy(sim->a->buffer, sim->a->original, AREA_BYTES);
	region_use(region, UROCE_WR_WRITE, 0, 2 * PAGE);
	assert_pages(region, .remote = 2, .fault_events = 1);
	assert_memory_equal(area.start, sim->a->original, 2 * PAGE);
}

static void short_send_maps_only_its_part_of_a_receive_buffer(void **state)
{
	struct sim *sim = paged_sim(state);
	struct area area = area_map(sim->b, ANONYMOUS);
	struct region *region = region_over(&area);
	uint64_t id = paged_post(sim->a->ep, sim->b->ep, UROCE_WR_SEND, sim_sge(sim->a, 0, 100),
				 region_sge(region, 0, AREA_BYTES));

	sim_settle(sim);
	assert_succeeds(sim->b->ep->recv_cq, id);
	assert_pages(region, .rq = 1, .fault_events = 1);
}

static void ranges_count_each_page_that_they_touch(void **state)
{
	const struct {
		uint32_t offset, length, pages;
	} ranges[] = {
		{PAGE - 1, 1, 1},    {PAGE - 1, 2, 2},	  {PAGE, PAGE, 1},
		{PAGE, PAGE + 1, 2}, {PAGE + 1, PAGE, 2}, {2 * PAGE - 9, 2 * PAGE + 18, 4},
	};
	struct sim *sim = paged_sim(state);

	FOR_EACH (range, ranges)
		FOR_EACH (node, sim->nodes)
			for (enum uroce_wr_opcode opcode = 0; opcode <= UROCE_WR_READ;
			     opcode += 2) {
				paged_case(sim, "range %td, node %td, opcode %d", range - ranges,
					   node - sim->nodes, opcode);

				/* The region too starts and ends where the message does. */
				uint8_t *start = area_map(node, ANONYMOUS).start + range->offset;
				struct region *region =
					region_at(node, start, range->length, ON_DEMAND);

				region_use(region, opcode, 0, range->length);
				check_region(SIM_HERE, region,
					     one_fault(node, opcode, range->pages));
				assert_moved(node, opcode, start, range->length);
			}
}

static void overlapping_regions_count_separately(void **state)
{
	struct sim *sim = paged_sim(state);
	struct area area = area_map(sim->b, ANONYMOUS);
	struct region *low = region_at(sim->b, area.start, 8 * PAGE, ON_DEMAND);
	struct region *high = region_at(sim->b, area.start + 5 * PAGE, 8 * PAGE, ON_DEMAND);
	struct region *all = region_implicit(sim->b, area.start);

	region_use(low, UROCE_WR_WRITE, 0, 8 * PAGE);
	assert_region(high, 0);
	region_use(high, UROCE_WR_SEND, 0, 8 * PAGE);
	assert_ok(munmap(area.start + 4 * PAGE, 3 * PAGE));
	assert_region(low, .remote = 8, .fault_events = 1, .invalidations = 3,
		      .invalidation_events = 1);
	assert_region(high, .rq = 8, .fault_events = 1, .invalidations = 2,
		      .invalidation_events = 1);
	assert_region(all, 0);

	/* The region that stays still learns of unmapping. */
	region_drop(low);
	assert_ok(munmap(area.start, AREA_BYTES));
	assert_region(high, .rq = 8, .fault_events = 1, .invalidations = 8,
		      .invalidation_events = 2);
	assert_port(sim->b, .remote = 8, .rq = 8, .fault_events = 2, .invalidations = 11,
		    .invalidation_events = 3);
}

static uint8_t *reserve_addresses(size_t length)
{
	uint8_t *start =
		mmap(NULL, length, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (start == MAP_FAILED)
		skip_because("that many addresses can't be reserved");
	madvise(start, length, MADV_NOHUGEPAGE);
	return start;
}

static void offsets_past_4_gib_are_pages_of_their_own(void **state)
{
	struct sim *sim = paged_sim(state);

	FOR_EACH (node, sim->nodes) {
		paged_case(sim, "node %td", node - sim->nodes);

		enum uroce_wr_opcode opcode = node == sim->a ? UROCE_WR_READ : UROCE_WR_WRITE;
		uint8_t *start = reserve_addresses(9 * GIB);
		struct region *region = region_at(node, start, 9 * GIB, ON_DEMAND);
		const uint64_t offsets[] = {0, 4 * GIB - PAGE, 8 * GIB, 9 * GIB - 2 * PAGE};

		FOR_EACH (offset, offsets) {
			region_use(region, opcode, *offset, 2 * PAGE);
			assert_memory_equal(start + *offset, node->peer->original, 2 * PAGE);
		}
		assert_ok(munmap(start + 4 * GIB, 5 * GIB));
		assert_pages(region, .sq = node == sim->a ? 8 : 0, .remote = node == sim->b ? 8 : 0,
			     .fault_events = 4, .invalidations = 5, .invalidation_events = 1);
		assert_ok(munmap(start, 4 * GIB));
	}
}

static size_t bytes_since(const struct sim_node *node, size_t *mark)
{
	size_t before = *mark;

	*mark = pager_heap_bytes(node);
	return *mark - before;
}

static void bookkeeping_of_a_tebibyte_grows_with_mapped_pages_only(void **state)
{
	struct sim_node *node = paged_sim(state)->b;
	uint8_t *start = reserve_addresses(TIB);
	size_t mark = 0, small, step;
	struct region *region;

	/* The first on-demand region starts the pager. */
	region_at(node, start, PAGE, ON_DEMAND);
	bytes_since(node, &mark);
	region_at(node, start, PAGE, ON_DEMAND);
	small = bytes_since(node, &mark);
	region_implicit(node, start);
	assert_int_equal(bytes_since(node, &mark), small);
	region = region_at(node, start, TIB, ON_DEMAND);
	assert_int_equal(bytes_since(node, &mark), small);
	assert_int_equal(resident_pages(start, AREA_BYTES), 0);
	assert_int_equal(resident_pages(start + TIB - AREA_BYTES, AREA_BYTES), 0);

	assert_ok(region_advise(region, 0, PAGE, UROCE_ADVICE_WRITE, true));
	bytes_since(node, &mark);
	assert_ok(region_advise(region, PAGE, PAGE, UROCE_ADVICE_WRITE, true));
	assert_int_equal(bytes_since(node, &mark), 0);
	/* A far page costs the same however far it is. */
	assert_ok(region_advise(region, PAGE << 20, PAGE, UROCE_ADVICE_WRITE, true));
	step = bytes_since(node, &mark);
	assert_true(step > 0);
	assert_ok(region_advise(region, TIB / 2, PAGE, UROCE_ADVICE_WRITE, true));
	assert_int_equal(bytes_since(node, &mark), step);

	region_use(region, UROCE_WR_WRITE, TIB - PAGE, PAGE);
	assert_ok(munmap(start, TIB));
	assert_pages(region, .prefetch = 4, .remote = 1, .fault_events = 1, .invalidations = 5,
		     .invalidation_events = 1);
}

static void port_totals_survive_deregistration(void **state)
{
	struct sim *sim = paged_sim(state);
	struct area far = area_map(sim->b, ANONYMOUS), near = area_map(sim->a, ANONYMOUS);
	struct region *remote = region_over(&far), *local = region_over(&near);

	region_use(remote, UROCE_WR_WRITE, 0, 2 * PAGE);
	region_use(remote, UROCE_WR_SEND, 2 * PAGE, 3 * PAGE);
	assert_ok(region_advise(remote, 5 * PAGE, 7 * PAGE, UROCE_ADVICE_READ, true));
	region_use(local, UROCE_WR_WRITE, 0, 6 * PAGE);
	assert_ok(munmap(far.start, 4 * PAGE));
	region_drop(remote);
	region_drop(local);
	/* These pages are no region's any more. */
	assert_ok(munmap(far.start, AREA_BYTES));
	assert_counters(sim->a,
			"rdma_sends=1 page_faults=6 page_faults_sq=6 page_faults_handled=1");
	assert_counters(sim->b, "rdma_recvs=1 rx_write_requests=2 "
				"page_faults=12 page_faults_remote=2 "
				"page_faults_rq=3 page_prefetch=7 page_faults_handled=2 "
				"page_invalidations=4 page_invalidations_handled=1");
	assert_region(region_over(&near), 0);
}

static void every_kind_of_mapping_faults_and_is_invalidated(void **state)
{
	struct sim *sim = paged_sim(state);

	for (enum backing backing = 0; backing < BACKINGS; backing++) {
		paged_case(sim, "backing %d", backing);

		struct area area = area_map(sim->b, backing);
		struct region *region = region_over(&area);
		uint8_t stored[4 * PAGE];

		region_use(region, UROCE_WR_WRITE, 0, sizeof(stored));
		assert_memory_equal(area.start, sim->a->original, sizeof(stored));
		if (backing == MEMORY_FILE || backing == DISK_FILE) {
			assert_int_equal(pread(area.file, stored, sizeof(stored), 0),
					 sizeof(stored));
			assert_memory_equal(stored, sim->a->original, sizeof(stored));
		}
		assert_ok(munmap(area.start, PAGE));
		assert_ok(madvise(area.start + PAGE, 2 * PAGE, MADV_DONTNEED));
		region_use(region, UROCE_WR_READ, PAGE, 3 * PAGE);
		assert_pages(region, .remote = 6, .fault_events = 2, .invalidations = 3,
			     .invalidation_events = 2);
	}
}

TOPIC("page_faults", paged_test(cold_pages_fault_once_under_their_cause),
      paged_test(both_ends_may_be_cold), paged_test(only_the_cold_pages_of_a_message_count),
      paged_test(page_that_was_read_does_not_count_again_when_written),
      paged_test(short_send_maps_only_its_part_of_a_receive_buffer),
      paged_test(ranges_count_each_page_that_they_touch),
      paged_test(overlapping_regions_count_separately),
      paged_test(offsets_past_4_gib_are_pages_of_their_own),
      paged_test(bookkeeping_of_a_tebibyte_grows_with_mapped_pages_only),
      paged_test(port_totals_survive_deregistration),
      paged_test(every_kind_of_mapping_faults_and_is_invalidated))
