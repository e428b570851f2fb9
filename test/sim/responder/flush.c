/* SPDX-License-Identifier: BSD-3-Clause */
/* Flushes: a FETH and a RETH, answered like an empty read. */
#include <sys/mman.h>
#include <unistd.h>

#include "disk.h"
#include "sim.h"

#define FILE_BYTES 0x40000
#define GLOBAL UROCE_FLUSH_GLOBAL
#define PERSISTENT UROCE_FLUSH_PERSISTENT
#define RANGE(length, placement) ((struct uroce_flush){length, placement, UROCE_FLUSH_RANGE})

static uint8_t *file;

/* The region of b becomes a file's mapping, and it and the QPs allow both kinds of flush. */
static int setup(void **state)
{
	int descriptor = memfd_create("flush", 0);
	struct sim *sim;

	sim_setup(state);
	sim = *state;
	disk = (struct disk){0};
	assert_ok(ftruncate(descriptor, FILE_BYTES));
	file = mmap(NULL, FILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
	close(descriptor);
	assert_ok(uroce_mr_reregister(&sim->b->mr, sim->b->pd, file, FILE_BYTES, sim->b->iova,
				      SIM_ALL_ACCESS | SIM_FLUSHES));
	sim->attr.access |= SIM_FLUSHES;
	sim_reconnect(sim);
	return 0;
}

static int teardown(void **state)
{
	disk.held_calls = 0;
	sim_teardown(state);
	return munmap(file, FILE_BYTES);
}

#define flush_test(function) cmocka_unit_test_setup_teardown(function, setup, teardown)

static uint64_t post_flush(struct sim *sim, uint32_t offset, struct uroce_flush flush)
{
	struct uroce_send_wr wr = sim_wr(sim->a, UROCE_WR_FLUSH, NULL, offset);

	wr.sge_count = 0;
	wr.flush = flush;
	assert_ok(uroce_post_send(sim->a->ep->qp, &wr));
	return wr.wr_id;
}

static void global_flush_is_one_packet_each_way(void **state)
{
	struct sim *sim = *state;
	const struct sim_packet *request;

	sim_enable_counters(sim->a, "tx_op_flush", true);
	sim_enable_counters(sim->b, "rx_op_flush", true);
	post_flush(sim, 16, RANGE(100000, GLOBAL));
	sim_run(sim);
	assert_wire(sim, sim->a_to_b, "flush:0");
	assert_wire(sim, sim->b_to_a, "data:0");
	request = &sim->a_to_b->log[0]->packet;
	assert_int_equal(request->feth, 0x01);
	assert_int_equal(request->va, sim->b->iova + 16);
	assert_int_equal(request->key, sim->b->key);
	assert_int_equal(request->dma_length, 100000);
	assert_int_equal(request->length, 0);
	assert_int_equal(sim->b_to_a->log[0]->packet.length, 0);
	assert_int_equal(assert_succeeds(sim->a->ep->send_cq, 1).opcode, UROCE_WC_FLUSH);
	assert_int_equal(disk.calls, 0);
	assert_counters(sim->a, "tx_op_flush=1");
	assert_counters(sim->b, "rx_flush_requests=1 rx_op_flush=1");
}

static void persistent_flush_syncs_its_range(void **state)
{
	struct sim *sim = *state;

	post_flush(sim, 0x10010, RANGE(5000, PERSISTENT));
	sim_run(sim);
	assert_wire(sim, sim->a_to_b, "flush:0");
	assert_wire(sim, sim->b_to_a, "data:0");
	assert_int_equal(sim->a_to_b->log[0]->packet.feth, 0x02);
	assert_succeeds(sim->a->ep->send_cq, 1);
	assert_int_equal(disk.calls, 1);
	assert_int_equal(disk.start, (uintptr_t)file + 0x10000);
	assert_int_equal(disk.length, 0x10 + 5000);
	assert_counters(sim->b, "rx_flush_requests=1");
	assert_int_equal(sim_counter(sim->b, "stalled_flush_ns") != 0, true);
}

TOPIC("flush", flush_test(global_flush_is_one_packet_each_way),
      flush_test(persistent_flush_syncs_its_range))
