/* SPDX-License-Identifier: BSD-3-Clause */
/* Flushes: a FETH and a RETH, answered like an empty read once earlier writes are in place. */
#include "disk.h"
#include "paged.h"
#include "uroce_limits.h"

#define GLOBAL UROCE_FLUSH_GLOBAL
#define PERSISTENT UROCE_FLUSH_PERSISTENT
#define RANGE(length, placement) ((struct uroce_flush){length, placement, UROCE_FLUSH_RANGE})
#define WHOLE(placement) ((struct uroce_flush){0, placement, UROCE_FLUSH_MR})
#define FIRST_POLL (20 * US)

static int setup(void **state)
{
	disk = (struct disk){0};
	*state = NULL;
	sim_restart(state, &(struct sim_config){.persistent = true});
	return 0;
}

static int teardown(void **state)
{
	disk.is_stalled = false;
	return paged_teardown(state);
}

#define flush_test(function) cmocka_unit_test_setup_teardown(function, setup, teardown)

static int try_flush(struct sim_endpoint *ep, uint32_t key, uint64_t addr, struct uroce_flush flush)
{
	struct uroce_send_wr wr = sim_wr(ep->node, UROCE_WR_FLUSH, NULL, 0);

	wr.sge_count = 0;
	wr.remote_key = key;
	wr.remote_addr = addr;
	wr.flush = flush;
	return uroce_post_send(ep->qp, &wr);
}

static uint64_t post_flush(struct sim *sim, uint32_t offset, struct uroce_flush flush)
{
	assert_ok(try_flush(sim->a->ep, sim->b->key, sim->b->iova + offset, flush));
	return sim->last_wr_id;
}

/* Flushes over new QPs, and asserts the status. */
static void assert_flush(struct sim *sim, uint32_t key, uint64_t addr, struct uroce_flush flush,
			 enum uroce_wc_status status)
{
	sim_reconnect(sim);
	disk.ended = 0;
	assert_ok(try_flush(sim->a->ep, key, addr, flush));
	sim_run(sim);
	assert_completes(sim->a->ep->send_cq, sim->last_wr_id, status);
}

static void assert_one_sync(const uint8_t *start, size_t length)
{
	assert_int_equal(disk.ended, 1);
	assert_ptr_equal(disk.log[0].start, start);
	assert_int_equal(disk.log[0].length, length);
}

static void end_stall(struct sim *sim)
{
	disk.is_stalled = false;
	sim_run(sim);
}

static void global_flush_is_one_packet_each_way(void **state)
{
	struct sim *sim = *state;
	const struct sim_packet *request;

	sim_enable_counters(sim->a, "tx_op_flush", true);
	sim_enable_counters(sim->b, "rx_op_flush", true);
	post_flush(sim, 16, RANGE(100000, GLOBAL));
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_settle(sim);
	assert_wire(sim, sim->a_to_b, "flush:0 write:1");
	assert_wire(sim, sim->b_to_a, "data:0 ack:1");
	request = &sim->a_to_b->log[0]->packet;
	assert_int_equal(request->feth, 0x01);
	assert_int_equal(request->va, sim->b->iova + 16);
	assert_int_equal(request->key, sim->b->key);
	assert_int_equal(request->dma_length, 100000);
	assert_int_equal(request->length, 0);
	assert_int_equal(sim->b_to_a->log[0]->packet.length, 0);
	assert_int_equal(sim->b_to_a->log[0]->packet.msn, 1);
	assert_int_equal(assert_succeeds(sim->a->ep->send_cq, 1).opcode, UROCE_WC_FLUSH);
	assert_int_equal(disk.ended, 0);
	assert_counters(sim->a, "tx_op_flush=1");
	assert_counters(sim->b, "rx_flush_requests=1 rx_op_flush=1 rx_write_requests=1");
}

static void persistent_flush_syncs_its_range(void **state)
{
	struct sim *sim = *state;
	uint64_t began = sim->now;

	post_flush(sim, 0x10010, RANGE(5000, PERSISTENT));
	sim_run(sim);
	assert_wire(sim, sim->a_to_b, "flush:0");
	assert_wire(sim, sim->b_to_a, "data:0");
	assert_int_equal(sim->a_to_b->log[0]->packet.feth, 0x02);
	assert_succeeds(sim->a->ep->send_cq, 1);
	assert_one_sync(sim->b->buffer + 0x10000, 0x10 + 5000);
	assert_in_range(sim->now - began, FIRST_POLL, 2 * FIRST_POLL);
	assert_counters(sim->b, "rx_flush_requests=1 stalled_flush_ns=%lu stalled_page_fault_ns=0",
			sim->now - began);
}

static void flush_of_a_whole_region_ignores_its_range(void **state)
{
	struct sim *sim = *state;
	struct uroce_flush flush = {UINT32_MAX, GLOBAL | PERSISTENT, UROCE_FLUSH_MR};

	assert_flush(sim, sim->b->key, 1, flush, UROCE_WC_SUCCESS);
	assert_wire(sim, sim->a_to_b, "flush:0");
	assert_int_equal(sim->a_to_b->log[0]->packet.feth, 0x13);
	assert_one_sync(sim->b->buffer, SIM_BUFFER);
	assert_flush(sim, sim->b->key ^ 1, 0, flush, UROCE_WC_REM_ACCESS_ERR);
	assert_flush(sim, sim->b->key ^ 0x100, 0, flush, UROCE_WC_REM_ACCESS_ERR);
}

static void range_must_lie_in_the_region(void **state)
{
	static const struct {
		int64_t offset;
		uint32_t length;
		bool is_valid;
	} cases[] = {
		{0, SIM_BUFFER, true},	{SIM_BUFFER - 1, 1, true},
		{SIM_BUFFER, 0, true},	{0, SIM_BUFFER + 1, false},
		{-1, 1, false},		{SIM_BUFFER + 1, 0, false},
		{8, UINT32_MAX, false},
	};
	struct sim *sim = *state;

	FOR_EACH (each, cases)
		for (unsigned int placement = GLOBAL; placement <= PERSISTENT; placement++) {
			runner_case("%u bytes at %ld, type %u", each->length, each->offset,
				    placement);
			assert_flush(sim, sim->b->key, sim->b->iova + each->offset,
				     RANGE(each->length, placement),
				     each->is_valid ? UROCE_WC_SUCCESS : UROCE_WC_REM_ACCESS_ERR);
			assert_wire(sim, sim->b_to_a, each->is_valid ? "data:0" : "nak_access:0");
			assert_int_equal(disk.ended, each->is_valid && each->length != 0 &&
							     placement == PERSISTENT);
		}
	assert_flush(sim, sim->b->key ^ 1, sim->b->iova, RANGE(0, GLOBAL), UROCE_WC_REM_ACCESS_ERR);
}

/* Each pair of allowed and of requested placement types. The rights lie eight bits above those. */
static const struct {
	uint8_t rights, placement;
	bool is_allowed;
} pairings[] = {
	{0, 1, false}, {0, 2, false}, {0, 3, false}, {1, 1, true}, {1, 2, false}, {1, 3, false},
	{2, 1, false}, {2, 2, true},  {2, 3, false}, {3, 1, true}, {3, 2, true},  {3, 3, true},
};

static void region_must_allow_each_placement_type(void **state)
{
	struct sim *sim = *state;
	struct sim_node *b = sim->b;

	FOR_EACH (each, pairings) {
		runner_case("rights %u, type %u", each->rights, each->placement);
		assert_ok(uroce_mr_reregister(&b->mr, b->pd, b->buffer, SIM_BUFFER, b->iova,
					      SIM_ALL_ACCESS | each->rights << 8));
		assert_flush(sim, b->key, b->iova, RANGE(8, each->placement),
			     each->is_allowed ? UROCE_WC_SUCCESS : UROCE_WC_REM_ACCESS_ERR);
		assert_int_equal(sim_counter(b, "resp_remote_access_errors"), !each->is_allowed);
		assert_int_equal(sim_counter(b, "rx_flush_requests"), each->is_allowed);
	}
}

static void qp_must_allow_each_placement_type(void **state)
{
	struct sim *sim = *state;

	FOR_EACH (each, pairings) {
		runner_case("rights %u, type %u", each->rights, each->placement);
		sim->attr.access = SIM_ALL_REMOTE | each->rights << 8;
		assert_flush(sim, sim->b->key, sim->b->iova, RANGE(8, each->placement),
			     each->is_allowed ? UROCE_WC_SUCCESS : UROCE_WC_REM_INV_REQ_ERR);
	}
}

static void unknown_types_and_levels_are_invalid(void **state)
{
	static const struct uroce_flush flushes[] = {
		{8, 0, 0}, {8, 4, 0}, {8, 9, 0}, {8, 1, 2}, {8, 1, 3}};
	struct sim *sim = *state;

	sim_impersonate(sim->a);
	FOR_EACH (flush, flushes) {
		sim_reconnect(sim);
		assert_int_equal(try_flush(sim->a->ep, sim->b->key, sim->b->iova, *flush), -EINVAL);
		sim_inject(sim->b, FLUSH, .feth = flush->selectivity << 4 | flush->placement,
			   .va = sim->b->iova, .key = sim->b->key, .dma_length = 8);
		assert_wire(sim, sim->b_to_a, "nak_invalid:0");
	}
	runner_case("reserved bits");
	sim_reconnect(sim);
	sim_inject(sim->b, FLUSH, .feth = 0xffffffc1, .va = sim->b->iova, .key = sim->b->key);
	assert_wire(sim, sim->b_to_a, "data:0");
}

static void unreliable_qps_have_no_flush(void **state)
{
	struct sim *sim = *state;

	for (enum uroce_qp_type type = UROCE_QP_UC; type <= UROCE_QP_UD; type++) {
		sim_reconnect_as(sim, type);
		assert_int_equal(try_flush(sim->a->ep, sim->b->key, 0, WHOLE(GLOBAL)), -EINVAL);
	}
}

static void lost_request_is_sent_again_unchanged(void **state)
{
	struct sim *sim = *state;

	sim_drop_nth(sim->a_to_b, 1);
	post_flush(sim, 0x10000, RANGE(9000, PERSISTENT));
	sim_run(sim);
	assert_wire(sim, sim->a_to_b, "flush:0 flush:0");
	assert_succeeds(sim->a->ep->send_cq, 1);
	assert_one_sync(sim->b->buffer + 0x10000, 9000);
	assert_counters(sim->a,
			"local_ack_timeout_err=1 completer_retry_err=1 retransmitted_pkts=1");
	assert_counters(sim->b, "rx_flush_requests=1");
}

static void duplicate_is_answered_without_another_sync(void **state)
{
	struct sim *sim = *state;

	sim_drop_nth(sim->b_to_a, 1);
	post_flush(sim, 0, RANGE(8, PERSISTENT));
	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, 1);
	assert_wire(sim, sim->b_to_a, "data:0 data:0");
	assert_one_sync(sim->b->buffer, 8);
	assert_counters(sim->b, "rx_flush_requests=1 duplicate_request=1");
}

static void flush_waits_for_a_lost_write(void **state)
{
	struct sim *sim = *state;

	sim_drop_nth(sim->a_to_b, 1);
	disk.is_stalled = true;
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 100);
	post_flush(sim, 0, RANGE(100, PERSISTENT));
	sim_step(sim->a);
	sim_step(sim->b);
	disk_catch_up(sim);
	assert_int_equal(disk.waiting, 0);
	end_stall(sim);
	assert_wire(sim, sim->a_to_b, "write:0 flush:1 write:0 flush:1");
	assert_wire(sim, sim->b_to_a, "nak_seq:0 ack:0 data:1");
	assert_landed(sim->b, 0, 100);
}

static void later_ack_does_not_complete_a_flush(void **state)
{
	struct sim *sim = *state;

	sim_drop_nth(sim->b_to_a, 1);
	post_flush(sim, 0, RANGE(8, GLOBAL));
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_settle(sim);
	assert_wire(sim, sim->a_to_b, "flush:0 write:1 flush:0 write:1");
	assert_succeeds(sim->a->ep->send_cq, 1);
	assert_int_equal(sim_counter(sim->a, "implied_nak_seq_err"), 1);
}

static void slow_disk_holds_up_only_the_requests_behind_the_flush(void **state)
{
	struct sim *sim = *state;
	struct sim_endpoint *other = sim_endpoint_create(sim->a, 0);

	sim_connect(other, sim_endpoint_create(sim->b, 0));
	disk.is_stalled = true;
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 100);
	post_flush(sim, 0, RANGE(100, PERSISTENT));
	sim_post(sim->a->ep, UROCE_WR_WRITE, 200, 100);
	sim_advance(sim, 50 * MS);
	sim_post(other, UROCE_WR_WRITE, 100, 100);
	assert_ok(try_flush(other, sim->b->key, 0, WHOLE(GLOBAL)));
	sim_settle(sim);
	assert_succeeds(other->send_cq, 4);
	assert_succeeds(other->send_cq, 5);
	assert_succeeds(sim->a->ep->send_cq, 1);
	assert_empty(sim->a->ep->send_cq);
	assert_landed(sim->b, 0, 200);
	end_stall(sim);
	assert_succeeds(sim->a->ep->send_cq, 2);
	assert_succeeds(sim->a->ep->send_cq, 3);
	assert_landed(sim->b, 0, 300);
	assert_counters(sim->a, "retransmitted_pkts=0");
}

static void rnr_naks_keep_the_requester_waiting_for_a_slow_disk(void **state)
{
	struct sim *sim = *state;

	sim->attr.retry = 0;
	sim_reconnect(sim);
	disk.is_stalled = true;
	post_flush(sim, 0, RANGE(8, PERSISTENT));
	sim_advance(sim, SIM_TIMEOUT / 4 + 2 * MS);
	assert_wire(sim, sim->b_to_a, "rnr:0");
	sim_advance(sim, 20 * SIM_TIMEOUT);
	assert_int_equal(disk.waiting, 1);
	end_stall(sim);
	assert_succeeds(sim->a->ep->send_cq, 1);
	assert_one_sync(sim->b->buffer, 8);
	assert_int_equal(sim_counter(sim->a, "local_ack_timeout_err"), 0);
	assert_true(sim_counter(sim->b, "stalled_flush_ns") > 20 * SIM_TIMEOUT);
}

static void requester_without_rnr_retries_gets_all_its_timeouts(void **state)
{
	struct sim *sim = *state;

	sim->attr.rnr_retry = 0;
	sim_reconnect(sim);
	disk.is_stalled = true;
	post_flush(sim, 0, RANGE(8, PERSISTENT));
	sim_advance(sim, 7 * SIM_TIMEOUT + SIM_TIMEOUT / 8);
	end_stall(sim);
	assert_succeeds(sim->a->ep->send_cq, 1);
	assert_one_sync(sim->b->buffer, 8);
	assert_counters(sim->b, "rx_flush_requests=1 duplicate_request=7");
}

static void process_of_the_same_device_waits_for_any_time(void **state)
{
	struct sim *sim =
		sim_restart(state, &(struct sim_config){.persistent = true, .shared_device = true});

	sim->attr.rnr_retry = 0;
	sim_reconnect(sim);
	disk.is_stalled = true;
	post_flush(sim, 0, RANGE(8, PERSISTENT));
	sim_advance(sim, 30 * SECONDS);
	end_stall(sim);
	assert_succeeds(sim->a->ep->send_cq, 1);
	assert_int_equal(sim_counter(sim->b, "send_rnr_err"), 0);
}

/* The form of each logged flush's ICRC: "s" for the standard's, and "r" for rxe's. */
static void assert_icrcs(const struct sim *sim, const char *expected)
{
	char forms[32] = "";

	assert_in_range(sim->a_to_b->count, 0, sizeof(forms) - 1);
	for (unsigned int i = 0; i < sim->a_to_b->count; i++)
		forms[i] = sim->a_to_b->log[i]->packet.has_rxe_icrc ? 'r' : 's';
	assert_string_equal(forms, expected);
}

static void unanswered_flush_tries_both_icrcs(void **state)
{
	struct sim *sim = *state;

	sim->a_to_b->cut = true;
	post_flush(sim, 0, RANGE(8, GLOBAL));
	sim_run(sim);
	assert_icrcs(sim, "ssrrssrr");
	assert_completes(sim->a->ep->send_cq, 1, UROCE_WC_RETRY_EXC_ERR);
}

static void qp_keeps_the_icrc_that_was_answered(void **state)
{
	struct sim *sim = *state;

	sim_drop_nth(sim->a_to_b, 1);
	sim_drop_nth(sim->a_to_b, 2);
	for (uint64_t id = 1; id <= 2; id++) {
		post_flush(sim, 0, RANGE(8, GLOBAL));
		sim_run(sim);
		assert_succeeds(sim->a->ep->send_cq, id);
	}
	assert_icrcs(sim, "ssrr");

	sim_reconnect(sim);
	post_flush(sim, 0, RANGE(8, GLOBAL));
	sim_run(sim);
	sim->a_to_b->cut = true;
	post_flush(sim, 0, RANGE(8, GLOBAL));
	sim_run(sim);
	assert_icrcs(sim, "sssssssss");
}

static void only_a_flush_may_have_the_icrc_of_rxe(void **state)
{
	struct sim *sim = *state;

	sim_impersonate(sim->a);
	sim_inject(sim->b, READ_REQUEST, .has_rxe_icrc = true);
	sim_inject(sim->b, FLUSH, .feth = 0x11, .key = sim->b->key, .has_rxe_icrc = true);
	assert_wire(sim, sim->b_to_a, "data:0");
	assert_counters(sim->b, "rx_flush_requests=1 drop_bad_icrc=1");
}

/* The next two do what the requester of rxe does. */
static void retry_without_its_address_finds_the_sync(void **state)
{
	struct sim *sim = *state;

	sim_impersonate(sim->a);
	disk.is_stalled = true;
	sim_inject(sim->b, FLUSH, .feth = 2, .va = sim->b->iova, .key = sim->b->key,
		   .dma_length = 8);
	sim_advance(sim, SIM_TIMEOUT);
	end_stall(sim);
	sim_inject(sim->b, FLUSH, .feth = 2, .va = 0, .key = sim->b->key, .dma_length = 8);
	assert_wire(sim, sim->b_to_a, "rnr:0 data:0");
	assert_one_sync(sim->b->buffer, 8);
}

static void flushes_beyond_max_dest_rd_atomic_wait_for_a_resource(void **state)
{
	struct sim *sim = *state;

	sim->attr.max_dest_rd_atomic = 1;
	sim_reconnect(sim);
	post_flush(sim, 0, RANGE(8, GLOBAL));
	post_flush(sim, 0, RANGE(8, GLOBAL));
	post_flush(sim, 0, RANGE(8, PERSISTENT));
	sim_post(sim->a->ep, UROCE_WR_READ, 0, 8);
	sim_run(sim);
	assert_wire(sim, sim->a_to_b, "flush:0 flush:1 flush:2 read:3");
	assert_wire(sim, sim->b_to_a, "data:0 data:1 data:2 data:3");
	sim->attr.max_dest_rd_atomic = 0;
	assert_flush(sim, sim->b->key, 0, WHOLE(GLOBAL), UROCE_WC_REM_INV_REQ_ERR);
}

static void requester_counts_flushes_against_max_rd_atomic(void **state)
{
	struct sim *sim = *state;

	sim->attr.max_rd_atomic = 2;
	sim_reconnect(sim);
	for (unsigned int i = 0; i < 3; i++)
		post_flush(sim, 0, RANGE(8, GLOBAL));
	sim_step(sim->a);
	assert_wire(sim, sim->a_to_b, "flush:0 flush:1");
	sim_run(sim);
	assert_wire(sim, sim->b_to_a, "data:0 data:1 data:2");
}

static void failed_sync_fails_both_qps(void **state)
{
	struct sim *sim = *state;

	disk.error = EIO;
	post_flush(sim, 0, RANGE(8, PERSISTENT));
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_run(sim);
	assert_wire(sim, sim->b_to_a, "nak_operation:0");
	assert_completes(sim->a->ep->send_cq, 1, UROCE_WC_REM_OP_ERR);
	assert_string_equal(sim_status(sim->b->ep).reason, "flush_failed");
	assert_non_null(strstr(sim_status(sim->b->ep).detail, "Input/output error"));
	assert_untouched(sim->b);
	assert_int_equal(sim_counter(sim->b, "rx_flush_requests"), 0);
}

static void qps_can_end_while_their_syncs_wait_or_run(void **state)
{
	struct sim *sim = *state;

	disk.is_stalled = true;
	for (unsigned int i = 1; i <= 2 * SYNC_THREADS; i++) {
		post_flush(sim, 0, RANGE(8, PERSISTENT));
		sim_settle(sim);
		await(disk.waiting == i || disk.waiting == SYNC_THREADS);
		sim_reconnect(sim);
	}
	end_stall(sim);
	await(disk.ended == SYNC_THREADS);
	assert_flush(sim, sim->b->key, 0, WHOLE(PERSISTENT), UROCE_WC_SUCCESS);
	assert_one_sync(sim->b->buffer, SIM_BUFFER);
}

static void region_that_goes_during_the_sync_fails_the_flush(void **state)
{
	struct sim *sim = *state;

	disk.is_stalled = true;
	post_flush(sim, 0, RANGE(8, PERSISTENT));
	sim_settle(sim);
	assert_ok(uroce_mr_deregister(sim->b->mr));
	sim->b->mr = NULL;
	end_stall(sim);
	assert_completes(sim->a->ep->send_cq, 1, UROCE_WC_REM_ACCESS_ERR);
}

static void only_shared_mappings_of_files_can_be_persistent(void **state)
{
	struct sim *sim = *state;
	struct area area;
	struct uroce_mr *mr;

	for (enum backing backing = 0; backing < BACKINGS; backing++) {
		bool is_volatile = backing == ANONYMOUS || backing == PRIVATE_FILE;

		paged_case(sim, "backing %u", backing);
		area = area_map(sim->b, backing);
		region_at(sim->b, area.start, AREA_BYTES, UROCE_ACCESS_FLUSH_GLOBAL);
		assert_int_equal(
			uroce_mr_register(sim->b->pd, area.start, AREA_BYTES, 0, SIM_FLUSHES, &mr),
			is_volatile ? -EINVAL : 0);
		if (!is_volatile)
			assert_ok(uroce_mr_deregister(mr));
	}
	paged_case(sim, "a file with an anonymous part");
	area = area_map(sim->b, DISK_FILE);
	area_renew(&(struct area){sim->b, area.start, -1, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS},
		   16, 16);
	assert_int_equal(uroce_mr_register(sim->b->pd, area.start, AREA_BYTES, 0, SIM_FLUSHES, &mr),
			 -EINVAL);
}

static void replaced_pages_fail_a_persistent_flush(void **state)
{
	struct sim *sim = *state;
	struct area area = area_map(sim->b, DISK_FILE);
	struct region *region = region_at(sim->b, area.start, AREA_BYTES, SIM_FLUSHES);

	disk.is_stalled = true;
	assert_ok(try_flush(sim->a->ep, region->key, 0, WHOLE(PERSISTENT)));
	sim_settle(sim);
	area_renew(&area, 16, 16);
	end_stall(sim);
	assert_completes(sim->a->ep->send_cq, 1, UROCE_WC_REM_ACCESS_ERR);

	assert_flush(sim, region->key, region->iova, RANGE(16 * PAGE, PERSISTENT),
		     UROCE_WC_SUCCESS);
	assert_flush(sim, region->key, region->iova, RANGE(16 * PAGE + 1, PERSISTENT),
		     UROCE_WC_REM_ACCESS_ERR);
	assert_int_equal(disk.ended, 0);
	assert_flush(sim, region->key, 0, WHOLE(GLOBAL), UROCE_WC_SUCCESS);
}

static void on_demand_region_is_checked_at_each_flush(void **state)
{
	struct sim *sim = paged_sim(state);
	struct area file = area_map(sim->b, MEMORY_FILE), anonymous = area_map(sim->b, ANONYMOUS);
	uint32_t key = sim->b->key;
	struct uroce_flush flush = RANGE(AREA_BYTES, PERSISTENT);

	assert_ok(uroce_mr_reregister(&sim->b->mr, sim->b->pd, NULL, SIZE_MAX, 0,
				      ON_DEMAND | SIM_FLUSHES));
	assert_flush(sim, key, (uintptr_t)file.start, flush, UROCE_WC_SUCCESS);
	assert_one_sync(file.start, AREA_BYTES);
	assert_int_equal(resident_pages(file.start, AREA_BYTES), 0);
	assert_flush(sim, key, (uintptr_t)anonymous.start, RANGE(8, GLOBAL), UROCE_WC_SUCCESS);
	assert_flush(sim, key, (uintptr_t)anonymous.start, flush, UROCE_WC_REM_ACCESS_ERR);
	assert_non_null(strstr(sim_status(sim->b->ep).detail, "no shared mapping of a file"));
	assert_flush(sim, key, 0, WHOLE(GLOBAL), UROCE_WC_SUCCESS);
	assert_flush(sim, key, 0, WHOLE(PERSISTENT), UROCE_WC_REM_ACCESS_ERR);
	assert_ok(munmap(file.start + 16 * PAGE, 16 * PAGE));
	assert_flush(sim, key, (uintptr_t)file.start, flush, UROCE_WC_REM_ACCESS_ERR);
}

static void flush_waits_behind_a_write_that_faults(void **state)
{
	struct sim *sim = paged_sim(state);
	struct area area = area_map(sim->b, SHARED);
	struct region *region = region_at(sim->b, area.start, AREA_BYTES, ON_DEMAND | SIM_FLUSHES);

	pager_stall(sim->b);
	region_post(region, UROCE_WR_WRITE, 0, 100);
	assert_ok(try_flush(sim->a->ep, region->key, 0, WHOLE(PERSISTENT)));
	sim_advance(sim, MS);
	assert_int_equal(disk.ended, 0);
	pager_release(sim->b);
	sim_run(sim);
	assert_wire(sim, sim->b_to_a, "ack:0 data:1");
	assert_one_sync(area.start, AREA_BYTES);
}

static void window_has_rights_and_a_range_of_its_own(void **state)
{
	struct sim *sim = *state;
	struct sim_node *b = sim->b;
	struct uroce_mw *window = sim_window(b, UROCE_MW_TYPE_1);
	struct uroce_mw_binding binding = sim_binding(b, window, 0x10000, 100);

	sim_post_bind(b->ep, &binding);
	sim_run(sim);
	assert_flush(sim, binding.key, binding.addr, RANGE(100, PERSISTENT), UROCE_WC_SUCCESS);
	assert_one_sync(b->buffer + 0x10000, 100);
	assert_flush(sim, binding.key, 0, WHOLE(PERSISTENT), UROCE_WC_SUCCESS);
	assert_one_sync(b->buffer, SIM_BUFFER);
	assert_flush(sim, binding.key, binding.addr, RANGE(101, GLOBAL), UROCE_WC_REM_ACCESS_ERR);

	sim_reconnect(sim);
	binding.access = UROCE_ACCESS_FLUSH_PERSISTENT;
	sim_post_bind(b->ep, &binding);
	sim_run(sim);
	assert_flush(sim, binding.key, 0, WHOLE(PERSISTENT), UROCE_WC_SUCCESS);
	assert_flush(sim, binding.key, 0, WHOLE(GLOBAL | PERSISTENT), UROCE_WC_REM_ACCESS_ERR);
}

static void window_is_persistent_only_if_its_region_is(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){0});
	struct uroce_mw_binding binding =
		sim_binding(sim->b, sim_window(sim->b, UROCE_MW_TYPE_1), 0, 8);

	binding.access |= UROCE_ACCESS_FLUSH_PERSISTENT;
	sim_post_bind(sim->b->ep, &binding);
	sim_run(sim);
	assert_completes(sim->b->ep->send_cq, 1, UROCE_WC_MW_BIND_ERR);
}

TOPIC("flush", flush_test(global_flush_is_one_packet_each_way),
      flush_test(persistent_flush_syncs_its_range),
      flush_test(flush_of_a_whole_region_ignores_its_range),
      flush_test(range_must_lie_in_the_region), flush_test(region_must_allow_each_placement_type),
      flush_test(qp_must_allow_each_placement_type),
      flush_test(unknown_types_and_levels_are_invalid), flush_test(unreliable_qps_have_no_flush),
      flush_test(lost_request_is_sent_again_unchanged),
      flush_test(duplicate_is_answered_without_another_sync),
      flush_test(flush_waits_for_a_lost_write), flush_test(later_ack_does_not_complete_a_flush),
      flush_test(slow_disk_holds_up_only_the_requests_behind_the_flush),
      flush_test(rnr_naks_keep_the_requester_waiting_for_a_slow_disk),
      flush_test(requester_without_rnr_retries_gets_all_its_timeouts),
      flush_test(process_of_the_same_device_waits_for_any_time),
      flush_test(unanswered_flush_tries_both_icrcs),
      flush_test(qp_keeps_the_icrc_that_was_answered),
      flush_test(only_a_flush_may_have_the_icrc_of_rxe),
      flush_test(retry_without_its_address_finds_the_sync),
      flush_test(flushes_beyond_max_dest_rd_atomic_wait_for_a_resource),
      flush_test(requester_counts_flushes_against_max_rd_atomic),
      flush_test(failed_sync_fails_both_qps), flush_test(qps_can_end_while_their_syncs_wait_or_run),
      flush_test(region_that_goes_during_the_sync_fails_the_flush),
      flush_test(only_shared_mappings_of_files_can_be_persistent),
      flush_test(replaced_pages_fail_a_persistent_flush),
      flush_test(on_demand_region_is_checked_at_each_flush),
      flush_test(flush_waits_behind_a_write_that_faults),
      flush_test(window_has_rights_and_a_range_of_its_own),
      flush_test(window_is_persistent_only_if_its_region_is))
