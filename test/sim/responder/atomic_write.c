/* SPDX-License-Identifier: BSD-3-Clause */
/* Atomic writes: eight aligned bytes, stored once, and answered like an empty read. */
#include "sim.h"

#define VALUE UINT64_C(0x0102030405060708)

static void post_atomic_write(struct sim *sim, uint32_t offset)
{
	struct uroce_send_wr wr = sim_wr(sim->a, UROCE_WR_ATOMIC_WRITE, NULL, offset);

	wr.sge_count = 0;
	wr.swap = VALUE;
	assert_ok(uroce_post_send(sim->a->ep->qp, &wr));
}

static void value_is_stored_in_the_order_of_its_bytes(void **state)
{
	struct sim *sim = *state;

	sim_enable_counters(sim->a, "tx_op_atomic_write", true);
	sim_enable_counters(sim->b, "rx_op_atomic_write", true);
	post_atomic_write(sim, 16);
	sim_run(sim);
	assert_wire(sim, sim->a_to_b, "atomic_write:0");
	assert_wire(sim, sim->b_to_a, "data:0");
	assert_int_equal(sim->a_to_b->log[0]->packet.dma_length, 8);
	assert_memory_equal(sim->a_to_b->log[0]->packet.payload, &(uint64_t){VALUE}, 8);
	assert_int_equal(sim->b_to_a->log[0]->packet.length, 0);
	assert_int_equal(assert_succeeds(sim->a->ep->send_cq, 1).opcode, UROCE_WC_ATOMIC_WRITE);
	assert_int_equal(*sim_word(sim->b, 16), VALUE);
	memcpy(sim->b->buffer + 16, sim->b->original + 16, 8);
	assert_untouched(sim->b);
	assert_untouched(sim->a);
	assert_counters(sim->a, "tx_op_atomic_write=1");
	assert_counters(sim->b, "rx_atomic_requests=1 rx_op_atomic_write=1");
}

static void lost_request_is_sent_again(void **state)
{
	struct sim *sim = *state;

	sim_drop_nth(sim->a_to_b, 1);
	post_atomic_write(sim, 0);
	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, 1);
	assert_int_equal(*sim_word(sim->b, 0), VALUE);
	assert_counters(sim->a,
			"local_ack_timeout_err=1 completer_retry_err=1 retransmitted_pkts=1");
	assert_counters(sim->b, "rx_atomic_requests=1");
}

static void duplicate_is_answered_but_stores_nothing(void **state)
{
	struct sim *sim = *state;

	sim_drop_nth(sim->b_to_a, 1);
	post_atomic_write(sim, 0);
	sim_settle(sim);
	*sim_word(sim->b, 0) = 99;
	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, 1);
	assert_int_equal(*sim_word(sim->b, 0), 99);
	assert_wire(sim, sim->b_to_a, "data:0 data:0");
	assert_counters(sim->b, "rx_atomic_requests=1 duplicate_request=1");
}

static void region_without_remote_write_refuses_it(void **state)
{
	struct sim *sim = *state;
	struct sim_node *b = sim->b;

	assert_ok(uroce_mr_reregister(&b->mr, b->pd, b->buffer, 8, b->iova,
				      SIM_ALL_ACCESS & ~UROCE_ACCESS_REMOTE_WRITE));
	post_atomic_write(sim, 0);
	sim_run(sim);
	assert_completes(sim->a->ep->send_cq, 1, UROCE_WC_REM_ACCESS_ERR);
	assert_untouched(b);
}

static void anything_but_eight_aligned_bytes_is_invalid(void **state)
{
	static const struct {
		uint32_t offset, dma_length, length;
	} cases[] = {{4, 8, 8}, {0, 8, 4}, {0, 16, 8}, {0, 16, 16}, {0, 0, 0}};
	struct sim *sim = *state;

	sim_impersonate(sim->a);
	FOR_EACH (bad, cases) {
		sim_reconnect(sim);
		sim_inject(sim->b, ATOMIC_WRITE, .va = sim->b->iova + bad->offset,
			   .key = sim->b->key, .dma_length = bad->dma_length,
			   .length = bad->length);
		assert_wire(sim, sim->b_to_a, "nak_invalid:0");
		assert_untouched(sim->b);
	}
}

TOPIC("atomic_write", sim_test(value_is_stored_in_the_order_of_its_bytes),
      sim_test(lost_request_is_sent_again), sim_test(duplicate_is_answered_but_stores_nothing),
      sim_test(region_without_remote_write_refuses_it),
      sim_test(anything_but_eight_aligned_bytes_is_invalid))
