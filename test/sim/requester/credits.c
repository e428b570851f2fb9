/* SPDX-License-Identifier: BSD-3-Clause */
/* End-to-end credits, which adapters give in their ACKs. The test plays node b. */
#include "sim.h"

/* Injects the first credit count as an adapter does: in an ACK of the PSN before the first. */
static struct sim *start_with_credits(void **state, uint8_t code)
{
	struct sim *sim = *state;

	sim_reconnect(sim);
	sim_impersonate(sim->b);
	sim_inject(sim->a, ACKNOWLEDGE, .psn = -1, .syndrome = code);
	return sim;
}

static void post_requests(struct sim *sim, enum uroce_wr_opcode opcode, unsigned int count)
{
	while (count-- > 0)
		sim_post(sim->a->ep, opcode, 0, 8);
	sim_settle(sim);
}

static void each_code_allows_its_number_of_messages(void **state)
{
	/* Beyond these, the window is the limit. */
	static const unsigned int credits[] = {0,  1,  2,  3,  4,  6,  8,   12,
					       16, 24, 32, 48, 64, 96, 128, 192};

	((struct sim *)*state)->init.max_send_wr = 200;
	FOR_EACH (count, credits) {
		struct sim *sim = start_with_credits(state, count - credits);

		runner_case("%u credits", *count);
		post_requests(sim, UROCE_WR_SEND, 200);
		/* With no credit, one message is still sent, to draw an ACK. */
		assert_counters(sim->a, "sent_pkts=%u rcvd_pkts=1", *count ?: 1);
	}
}

static void only_requests_that_consume_a_receive_need_a_credit(void **state)
{
	struct sim *sim = start_with_credits(state, 1);

	post_requests(sim, UROCE_WR_WRITE, 1);
	post_requests(sim, UROCE_WR_WRITE_WITH_IMM, 1);
	post_requests(sim, UROCE_WR_WRITE, 1);
	post_requests(sim, UROCE_WR_READ, 1);
	post_requests(sim, UROCE_WR_WRITE_WITH_IMM, 1);
	assert_wire(sim, sim->a_to_b, "write:0 write_imm:1 write:2 read:3");
}

static void count_is_of_receives_beyond_what_was_acknowledged(void **state)
{
	struct sim *sim = start_with_credits(state, 2);

	post_requests(sim, UROCE_WR_SEND, 9);
	sim_inject(sim->a, ACKNOWLEDGE, .psn = 0, .syndrome = 1, .msn = 1);
	assert_wire(sim, sim->a_to_b, "send:0 send:1");
	/* The same ACK again reports new receives. */
	sim_inject(sim->a, ACKNOWLEDGE, .psn = 0, .syndrome = 3, .msn = 1);
	assert_wire(sim, sim->a_to_b, "send:0 send:1 send:2 send:3");
	assert_counters(sim->a, "rdma_sends=1");
}

static void limited_request_sends_one_packet_and_asks_for_an_ack(void **state)
{
	struct sim *sim = start_with_credits(state, 0);

	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 3 * SIM_MTU);
	post_requests(sim, UROCE_WR_SEND, 1);
	assert_wire(sim, sim->a_to_b, "send_first:0");
	assert_true(sim->a_to_b->log[0]->packet.ack_request);
	sim_inject(sim->a, ACKNOWLEDGE, .psn = 0, .syndrome = 0);
	assert_wire(sim, sim->a_to_b, "send_first:0 send_middle:1 send_last:2");
	sim_inject(sim->a, ACKNOWLEDGE, .psn = 2, .syndrome = 0, .msn = 1);
	assert_wire(sim, sim->a_to_b, "send_first:0 send_middle:1 send_last:2 send:3");
	assert_succeeds(sim->a->ep->send_cq, 1);
}

static void limited_request_is_tried_again_after_an_rnr_nak(void **state)
{
	struct sim *sim = start_with_credits(state, 0);

	post_requests(sim, UROCE_WR_SEND, 2);
	sim_inject(sim->a, ACKNOWLEDGE, .syndrome = RNR_NAK + 1);
	sim_advance(sim, MS);
	assert_wire(sim, sim->a_to_b, "send:0 send:0");
	sim_inject(sim->a, ACKNOWLEDGE, .syndrome = 4, .msn = 1);
	assert_wire(sim, sim->a_to_b, "send:0 send:0 send:1");
}

static void read_response_carries_credits_too(void **state)
{
	struct sim *sim = start_with_credits(state, 1);

	post_requests(sim, UROCE_WR_READ, 1);
	sim_inject(sim->a, READ_ONLY, .syndrome = 3, .msn = 1, .length = 8);
	post_requests(sim, UROCE_WR_SEND, 5);
	assert_wire(sim, sim->a_to_b, "read:0 send:1 send:2 send:3");
}

static void invalid_count_lifts_the_limit(void **state)
{
	struct sim *sim = start_with_credits(state, 1);

	post_requests(sim, UROCE_WR_SEND, 4);
	sim_inject(sim->a, ACKNOWLEDGE, .syndrome = ACK, .msn = 1);
	assert_wire(sim, sim->a_to_b, "send:0 send:1 send:2 send:3");
}

TOPIC("credits", sim_test(each_code_allows_its_number_of_messages),
      sim_test(only_requests_that_consume_a_receive_need_a_credit),
      sim_test(count_is_of_receives_beyond_what_was_acknowledged),
      sim_test(limited_request_sends_one_packet_and_asks_for_an_ack),
      sim_test(limited_request_is_tried_again_after_an_rnr_nak),
      sim_test(read_response_carries_credits_too), sim_test(invalid_count_lifts_the_limit))
