/* SPDX-License-Identifier: BSD-3-Clause */
/* What QPs do while a pager is in the middle of a fault. */
#include <pthread.h>

#include "paged.h"

/* How long a responder queues packets behind a page fault before it answers RNR. */
#define QUEUE_TIME (SIM_TIMEOUT / 4)
#define FOR_EACH_WAIT(sim, node, opcode)                                                           \
	for (enum uroce_wr_opcode opcode = 0; (opcode) <= UROCE_WR_FETCH_ADD; (opcode) += 2)       \
		FOR_EACH (node, (sim)->nodes)

struct waiting {
	struct area area;
	struct region *region;
	uint64_t id;
};

static void stall_pager(struct sim_node *node)
{
	pager_stall(node);
	sim_settle(node->sim);
	pager_await_stall(node);
}

static struct waiting start_waiting(struct sim_node *node, enum uroce_wr_opcode opcode)
{
	struct waiting waiting = {.area = area_map(node, ANONYMOUS)};

	waiting.region = region_over(&waiting.area);
	waiting.id = region_post(waiting.region, opcode, 0, is_atomic(opcode) ? 8 : 2 * PAGE);
	stall_pager(node);
	assert_empty(node->sim->a->ep->send_cq);
	return waiting;
}

static struct waiting start_case(struct sim_node *node, enum uroce_wr_opcode opcode)
{
	paged_case(node->sim, "opcode %d, node %td", opcode, node - node->sim->nodes);
	return start_waiting(node, opcode);
}

static void release_pager(struct sim_node *node)
{
	pager_release(node);
	sim_settle(node->sim);
}

static void only_the_qp_that_faulted_waits(void **state)
{
	struct sim *sim = paged_sim(state);

	FOR_EACH_WAIT(sim, node, opcode)
	{
		struct waiting waiting = start_case(node, opcode);
		struct sim_endpoint *near = sim_endpoint_create(sim->a, 0),
				    *far = sim_endpoint_create(sim->b, 0);
		struct area area = area_map(node, ANONYMOUS);
		struct region *warm = region_over(&area);
		struct uroce_sge sges[] = {sim_sge(sim->a, 0, PAGE), sim_sge(sim->b, 0, PAGE)};
		struct sim_endpoint *other = node == sim->a ? near : far;
		uint64_t ordinary, on_demand;

		sim_connect(near, far);
		assert_ok(region_advise(warm, 0, PAGE, UROCE_ADVICE_WRITE, true));
		ordinary = sim_post(near, UROCE_WR_WRITE, 8 * PAGE, 8 * PAGE);
		sges[node - sim->nodes] = region_sge(warm, 0, PAGE);
		on_demand = paged_post(near, far, UROCE_WR_READ, sges[0], sges[1]);
		sim_settle(sim);
		assert_succeeds(near->send_cq, ordinary);
		assert_succeeds(near->send_cq, on_demand);

		sim_advance(sim, 3 * MS);
		assert_empty(sim->a->ep->send_cq);
		release_pager(node);
		assert_succeeds(sim->a->ep->send_cq, waiting.id);
		assert_int_equal(sim_qp_counter(node->ep, "stalled_page_fault_ns"), 3 * MS);
		assert_int_equal(sim_qp_counter(other, "stalled_page_fault_ns"), 0);
	}
}

static void requester_waits_as_long_as_it_takes_and_uses_no_retry(void **state)
{
	struct sim *sim = paged_sim(state);
	struct waiting waiting;

	sim->attr.retry = sim->attr.rnr_retry = 0;
	sim_reconnect(sim);
	waiting = start_waiting(sim->a, UROCE_WR_WRITE);
	/* Long enough for the QP's repeated faults to fill the fault queue. */
	sim_advance(sim, 20 * SECONDS);
	assert_wire(sim, sim->a_to_b, "");
	release_pager(sim->a);
	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, waiting.id);
	assert_counters(sim->a, "page_faults=2 page_faults_sq=2 page_faults_handled=1 "
				"stalled_page_fault_ns=20000000000");
}

static void queued_packets_keep_their_order_and_use_no_rnr_retry(void **state)
{
	struct sim *sim = paged_sim(state);
	struct sim_endpoint *a, *b;
	struct waiting waiting;
	uint64_t ids[4];

	sim->attr.retry = sim->attr.rnr_retry = 0;
	sim_reconnect(sim);
	a = sim->a->ep;
	b = sim->b->ep;
	waiting = start_waiting(sim->b, UROCE_WR_WRITE);
	/*
	 * The first needs no page, the second overwrites the waiting write, the third reads that.
	 */
	ids[0] = sim_post(a, UROCE_WR_WRITE, 9 * PAGE, 8);
	ids[1] = paged_post(a, b, UROCE_WR_SEND, sim_sge(sim->a, 4 * PAGE, 100),
			    region_sge(waiting.region, 0, 100));
	ids[2] = paged_post(a, b, UROCE_WR_READ, sim_sge(sim->a, 5 * PAGE, 200),
			    region_sge(waiting.region, 0, 200));
	ids[3] = paged_post(a, b, UROCE_WR_SEND, sim_sge(sim->a, 0, 8),
			    region_sge(waiting.region, 7 * PAGE, 8));
	sim_advance(sim, QUEUE_TIME - MS);
	assert_wire(sim, sim->b_to_a, "");
	assert_untouched(sim->b);

	release_pager(sim->b);
	assert_succeeds(a->send_cq, waiting.id);
	FOR_EACH (id, ids)
		assert_succeeds(a->send_cq, *id);
	assert_succeeds(b->recv_cq, ids[1]);
	assert_succeeds(b->recv_cq, ids[3]);
	assert_landed(sim->b, 9 * PAGE, 8);
	assert_memory_equal(sim->a->buffer + 5 * PAGE, sim->a->original + 4 * PAGE, 100);
	assert_memory_equal(sim->a->buffer + 5 * PAGE + 100, sim->a->original + 100, 100);
	assert_counters(sim->a, "rdma_sends=2");
	assert_counters(sim->b, "rdma_recvs=2 rx_write_requests=2 rx_read_requests=1 page_faults=3 "
				"page_faults_remote=2 page_faults_rq=1 page_faults_handled=2");
}

static void responder_answers_rnr_before_the_peer_times_out(void **state)
{
	/* A quarter of the timeout, and 100 ms at most. */
	static const struct {
		uint8_t timeout;
		uint64_t queue_time;
	} rows[] = {{14, QUEUE_TIME / 4}, {16, QUEUE_TIME}, {20, 100 * MS}, {0, 100 * MS}};
	struct sim *sim = paged_sim(state);

	FOR_EACH (row, rows) {
		sim->attr.timeout = row->timeout;
		paged_case(sim, "timeout %u", row->timeout);

		struct waiting waiting = start_waiting(sim->b, UROCE_WR_WRITE);

		sim_advance(sim, row->queue_time - MS);
		assert_wire(sim, sim->b_to_a, "");
		sim_advance(sim, 2 * MS);
		assert_wire(sim, sim->b_to_a, "rnr:0");
		release_pager(sim->b);
		sim_run(sim);
		assert_succeeds(sim->a->ep->send_cq, waiting.id);
		assert_memory_equal(waiting.area.start, sim->a->original, 2 * PAGE);
		assert_counters(sim->a, "rcvd_rnr_err=1 retransmitted_pkts=%zu",
				2 * PAGE / SIM_MTU);
		assert_counters(sim->b, "send_rnr_err=1 rx_write_requests=1 page_faults=2 "
					"page_faults_remote=2 page_faults_handled=1");
	}
}

static void responder_without_memory_to_wait_with_tries_again(void **state)
{
	struct sim *sim = paged_sim(state);
	struct heap *heap = &sim->b->heap;

	for (int reads = 0; reads < 2; reads++) {
		paged_case(sim, "reads %d", reads);

		struct area area = area_map(sim->b, ANONYMOUS);
		uint64_t id = region_post(region_over(&area),
					  reads ? UROCE_WR_READ : UROCE_WR_WRITE, 0, 8);

		heap->fail_at = heap->allocations + 1;
		stall_pager(sim->b);
		assert_true(heap->allocations >= heap->fail_at);
		assert_wire(sim, sim->b_to_a, reads ? "" : "rnr:0");
		release_pager(sim->b);
		sim_run(sim);
		assert_succeeds(sim->a->ep->send_cq, id);
		assert_memory_equal(area.start, sim->a->buffer, 8);
	}
}

static void hole_that_is_found_after_an_rnr_fails_the_retry(void **state)
{
	struct sim *sim = paged_sim(state);
	struct waiting waiting = start_waiting(sim->b, UROCE_WR_WRITE);

	assert_ok(munmap(waiting.area.start, PAGE));
	sim_advance(sim, QUEUE_TIME + MS);
	release_pager(sim->b);
	sim_run(sim);
	assert_wire(sim, sim->b_to_a, "rnr:0 nak_access:0");
	assert_completes(sim->a->ep->send_cq, waiting.id, UROCE_WC_REM_ACCESS_ERR);
}

static void inject_writes(const struct region *region, const struct sim_endpoint *ep,
			  uint32_t first, uint32_t count)
{
	for (uint32_t psn = first; psn < first + count; psn++)
		sim_inject(ep->node, WRITE_ONLY, .dest_qpn = ep->qpn, .psn = psn,
			   .va = region->iova, .key = region->key, .dma_length = 8, .length = 8);
}

static void buffers_of_queued_packets_are_freed_soon(void **state)
{
	struct sim *sim = paged_sim(state);
	struct area area = area_map(sim->b, ANONYMOUS);
	long blocks;

	sim_impersonate(sim->a);
	pager_stall(sim->b);
	inject_writes(region_over(&area), sim->b->ep, 0, 100);
	release_pager(sim->b);
	blocks = sim->b->heap.blocks;
	sim_advance(sim, 101 * MS);
	assert_int_equal(blocks - sim->b->heap.blocks, 100);
}

static void qp_queues_512_packets_and_then_answers_rnr(void **state)
{
	struct sim *sim = paged_sim(state);
	struct area area = area_map(sim->b, ANONYMOUS);
	struct region *region = region_over(&area);

	sim_impersonate(sim->a);
	pager_stall(sim->b);
	inject_writes(region, sim->b->ep, 0, 512);
	assert_wire(sim, sim->b_to_a, "");
	inject_writes(region, sim->b->ep, 512, 2);
	release_pager(sim->b);
	assert_wire(sim, sim->b_to_a, "rnr:0");
	assert_int_equal(area.start[0], 0);
	inject_writes(region, sim->b->ep, 0, 1);
	assert_int_equal(area.start[0], 0x5a);
	assert_int_equal(sim_counter(sim->b, "rx_write_requests"), 1);
}

static void engine_queues_4096_packets_and_then_answers_rnr(void **state)
{
	struct sim *sim = paged_sim(state);
	struct area area = area_map(sim->b, ANONYMOUS);
	struct region *region = region_over(&area);

	sim_impersonate(sim->a);
	pager_stall(sim->b);
	for (int i = 0; i < 8; i++) {
		struct sim_endpoint *ep = sim_endpoint_create(sim->b, 0);

		sim_connect(sim_endpoint_create(sim->a, 0), ep);
		inject_writes(region, ep, 0, 512);
	}
	assert_wire(sim, sim->b_to_a, "");
	inject_writes(region, sim->b->ep, 0, 1);
	assert_wire(sim, sim->b_to_a, "rnr:0");
	release_pager(sim->b);
	assert_int_equal(sim_counter(sim->b, "rx_write_requests"), 4096);
	assert_pages(region, .remote = 1, .fault_events = 1);
}

static void read_is_asked_for_again_if_its_landing_pages_go(void **state)
{
	struct sim *sim = paged_sim(state);
	struct area area = area_map(sim->a, ANONYMOUS);
	struct region *region = region_over(&area);
	uint64_t id;

	sim->attr.retry = 0;
	sim_reconnect(sim);
	sim->b->paused = 1;
	id = region_post(region, UROCE_WR_READ, 0, 2 * PAGE);
	sim_settle(sim);
	area_renew(&area, 1, 1);
	sim->b->paused = 0;
	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_memory_equal(area.start, sim->b->original, 2 * PAGE);
	assert_pages(region, .sq = 3, .fault_events = 2, .invalidations = 1,
		     .invalidation_events = 1);
}

static void *deregister(void *region)
{
	region_drop(region);
	return NULL;
}

static void deregistering_in_mid_fault_fails_the_request(void **state)
{
	struct sim *sim = paged_sim(state);

	FOR_EACH_WAIT(sim, node, opcode)
	{
		struct waiting waiting = start_case(node, opcode);
		struct uroce_mr_summary listed[2];
		pthread_t thread;

		assert_ok(pthread_create(&thread, NULL, deregister, waiting.region));
		await(uroce_device_list_mrs(node->device, 0, listed, 2) == 1);
		pager_release(node);
		assert_ok(pthread_join(thread, NULL));
		sim_settle(sim);
		assert_completes(sim->a->ep->send_cq, waiting.id, access_error_at(node, opcode));
		assert_non_null(strstr(sim_status(node->ep).detail, "names no region"));
		assert_int_equal(*(uint64_t *)waiting.area.start, 0);
	}
}

static void qp_that_ends_in_mid_fault_does_nothing_more(void **state)
{
	static const int endings[] = {UROCE_QP_RESET, UROCE_QP_ERROR, -1 /* destroyed */};
	struct sim *sim = paged_sim(state);

	FOR_EACH (ending, endings)
		FOR_EACH_WAIT(sim, node, opcode)
		{
			struct waiting waiting = start_case(node, opcode);

			if (*ending >= 0) {
				sim_set_state(node->ep, *ending);
			} else {
				uroce_qp_destroy(node->ep->qp);
				node->ep->qp = NULL;
			}
			release_pager(node);
			sim_advance(sim, 2 * QUEUE_TIME);
			assert_wire(sim, &node->port.out, "");
			assert_int_equal(*(uint64_t *)waiting.area.start, 0);
			if (node == sim->a && *ending == UROCE_QP_ERROR)
				assert_completes(sim->a->ep->send_cq, waiting.id,
						 UROCE_WC_WR_FLUSH_ERR);
			assert_empty(sim->a->ep->send_cq);
		}
}

static void fault_that_failed_before_a_reset_does_not_fail_a_later_request(void **state)
{
	struct sim *sim = paged_sim(state);

	FOR_EACH_WAIT(sim, node, opcode)
	{
		struct waiting waiting = start_case(node, opcode);

		assert_ok(munmap(waiting.area.start, AREA_BYTES));
		sim_set_state(sim->a->ep, UROCE_QP_RESET);
		sim_set_state(sim->b->ep, UROCE_QP_RESET);
		sim_connect(sim->a->ep, sim->b->ep);
		release_pager(node);
		area_renew(&waiting.area, 0, AREA_PAGES);
		region_use(waiting.region, opcode, 0, 8);
	}
}

static void gap_among_the_waiting_packets_closes(void **state)
{
	static const uint32_t psns[] = {2, 4, 3, 4};
	struct sim *sim = sim_restart(
		state, &(struct sim_config){.may_drop = {true, true}, .buffer_size = AREA_BYTES});
	struct region *region;
	struct area area;

	paged_sim(state);
	sim_drop_nth(sim->a_to_b, 1);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 2 * SIM_MTU);
	sim_run(sim);
	sim_clear(sim);
	area = area_map(sim->b, ANONYMOUS);
	region = region_over(&area);
	sim_impersonate(sim->b);
	pager_stall(sim->b);
	FOR_EACH (psn, psns)
		sim_inject(sim->b, WRITE_ONLY, .psn = *psn, .ack_request = true, .key = region->key,
			   .va = region->iova, .dma_length = 8, .length = 8, .reserved = SIM_OFFER);
	pager_await_stall(sim->b);
	release_pager(sim->b);
	assert_wire(sim, sim->b_to_a, "ack:4");
}

TOPIC("page_waits", paged_test(only_the_qp_that_faulted_waits),
      paged_test(requester_waits_as_long_as_it_takes_and_uses_no_retry),
      paged_test(queued_packets_keep_their_order_and_use_no_rnr_retry),
      paged_test(responder_answers_rnr_before_the_peer_times_out),
      paged_test(responder_without_memory_to_wait_with_tries_again),
      paged_test(hole_that_is_found_after_an_rnr_fails_the_retry),
      paged_test(buffers_of_queued_packets_are_freed_soon),
      paged_test(qp_queues_512_packets_and_then_answers_rnr),
      paged_test(engine_queues_4096_packets_and_then_answers_rnr),
      paged_test(read_is_asked_for_again_if_its_landing_pages_go),
      paged_test(deregistering_in_mid_fault_fails_the_request),
      paged_test(qp_that_ends_in_mid_fault_does_nothing_more),
      paged_test(fault_that_failed_before_a_reset_does_not_fail_a_later_request),
      paged_test(gap_among_the_waiting_packets_closes))
