/* SPDX-License-Identifier: BSD-3-Clause */
/* The requester, against a scripted responder: rxe's real answers, and invalid ones. */
#include "sim.h"

static uint64_t post_unanswered(struct sim *sim, enum uroce_wr_opcode opcode, uint32_t length)
{
	uint64_t id = sim_post(sim->a->ep, opcode, 0, length);

	sim_impersonate(sim->b);
	sim_settle(sim);
	return id;
}

static void respond_with_data(struct sim *sim, uint8_t opcode, uint32_t psn)
{
	sim_inject(sim->a, opcode, .psn = psn, .syndrome = ACK, .length = SIM_MTU,
		   .payload = sim->b->buffer + (size_t)psn * SIM_MTU);
}

static void resumed_read_may_start_with_a_middle(void **state)
{
	struct sim *sim = *state;
	uint64_t id = post_unanswered(sim, UROCE_WR_READ, 3 * SIM_MTU);

	respond_with_data(sim, READ_FIRST, 0);
	sim_advance(sim, SIM_TIMEOUT * 3 / 2);
	assert_wire(sim, sim->a_to_b, "read:0 read:1");
	respond_with_data(sim, READ_MIDDLE, 1);
	respond_with_data(sim, READ_LAST, 2);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_landed(sim->a, 0, 3 * SIM_MTU);
}

static void sequence_nak_after_an_rnr_nak_is_no_retry(void **state)
{
	struct sim *sim = *state;

	sim->attr.retry = 0;
	sim_reconnect(sim);

	uint64_t id = post_unanswered(sim, UROCE_WR_SEND, 2000);

	for (unsigned int round = 0; round < 3; round++) {
		sim_inject(sim->a, ACKNOWLEDGE, .syndrome = RNR_NAK | 20);
		sim_inject(sim->a, ACKNOWLEDGE, .syndrome = NAK_SEQUENCE);
		sim_advance(sim, 10 * MS);
		assert_int_equal(sim->a_to_b->count, 2 + round);
		sim_advance(sim, 1 * MS);
	}
	sim_inject(sim->a, ACKNOWLEDGE, .psn = 0, .syndrome = ACK);
	sim_inject(sim->a, ACKNOWLEDGE, .psn = 1, .syndrome = ACK);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_counters(sim->a, "rcvd_rnr_err=3 rcvd_seq_err=3 retransmitted_pkts=4 rdma_sends=1");
}

static void plain_ack_completes_no_read_or_atomic(void **state)
{
	struct sim *sim = *state;
	static const enum uroce_wr_opcode opcodes[] = {UROCE_WR_READ, UROCE_WR_FETCH_ADD};

	FOR_EACH (opcode, opcodes) {
		runner_case("opcode %d", *opcode);
		sim_reconnect(sim);

		uint64_t write = post_unanswered(sim, UROCE_WR_WRITE, 8),
			 id = post_unanswered(sim, *opcode, 8);

		sim_inject(sim->a, ACKNOWLEDGE, .psn = 1, .syndrome = ACK);
		assert_succeeds(sim->a->ep->send_cq, write);
		assert_empty(sim->a->ep->send_cq);
		assert_untouched(sim->a);
		if (*opcode == UROCE_WR_READ)
			sim_inject(sim->a, READ_ONLY, .psn = 1, .syndrome = ACK, .length = 8,
				   .payload = sim->b->buffer);
		else
			sim_inject(sim->a, ATOMIC_ACK, .psn = 1, .syndrome = ACK,
				   .original = *sim_word(sim->b, 0));
		assert_succeeds(sim->a->ep->send_cq, id);
		assert_landed(sim->a, 0, 8);
	}
}

static void response_to_nothing_in_flight_changes_nothing(void **state)
{
	struct sim *sim = *state;
	static const int32_t psns[] = {-2, 1, 2, 0x7fffff, -0x800000};
	static const uint8_t syndromes[] = {ACK, RNR_NAK | 1, NAK_SEQUENCE, NAK_ACCESS};
	uint64_t id = post_unanswered(sim, UROCE_WR_SEND, 8);

	FOR_EACH (psn, psns) {
		FOR_EACH (syndrome, syndromes) {
			runner_case("PSN %d, syndrome %#x", *psn, *syndrome);
			sim_inject(sim->a, ACKNOWLEDGE, .psn = *psn, .syndrome = *syndrome);
			assert_empty(sim->a->ep->send_cq);
		}
		sim_inject(sim->a, READ_ONLY, .psn = *psn, .syndrome = ACK, .length = 8);
		sim_inject(sim->a, ATOMIC_ACK, .psn = *psn, .syndrome = ACK);
		assert_empty(sim->a->ep->send_cq);
	}
	assert_counters(sim->a, "sent_pkts=1 unexpected_response=30 rcvd_rnr_err=5 rcvd_seq_err=5");
	assert_untouched(sim->a);
	sim_inject(sim->a, ACKNOWLEDGE, .syndrome = ACK);
	assert_succeeds(sim->a->ep->send_cq, id);
}

static void ack_for_a_posted_but_unsent_packet_completes_nothing(void **state)
{
	struct sim *sim = *state;

	sim->a->port.room = 1;
	post_unanswered(sim, UROCE_WR_WRITE, 2000);
	sim_inject(sim->a, ACKNOWLEDGE, .psn = 1, .syndrome = ACK);
	assert_empty(sim->a->ep->send_cq);
}

static void ack_may_carry_any_credit_count(void **state)
{
	struct sim *sim = *state;

	for (uint32_t credits = 0; credits < 32; credits++) {
		uint64_t id = post_unanswered(sim, UROCE_WR_WRITE, 8);

		sim_inject(sim->a, ACKNOWLEDGE, .psn = credits, .syndrome = credits);
		assert_succeeds(sim->a->ep->send_cq, id);
	}
}

static void response_acknowledges_the_requests_before_it(void **state)
{
	struct sim *sim = *state;
	uint64_t send = post_unanswered(sim, UROCE_WR_SEND, 8),
		 read = post_unanswered(sim, UROCE_WR_READ, 8);

	sim_inject(sim->a, READ_ONLY, .psn = 1, .syndrome = ACK, .length = 8);
	assert_succeeds(sim->a->ep->send_cq, send);
	assert_succeeds(sim->a->ep->send_cq, read);
	assert_counters(sim->a, "rdma_sends=1");
}

static void fatal_nak_fails_the_request_that_it_names(void **state)
{
	struct sim *sim = *state;
	static const struct {
		uint8_t syndrome;
		enum uroce_wc_status status;
		const char *counter;
	} naks[] = {
		{NAK_INVALID, UROCE_WC_REM_INV_REQ_ERR, "req_remote_invalid_request=1"},
		{NAK_ACCESS, UROCE_WC_REM_ACCESS_ERR, "req_remote_access_errors=1"},
		{NAK_OPERATION, UROCE_WC_REM_OP_ERR, ""},
	};

	FOR_EACH (nak, naks) {
		runner_case("syndrome %#x", nak->syndrome);
		sim_reconnect(sim);

		uint64_t id = post_unanswered(sim, UROCE_WR_WRITE, 8);

		post_unanswered(sim, UROCE_WR_WRITE, 3000);
		post_unanswered(sim, UROCE_WR_WRITE, 8);
		sim_inject(sim->a, ACKNOWLEDGE, .psn = 2, .syndrome = nak->syndrome);
		assert_succeeds(sim->a->ep->send_cq, id);
		assert_completes(sim->a->ep->send_cq, id + 1, nak->status);
		assert_completes(sim->a->ep->send_cq, id + 2, UROCE_WC_WR_FLUSH_ERR);
		assert_state(sim->a->ep, UROCE_QP_ERROR);
		assert_counters(sim->a, "sent_pkts=5 req_cqe_error=2 req_cqe_flush_error=1 %s",
				nak->counter);
	}
}

static void fatal_nak_past_a_lost_response_completes_no_read(void **state)
{
	struct sim *sim = *state;
	struct uroce_wc wc;

	post_unanswered(sim, UROCE_WR_READ, 8);
	post_unanswered(sim, UROCE_WR_WRITE, 8);
	sim_inject(sim->a, ACKNOWLEDGE, .psn = 1, .syndrome = NAK_ACCESS);
	sim_run(sim);
	for (uint64_t id = 1; id <= 2; id++) {
		assert_int_equal(uroce_cq_poll(sim->a->ep->send_cq, &wc, 1), 1);
		assert_int_equal(wc.wr_id, id);
		assert_int_not_equal(wc.status, UROCE_WC_SUCCESS);
	}
}

static void response_of_the_wrong_kind_or_length_fails_the_request(void **state)
{
	struct sim *sim = *state;
	static const struct {
		const char *name;
		enum uroce_wr_opcode request;
		uint32_t asked;
		uint8_t response;
		uint32_t length;
	} cases[] = {
		{"data for a write", UROCE_WR_WRITE, 8, READ_ONLY, 8},
		{"data for an atomic", UROCE_WR_FETCH_ADD, 8, READ_ONLY, 8},
		{"atomic ACK for a send", UROCE_WR_SEND, 8, ATOMIC_ACK, 0},
		{"atomic ACK for a read", UROCE_WR_READ, 8, ATOMIC_ACK, 0},
		{"too much data", UROCE_WR_READ, 8, READ_ONLY, 9},
		{"too little data", UROCE_WR_READ, 8, READ_ONLY, 7},
		{"short first", UROCE_WR_READ, 2000, READ_FIRST, 1000},
		{"more than the MTU", UROCE_WR_READ, 2000, READ_ONLY, 2000},
		{"early end", UROCE_WR_READ, 2000, READ_ONLY, SIM_MTU},
	};

	FOR_EACH (bad, cases) {
		runner_case("%s", bad->name);
		sim_reconnect(sim);

		uint64_t id = post_unanswered(sim, bad->request, bad->asked);

		sim_inject(sim->a, bad->response, .syndrome = ACK, .length = bad->length);
		assert_completes(sim->a->ep->send_cq, id, UROCE_WC_BAD_RESP_ERR);
		assert_state(sim->a->ep, UROCE_QP_ERROR);
		assert_untouched(sim->a);
		assert_counters(sim->a, "req_cqe_error=1");
	}
}

static void reserved_syndrome_is_no_success(void **state)
{
	struct sim *sim = *state;
	static const uint8_t syndromes[] = {0x40, 0x5f, 0x64, 0x7f};
	struct uroce_wc wc;

	FOR_EACH (syndrome, syndromes) {
		runner_case("syndrome %#x", *syndrome);
		sim_reconnect(sim);
		post_unanswered(sim, UROCE_WR_WRITE, 8);
		sim_inject(sim->a, ACKNOWLEDGE, .syndrome = *syndrome);
		sim_run(sim);
		assert_int_equal(uroce_cq_poll(sim->a->ep->send_cq, &wc, 1), 1);
		assert_int_not_equal(wc.status, UROCE_WC_SUCCESS);
	}
}

TOPIC("scripted_responses", sim_test(resumed_read_may_start_with_a_middle),
      sim_test(sequence_nak_after_an_rnr_nak_is_no_retry),
      sim_test(plain_ack_completes_no_read_or_atomic),
      sim_test(response_to_nothing_in_flight_changes_nothing),
      sim_test(ack_for_a_posted_but_unsent_packet_completes_nothing),
      sim_test(ack_may_carry_any_credit_count),
      sim_test(response_acknowledges_the_requests_before_it),
      sim_test(fatal_nak_fails_the_request_that_it_names),
      sim_test(fatal_nak_past_a_lost_response_completes_no_read),
      sim_test(response_of_the_wrong_kind_or_length_fails_the_request),
      sim_test(reserved_syndrome_is_no_success))
