/* SPDX-License-Identifier: BSD-3-Clause */
/* Two uroce ends resend only what was lost, and a standard peer sees only the standard. */
#include "sim.h"
#include "uroce_limits.h"

#define AT 0x8000

static struct sim *start(void **state, bool a_may_drop, bool b_may_drop)
{
	return sim_restart(state, &(struct sim_config){.may_drop = {a_may_drop, b_may_drop}});
}

/* No time passes, so neither a probe nor a timeout helps. */
static void transfer(struct sim *sim, enum uroce_wr_opcode opcode, unsigned int packets)
{
	uint64_t id = sim_post(sim->a->ep, opcode, AT, packets * SIM_MTU);

	sim_settle(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
}

/* After this, both ends know that the other is uroce, and the next PSN is 3. */
static struct sim *start_agreed(void **state)
{
	struct sim *sim = start(state, true, true);

	sim_drop_nth(sim->a_to_b, 2);
	transfer(sim, UROCE_WR_WRITE, 3);
	sim_clear(sim);
	return sim;
}

static void first_loss_is_resent_alone(void **state)
{
	struct sim *sim = start(state, true, true);

	sim_drop_nth(sim->a_to_b, 2);
	transfer(sim, UROCE_WR_WRITE, 5);
	assert_wire(sim, sim->a_to_b,
		    "write_first:0 write_middle:1 write_middle:2 write_middle:3 write_last:4 "
		    "write_middle:1");
	assert_wire(sim, sim->b_to_a, "nak_seq:1 ack:4");
	assert_counters(sim->a, "rcvd_seq_err=1 completer_retry_err=1 retransmitted_pkts=1");
	assert_counters(sim->b, "rx_write_requests=1 out_of_seq_request=1 out_of_sequence=3");
	assert_landed(sim->b, AT, 5 * SIM_MTU);
}

static void one_sack_names_several_gaps(void **state)
{
	struct sim *sim = start_agreed(state);

	sim_drop_nth(sim->a_to_b, 2);
	sim_drop_nth(sim->a_to_b, 4);
	sim_drop_nth(sim->a_to_b, 5);
	transfer(sim, UROCE_WR_WRITE, 6);
	assert_wire(sim, sim->b_to_a, "sack:4 ack:8");
	assert_counters(sim->a, "rcvd_seq_err=2 completer_retry_err=1 retransmitted_pkts=3");
	assert_counters(sim->b, "rx_write_requests=1 out_of_seq_request=2 out_of_sequence=2");
	assert_landed(sim->b, AT, 6 * SIM_MTU);
}

static void held_requests_are_executed_in_order(void **state)
{
	struct sim *sim = start(state, true, true);
	uint64_t receives[3];

	for (unsigned int i = 0; i < COUNT_OF(receives); i++)
		receives[i] = sim_post_recv(sim->b->ep, AT + i * 8, 8);
	sim_drop_nth(sim->a_to_b, 1);
	for (unsigned int i = 0; i < COUNT_OF(receives); i++)
		sim_post(sim->a->ep, UROCE_WR_SEND, AT + i * 8, 8);
	sim_settle(sim);
	assert_wire(sim, sim->a_to_b, "send:0 send:1 send:2 send:0");
	FOR_EACH (id, receives)
		assert_succeeds(sim->b->ep->recv_cq, *id);
	assert_landed(sim->b, AT, 24);
}

static void lost_read_response_is_asked_for_alone(void **state)
{
	struct sim *sim = start_agreed(state);

	memcpy(sim->b->buffer, sim->b->original, SIM_BUFFER);
	sim_drop_nth(sim->b_to_a, 2);
	transfer(sim, UROCE_WR_READ, 4);
	assert_wire(sim, sim->a_to_b, "read:3 read:4");
	assert_wire(sim, sim->b_to_a,
		    "data_first:3 data_middle:4 data_middle:5 data_last:6 data_first:4");
	assert_landed(sim->a, AT, 4 * SIM_MTU);
}

static void lost_tail_costs_one_probe(void **state)
{
	struct sim *sim = start_agreed(state);
	uint64_t id = sim_post(sim->a->ep, UROCE_WR_WRITE, AT, 8 * SIM_MTU);

	sim_drop_nth(sim->a_to_b, 8);
	sim_advance(sim, SIM_TIMEOUT / 50);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_counters(sim->a, "loss_probes=1 retransmitted_pkts=1");
}

static void assert_standard_opcodes(const struct sim_lane *lane)
{
	for (unsigned int i = 0; i < lane->count; i++)
		assert_in_range(lane->log[i]->packet.opcode, SEND_FIRST, FETCH_ADD);
}

static void standard_peer_gets_go_back_n(void **state)
{
	for (unsigned int standard = 0; standard < 2; standard++) {
		struct sim *sim = start(state, standard != 0, standard != 1);

		runner_case("node %u is standard", standard);
		sim_drop_nth(sim->a_to_b, 2);
		transfer(sim, UROCE_WR_WRITE, 3);
		assert_wire(
			sim, sim->a_to_b,
			"write_first:0 write_middle:1 write_last:2 write_middle:1 write_last:2");
		assert_counters(sim->b,
				"rx_write_requests=1 out_of_seq_request=1 out_of_sequence=1");
		sim_clear(sim);
		sim_drop_nth(sim->b_to_a, 2);
		transfer(sim, UROCE_WR_READ, 3);
		assert_wire(sim, sim->b_to_a,
			    "data_first:3 data_middle:4 data_last:5 data_first:4 data_last:5");
		sim_impair(sim->a_to_b, 5, 0, 0, 1);
		sim_impair(sim->b_to_a, 5, 0, 0, 2);
		sim_post(sim->a->ep, UROCE_WR_WRITE, 0, SIM_BUFFER);
		sim_post(sim->a->ep, UROCE_WR_READ, 0, SIM_BUFFER);
		sim_run(sim);
		assert_state(sim->a->ep, UROCE_QP_RTS);
		assert_standard_opcodes(sim->a_to_b);
		assert_standard_opcodes(sim->b_to_a);
	}
}

static void bit_for_adaptive_routing_is_no_offer(void **state)
{
	struct sim *sim = start(state, true, true);

	sim_impersonate(sim->b);
	sim_inject(sim->b, READ_REQUEST, .psn = 1, .reserved = 0x40);
	sim_inject(sim->b, READ_REQUEST, .psn = 2, .reserved = 0x40);
	sim_inject(sim->b, READ_REQUEST, .psn = 0, .reserved = 0x40);
	sim_inject(sim->b, READ_REQUEST, .psn = 0, .reserved = 0x40);
	sim_inject(sim->b, READ_REQUEST, .psn = 2, .reserved = 0x40);
	assert_wire(sim, sim->b_to_a, "nak_seq:0 data:0 data:0 nak_seq:1");
}

static void qp_without_retries_fails_at_its_first_loss(void **state)
{
	struct sim *sim = start(state, true, true);
	uint64_t id;

	sim->attr.retry = 0;
	sim_reconnect(sim);
	sim_drop_nth(sim->a_to_b, 2);
	id = sim_post(sim->a->ep, UROCE_WR_WRITE, AT, 3 * SIM_MTU);
	sim_settle(sim);
	assert_completes(sim->a->ep->send_cq, id, UROCE_WC_RETRY_EXC_ERR);
}

static void peer_that_leaves_a_gap_keeps_no_buffer(void **state)
{
	struct sim *sim = start(state, true, true);
	unsigned long blocks;

	sim_impersonate(sim->b);
	blocks = sim->b->heap.blocks;
	for (uint32_t psn = 1; psn < 2 * MAX_RECOVERY_SPAN; psn++)
		sim_inject(sim->b, SEND_ONLY, .psn = psn, .length = 8, .reserved = SIM_OFFER);
	assert_in_range(sim->b->heap.blocks - blocks, 1, MAX_RECOVERY_SPAN + 2);
	sim_advance(sim, 3 * SECONDS);
	/* The QP keeps its struct qp_wait. */
	assert_int_equal(sim->b->heap.blocks, blocks + 1);
}

/* Long messages fill the windows, which the model's short ones don't. */
static void transfer_under_loss(struct sim *sim, uint64_t *seed)
{
	uint64_t words = *sim_word(sim->b, SIM_BUFFER - 8);
	size_t part = SIM_BUFFER / 4;

	for (unsigned int round = 0; round < 10; round++) {
		uint32_t written = 1 + random_below(seed, part),
			 read = 1 + random_below(seed, part);
		uint64_t first = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, written);

		sim_post(sim->a->ep, UROCE_WR_READ, part, read);
		sim_post(sim->a->ep, UROCE_WR_FETCH_ADD, SIM_BUFFER - 8, 8);
		sim_post(sim->a->ep, UROCE_WR_READ, 2 * part, part);
		sim_post(sim->a->ep, UROCE_WR_WRITE, 0, written);
		sim_run(sim);
		for (uint64_t id = first; id <= sim->last_wr_id; id++)
			assert_succeeds(sim->a->ep->send_cq, id);
		assert_int_equal(*sim_word(sim->a, SIM_BUFFER - 8), words++);
		assert_memory_equal(sim->b->buffer, sim->a->original, written);
		assert_memory_equal(sim->a->buffer + part, sim->b->original + part, read);
		assert_memory_equal(sim->a->buffer + 2 * part, sim->b->original + 2 * part, part);
		memcpy(sim->a->buffer, sim->a->original, SIM_BUFFER - 8);
		memcpy(sim->b->buffer, sim->b->original, SIM_BUFFER - 8);
	}
}

static void long_messages_survive_any_loss(void **state)
{
	for (uint64_t run = 0; run < 300; run++) {
		uint64_t seed = run;
		struct sim *sim = start(state, true, run % 8 != 0);
		unsigned int disorder = run % 3 == 0 ? 3 : 0;

		runner_case("run %u", (unsigned int)run);
		sim->attr.mtu = run % 2 ? 256 : SIM_MTU;
		sim->attr.max_rd_atomic = 1 << random_below(&seed, 3);
		sim_reconnect(sim);
		sim_impair(sim->a_to_b, random_below(&seed, 12), disorder, disorder, run);
		sim_impair(sim->b_to_a, random_below(&seed, 12), disorder, disorder, ~run);
		transfer_under_loss(sim, &seed);
	}
}

TOPIC("selective", sim_test(first_loss_is_resent_alone), sim_test(one_sack_names_several_gaps),
      sim_test(held_requests_are_executed_in_order),
      sim_test(lost_read_response_is_asked_for_alone), sim_test(lost_tail_costs_one_probe),
      sim_test(standard_peer_gets_go_back_n), sim_test(bit_for_adaptive_routing_is_no_offer),
      sim_test(qp_without_retries_fails_at_its_first_loss),
      sim_test(peer_that_leaves_a_gap_keeps_no_buffer), sim_test(long_messages_survive_any_loss))
