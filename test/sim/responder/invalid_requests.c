/* SPDX-License-Identifier: BSD-3-Clause */
/* The responder, against a scripted requester that breaks the rules. */
#include "sim.h"

struct request {
	uint8_t opcode;
	uint32_t length, dma_length;
};

static void inject_request(struct sim *sim, uint32_t psn, struct request request)
{
	sim_inject(sim->b, request.opcode, .psn = psn, .va = sim->b->iova, .key = sim->b->key,
		   .dma_length = request.dma_length, .length = request.length,
		   .payload = sim->a->buffer + (size_t)psn * SIM_MTU);
}

static void assert_refused(struct sim *sim, const char *wire, uint32_t landed)
{
	struct uroce_wc wc;

	assert_wire(sim, sim->b_to_a, wire);
	assert_state(sim->b->ep, UROCE_QP_ERROR);
	assert_string_not_equal(sim_status(sim->b->ep).reason, "");
	assert_landed(sim->b, 0, landed);
	assert_int_equal(uroce_cq_poll(sim->b->ep->recv_cq, &wc, 1), 1);
	assert_int_not_equal(wc.status, UROCE_WC_SUCCESS);
	assert_empty(sim->b->ep->recv_cq);
	assert_int_equal(sim_counter(sim->b, "resp_cqe_error"), 1);
	assert_int_equal(sim_counter(sim->b, "rx_write_requests"), 0);
	assert_int_equal(sim_counter(sim->b, "rdma_recvs"), 0);
}

static void start_case(struct sim *sim, const struct request *request)
{
	runner_case("opcode %#x, %u bytes of %u", request->opcode, request->length,
		    request->dma_length);
	sim_reconnect(sim);
	sim_impersonate(sim->a);
	sim_post_recv(sim->b->ep, 0, 8192);
}

static void bad_first_packet_is_an_invalid_request(void **state)
{
	struct sim *sim = *state;
	static const struct request cases[] = {
		{SEND_MIDDLE, SIM_MTU, 0},
		{SEND_LAST, 8, 0},
		{SEND_LAST_IMM, 8, 0},
		{WRITE_MIDDLE, SIM_MTU, 0},
		{WRITE_LAST, 8, 0},
		{WRITE_LAST_IMM, 8, 0},
		{SEND_FIRST, SIM_MTU - 4, 0},
		{SEND_FIRST, SIM_MTU + 4, 0},
		{SEND_ONLY, SIM_MTU + 1, 0},
		{WRITE_ONLY, 64, 0}, /* this packet panics Linux 6.1 */
		{WRITE_ONLY, 64, 63},
		{WRITE_ONLY, 64, 65},
		{WRITE_ONLY, 0, 1},
		{WRITE_ONLY_IMM, 64, 0},
		{WRITE_ONLY, 2000, 2000},
		{WRITE_FIRST, SIM_MTU, 0},
		{WRITE_FIRST, SIM_MTU, SIM_MTU - 1},
		{WRITE_FIRST, SIM_MTU - 4, 4000},
		{READ_REQUEST, 0, 0x80000001},
	};

	FOR_EACH (bad, cases) {
		start_case(sim, bad);
		inject_request(sim, 0, *bad);
		assert_refused(sim, "nak_invalid:0", 0);
	}
}

static void refuse_second_packet(struct sim *sim, uint8_t first, const struct request *bad)
{
	start_case(sim, bad);
	inject_request(sim, 0, (struct request){first, SIM_MTU, SIM_MTU + 500});
	inject_request(sim, 1, *bad);
	assert_refused(sim, "nak_invalid:1", SIM_MTU);
}

static void bad_packet_within_a_send_is_an_invalid_request(void **state)
{
	static const struct request cases[] = {
		{SEND_FIRST, SIM_MTU, 0},    {SEND_ONLY, 8, 0},
		{WRITE_MIDDLE, SIM_MTU, 0},  {WRITE_LAST, 500, 0},
		{WRITE_ONLY, 8, 8},	     {READ_REQUEST, 0, 8},
		{FETCH_ADD, 0, 0},	     {SEND_MIDDLE, SIM_MTU - 4, 0},
		{SEND_LAST, SIM_MTU + 1, 0},
	};

	FOR_EACH (bad, cases)
		refuse_second_packet(*state, SEND_FIRST, bad);
}

static void bad_packet_within_a_write_is_an_invalid_request(void **state)
{
	static const struct request cases[] = {
		{WRITE_FIRST, SIM_MTU, 4000}, {SEND_MIDDLE, SIM_MTU, 0},  {SEND_LAST, 500, 0},
		{READ_REQUEST, 0, 8},	      {WRITE_MIDDLE, SIM_MTU, 0}, {WRITE_MIDDLE, 500, 0},
		{WRITE_LAST, 499, 0},	      {WRITE_LAST, 501, 0},	  {WRITE_LAST_IMM, 0, 0},
	};

	FOR_EACH (bad, cases)
		refuse_second_packet(*state, WRITE_FIRST, bad);
}

static void misaligned_atomic_is_an_invalid_request(void **state)
{
	struct sim *sim = *state;

	sim_impersonate(sim->a);
	sim_inject(sim->b, FETCH_ADD, .va = sim->b->iova + 4, .key = sim->b->key, .swap_add = 1);
	assert_wire(sim, sim->b_to_a, "nak_invalid:0");
	assert_untouched(sim->b);
}

static void small_receive_is_an_invalid_request(void **state)
{
	struct sim *sim = *state;
	uint64_t receive = sim_post_recv(sim->b->ep, 0, 1499);
	uint64_t spare = sim_post_recv(sim->b->ep, 0, 1500);
	uint64_t id = sim_post(sim->a->ep, UROCE_WR_SEND, 0, 1500);

	sim_settle(sim);
	assert_wire(sim, sim->b_to_a, "nak_invalid:1");
	assert_completes(sim->a->ep->send_cq, id, UROCE_WC_REM_INV_REQ_ERR);
	assert_completes(sim->b->ep->recv_cq, receive, UROCE_WC_LOC_LEN_ERR);
	assert_completes(sim->b->ep->recv_cq, spare, UROCE_WC_WR_FLUSH_ERR);
	assert_landed(sim->b, 0, SIM_MTU);
	assert_counters(sim->a, "req_cqe_error=1 req_remote_invalid_request=1");
	assert_counters(sim->b,
			"resp_local_length_error=1 resp_cqe_error=2 resp_cqe_flush_error=1");
}

static void reads_past_the_responders_depth_are_invalid(void **state)
{
	struct sim *sim = *state;

	sim->attr.max_dest_rd_atomic = 0;
	sim_reconnect(sim);

	uint64_t id = sim_post(sim->a->ep, UROCE_WR_READ, 0, 8);

	sim_settle(sim);
	assert_wire(sim, sim->b_to_a, "nak_invalid:0");
	assert_completes(sim->a->ep->send_cq, id, UROCE_WC_REM_INV_REQ_ERR);
}

static void replayed_read_can_not_reach_further_than_its_key(void **state)
{
	struct sim *sim = *state;

	sim_impersonate(sim->a);
	inject_request(sim, 0, (struct request){READ_REQUEST, 0, 8});
	sim_inject(sim->b, READ_REQUEST, .va = sim->b->iova + SIM_BUFFER, .key = sim->b->key,
		   .dma_length = 8);
	for (unsigned int i = 1; i < sim->b_to_a->count; i++) {
		const struct sim_packet *answer = &sim->b_to_a->log[i]->packet;

		assert_memory_equal(answer->payload, sim->b->buffer, answer->length);
	}
	assert_int_equal(sim_counter(sim->b, "duplicate_request"), 1);
}

static void only_what_asks_for_an_ack_gets_one(void **state)
{
	struct sim *sim = *state;

	sim_impersonate(sim->a);
	sim_post_recv(sim->b->ep, 0, 8192);
	sim_inject(sim->b, SEND_FIRST, .psn = 0, .length = SIM_MTU);
	sim_inject(sim->b, SEND_MIDDLE, .psn = 1, .length = SIM_MTU, .ack_request = true);
	sim_inject(sim->b, SEND_LAST, .psn = 2, .length = 1, .ack_request = true);
	assert_wire(sim, sim->b_to_a, "ack:1 ack:2");
	assert_int_equal(sim->b_to_a->log[0]->packet.msn, 0);
	assert_int_equal(sim->b_to_a->log[1]->packet.msn, 1);
}

TOPIC("invalid_requests", sim_test(bad_first_packet_is_an_invalid_request),
      sim_test(bad_packet_within_a_send_is_an_invalid_request),
      sim_test(bad_packet_within_a_write_is_an_invalid_request),
      sim_test(misaligned_atomic_is_an_invalid_request),
      sim_test(small_receive_is_an_invalid_request),
      sim_test(reads_past_the_responders_depth_are_invalid),
      sim_test(replayed_read_can_not_reach_further_than_its_key),
      sim_test(only_what_asks_for_an_ack_gets_one))
