/* SPDX-License-Identifier: BSD-3-Clause */
/* Single losses, those of rxe's captures among them, and duplicates. */
#include "sim.h"

static void lost_middle_packet_draws_one_nak(void **state)
{
	struct sim *sim = *state;
	static const uint32_t first_psns[] = {0x100, 0xfffffd, 0xfffffe, 0xffffff, 0x7ffffe};

	FOR_EACH (psn, first_psns) {
		runner_case("first PSN %#x", *psn);
		sim->attr.sq_psn = *psn;
		sim_reconnect(sim);
		sim_drop_nth(sim->a_to_b, 3);

		uint64_t id = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 6000);

		sim_settle(sim);
		assert_succeeds(sim->a->ep->send_cq, id);
		assert_landed(sim->b, 0, 6000);
		assert_wire(sim, sim->a_to_b,
			    "write_first:0 write_middle:1 write_middle:2 write_middle:3 "
			    "write_middle:4 write_last:5 "
			    "write_middle:2 write_middle:3 write_middle:4 write_last:5");
		assert_wire(sim, sim->b_to_a, "nak_seq:2 ack:5");
		assert_int_equal(sim->b_to_a->log[0]->packet.msn, 0);
		assert_counters(sim->a, "rcvd_pkts=2 rcvd_seq_err=1 completer_retry_err=1 "
					"retransmitted_pkts=4");
		assert_counters(sim->b, "rcvd_pkts=9 out_of_seq_request=1 out_of_sequence=3 "
					"rx_write_requests=1");
		assert_int_equal(sim_qp_counter(sim->a->ep, "rcvd_seq_err"), 1);
		assert_int_equal(sim_qp_counter(sim->a->ep, "retransmitted_pkts"), 4);
	}
}

static void nak_completes_what_came_before_it(void **state)
{
	struct sim *sim = *state;

	sim_impersonate(sim->b);
	for (unsigned int i = 0; i < 3; i++)
		sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_settle(sim);
	sim_inject(sim->a, ACKNOWLEDGE, .psn = 1, .syndrome = NAK_SEQUENCE);
	assert_succeeds(sim->a->ep->send_cq, 1);
	assert_empty(sim->a->ep->send_cq);
	assert_wire(sim, sim->a_to_b, "write:0 write:1 write:2 write:1 write:2");
}

static void each_gap_draws_one_nak(void **state)
{
	struct sim *sim = *state;
	static const uint32_t psns[] = {1, 2, 5, 0, 2, 3};

	sim_impersonate(sim->a);
	FOR_EACH (psn, psns)
		sim_inject(sim->b, WRITE_ONLY, .psn = *psn, .ack_request = true);
	assert_wire(sim, sim->b_to_a, "nak_seq:0 ack:0 nak_seq:1");
	assert_counters(sim->b, "out_of_seq_request=2 out_of_sequence=5 rx_write_requests=1");
}

static void lost_nak_is_mended_by_the_timeout(void **state)
{
	struct sim *sim = *state;
	uint64_t id = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 2000);

	sim_drop_nth(sim->a_to_b, 1);
	sim_drop_nth(sim->b_to_a, 1);
	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_landed(sim->b, 0, 2000);
	assert_counters(sim->a,
			"local_ack_timeout_err=1 completer_retry_err=1 retransmitted_pkts=2");
	assert_counters(sim->b, "out_of_seq_request=1 out_of_sequence=1 rx_write_requests=1");
}

static void send_3000_bytes(struct sim *sim)
{
	uint64_t receive = sim_post_recv(sim->b->ep, 0, 3000);

	sim_post_recv(sim->b->ep, 4096, 3000);

	uint64_t id = sim_post(sim->a->ep, UROCE_WR_SEND, 0, 3000);

	sim_settle(sim);
	assert_empty(sim->a->ep->send_cq);
	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_int_equal(assert_succeeds(sim->b->ep->recv_cq, receive).byte_len, 3000);
	assert_empty(sim->b->ep->recv_cq);
	assert_landed(sim->b, 0, 3000);
	assert_wire(
		sim, sim->a_to_b,
		"send_first:0 send_middle:1 send_last:2 send_first:0 send_middle:1 send_last:2");
	assert_counters(sim->a, "rcvd_pkts=1 rdma_sends=1 local_ack_timeout_err=1 "
				"completer_retry_err=1 retransmitted_pkts=3");
}

static void lost_last_packet_waits_for_the_timeout(void **state)
{
	struct sim *sim = *state;

	sim_drop_nth(sim->a_to_b, 3);
	send_3000_bytes(sim);
	assert_wire(sim, sim->b_to_a, "ack:2");
	assert_counters(sim->b, "rcvd_pkts=5 duplicate_request=2 rdma_recvs=1");
}

static void lost_ack_delivers_nothing_twice(void **state)
{
	struct sim *sim = *state;

	sim_drop_nth(sim->b_to_a, 1);
	send_3000_bytes(sim);
	assert_wire(sim, sim->b_to_a, "ack:2 ack:2");
	assert_int_equal(sim->b_to_a->log[1]->packet.msn, 1);
	assert_counters(sim->b, "rcvd_pkts=6 duplicate_request=3 rdma_recvs=1");
}

static void later_ack_stands_for_a_lost_one(void **state)
{
	struct sim *sim = *state;

	sim_drop_nth(sim->b_to_a, 1);
	for (unsigned int i = 0; i < 2; i++) {
		sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
		sim_settle(sim);
	}
	assert_succeeds(sim->a->ep->send_cq, 1);
	assert_succeeds(sim->a->ep->send_cq, 2);
	sim_advance(sim, 10 * SIM_TIMEOUT);
	assert_counters(sim->a, "sent_pkts=2 rcvd_pkts=1");
}

static void lost_atomic_ack_is_answered_from_the_saved_result(void **state)
{
	struct sim *sim = *state;
	uint64_t id = sim_post(sim->a->ep, UROCE_WR_FETCH_ADD, 0, 8);

	*sim_word(sim->b, 0) = 40;
	sim_drop_nth(sim->b_to_a, 1);
	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_int_equal(*sim_word(sim->a, 0), 40);
	assert_int_equal(*sim_word(sim->b, 0), 41);
	assert_wire(sim, sim->b_to_a, "atomic_ack:0 atomic_ack:0");
	assert_counters(sim->a,
			"local_ack_timeout_err=1 completer_retry_err=1 retransmitted_pkts=1");
	assert_counters(sim->b, "duplicate_request=1 rx_atomic_requests=1");
}

static void gap_in_read_responses_asks_for_the_rest_at_once(void **state)
{
	struct sim *sim = *state;
	uint64_t id = sim_post(sim->a->ep, UROCE_WR_READ, 0, 6000);

	sim_drop_nth(sim->b_to_a, 3);
	sim_settle(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_landed(sim->a, 0, 6000);
	assert_wire(sim, sim->a_to_b, "read:0 read:2");
	assert_int_equal(sim->a_to_b->log[1]->packet.va, sim->b->iova + 2048);
	assert_int_equal(sim->a_to_b->log[1]->packet.dma_length, 3952);
	assert_wire(sim, sim->b_to_a,
		    "data_first:0 data_middle:1 data_middle:2 data_middle:3 data_middle:4 "
		    "data_last:5 data_first:2 data_middle:3 data_middle:4 data_last:5");
	assert_counters(sim->a, "rcvd_pkts=9 implied_nak_seq_err=1 completer_retry_err=1 "
				"retransmitted_pkts=1 unexpected_response=2");
	assert_counters(sim->b, "duplicate_request=1 rx_read_requests=1");
}

static void lost_last_read_response_is_asked_for_alone(void **state)
{
	struct sim *sim = *state;
	uint64_t id = sim_post(sim->a->ep, UROCE_WR_READ, 0, 2500);

	sim_drop_nth(sim->b_to_a, 3);
	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_landed(sim->a, 0, 2500);
	assert_wire(sim, sim->b_to_a, "data_first:0 data_middle:1 data_last:2 data:2");
	assert_counters(sim->a,
			"local_ack_timeout_err=1 completer_retry_err=1 retransmitted_pkts=1");
}

static void ack_past_a_lost_response_is_an_implied_nak(void **state)
{
	struct sim *sim = *state;

	*sim_word(sim->b, 0) = 40;
	sim_drop_nth(sim->b_to_a, 1);
	sim_post(sim->a->ep, UROCE_WR_FETCH_ADD, 0, 8);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 8, 8);
	sim_settle(sim);
	assert_succeeds(sim->a->ep->send_cq, 1);
	assert_succeeds(sim->a->ep->send_cq, 2);
	assert_int_equal(*sim_word(sim->a, 0), 40);
	assert_int_equal(*sim_word(sim->b, 0), 41);
	assert_counters(sim->a, "implied_nak_seq_err=1 completer_retry_err=1 retransmitted_pkts=2");
}

static void duplicate_write_does_not_write_again(void **state)
{
	struct sim *sim = *state;
	uint64_t receive = sim_post_recv(sim->b->ep, 0, 0);

	sim_post_recv(sim->b->ep, 0, 0);
	sim_post(sim->a->ep, UROCE_WR_WRITE_WITH_IMM, 0, 64);
	sim_settle(sim);
	memcpy(sim->b->buffer, sim->b->original, 64);
	sim_redeliver(sim->a_to_b, 0);
	sim_settle(sim);
	assert_untouched(sim->b);
	assert_succeeds(sim->b->ep->recv_cq, receive);
	assert_empty(sim->b->ep->recv_cq);
	assert_wire(sim, sim->b_to_a, "ack:0 ack:0");
	assert_counters(sim->b, "duplicate_request=1 rx_write_requests=1 rdma_recvs=1");
}

static void every_atomic_within_the_depth_is_replayed(void **state)
{
	struct sim *sim = *state;

	*sim_word(sim->b, 0) = 0;
	for (unsigned int i = 0; i < 40; i++)
		sim_post(sim->a->ep, UROCE_WR_FETCH_ADD, 0, 8);
	sim_settle(sim);
	for (unsigned int i = 40 - 16; i < 40; i++) {
		sim_redeliver(sim->a_to_b, i);
		sim_settle(sim);

		const struct sim_packet *answer = &sim->b_to_a->log[sim->b_to_a->count - 1]->packet;

		assert_int_equal(answer->opcode, ATOMIC_ACK);
		assert_int_equal(answer->psn, sim->attr.sq_psn + i);
		assert_int_equal(answer->original, i);
	}
	/* An atomic whose result is forgotten can't be answered, and must not run again. */
	sim_redeliver(sim->a_to_b, 0);
	sim_settle(sim);
	assert_int_equal(*sim_word(sim->b, 0), 40);
	assert_state(sim->b->ep, UROCE_QP_RTS);
	assert_counters(sim->b, "sent_pkts=56 duplicate_request=17 rx_atomic_requests=40");
}

static void replayed_read_reads_again_and_lands_nowhere(void **state)
{
	struct sim *sim = *state;

	sim_post(sim->a->ep, UROCE_WR_READ, 0, 8);
	sim_settle(sim);
	*sim_word(sim->b, 0) = 0;
	sim_redeliver(sim->a_to_b, 0);
	sim_settle(sim);
	assert_wire(sim, sim->b_to_a, "data:0 data:0");
	assert_int_equal(get_be(sim->b_to_a->log[1]->packet.payload, 8), 0);
	assert_landed(sim->a, 0, 8);
	assert_succeeds(sim->a->ep->send_cq, 1);
	assert_empty(sim->a->ep->send_cq);
	assert_counters(sim->b, "duplicate_request=1 rx_read_requests=1");
}

static void half_of_the_psns_are_duplicates(void **state)
{
	struct sim *sim = *state;

	sim_impersonate(sim->a);
	sim_inject(sim->b, WRITE_ONLY, .psn = -0x800000, .ack_request = true);
	sim_inject(sim->b, WRITE_ONLY, .psn = 0x7fffff, .ack_request = true);
	assert_wire(sim, sim->b_to_a, "ack:-1 nak_seq:0");
	assert_counters(sim->b, "duplicate_request=1 out_of_seq_request=1 out_of_sequence=1");
}

TOPIC("lost_packets", sim_test(lost_middle_packet_draws_one_nak),
      sim_test(nak_completes_what_came_before_it), sim_test(each_gap_draws_one_nak),
      sim_test(lost_nak_is_mended_by_the_timeout), sim_test(lost_last_packet_waits_for_the_timeout),
      sim_test(lost_ack_delivers_nothing_twice), sim_test(later_ack_stands_for_a_lost_one),
      sim_test(lost_atomic_ack_is_answered_from_the_saved_result),
      sim_test(gap_in_read_responses_asks_for_the_rest_at_once),
      sim_test(lost_last_read_response_is_asked_for_alone),
      sim_test(ack_past_a_lost_response_is_an_implied_nak),
      sim_test(duplicate_write_does_not_write_again),
      sim_test(every_atomic_within_the_depth_is_replayed),
      sim_test(replayed_read_reads_again_and_lands_nowhere),
      sim_test(half_of_the_psns_are_duplicates))
