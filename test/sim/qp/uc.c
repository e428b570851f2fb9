/* SPDX-License-Identifier: BSD-3-Clause */
/* Unreliable connections: nothing is acknowledged, and a damaged message is dropped in silence. */
#include "events.h"

static struct sim *reconnect_uc(void **state)
{
	sim_reconnect_as(*state, UROCE_QP_UC);
	return *state;
}

static void sends_and_writes_land_without_an_answer(void **state)
{
	for (int ipv6 = 0; ipv6 <= 1; ipv6++) {
		struct sim *sim = sim_restart(state, &(struct sim_config){.ipv6 = ipv6});
		struct uroce_wc wc;

		reconnect_uc(state);
		sim_post_recv(sim->b->ep, 0, 3000);
		sim_post_recv(sim->b->ep, 0, 0);
		sim_post(sim->a->ep, UROCE_WR_SEND_WITH_IMM, 0, 2500);
		sim_post(sim->a->ep, UROCE_WR_WRITE, 2500, 1500);
		sim_post(sim->a->ep, UROCE_WR_WRITE_WITH_IMM, 4000, 7);
		sim_advance(sim, 10 * SIM_TIMEOUT);
		assert_wire(sim, sim->a_to_b,
			    "uc_send_first:0 uc_send_middle:1 uc_send_last_imm:2 "
			    "uc_write_first:3 uc_write_last:4 uc_write_imm:5");
		assert_false(sim->a_to_b->log[5]->packet.ack_request);
		assert_landed(sim->b, 0, 4007);
		for (uint64_t id = 3; id <= 5; id++)
			assert_succeeds(sim->a->ep->send_cq, id);
		wc = assert_succeeds(sim->b->ep->recv_cq, 1);
		assert_int_equal(wc.byte_len, 2500);
		assert_int_equal(wc.imm, SIM_IMM);
		wc = assert_succeeds(sim->b->ep->recv_cq, 2);
		assert_int_equal(wc.opcode, UROCE_WC_RECV_WRITE_WITH_IMM);
		assert_int_equal(wc.byte_len, 7);
		assert_counters(sim->a, "sent_pkts=6 rdma_sends=1");
		assert_counters(sim->b, "rcvd_pkts=6 sent_pkts=0 rdma_recvs=2 rx_write_requests=2");
	}
}

static void message_longer_than_a_window_needs_no_ack(void **state)
{
	struct sim *sim = *state;

	sim->attr.mtu = 256;
	sim->attr.sq_psn = SIM_PSN_MASK - 500;
	reconnect_uc(state);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, SIM_BUFFER);
	sim_settle(sim);
	assert_succeeds(sim->a->ep->send_cq, 1);
	assert_landed(sim->b, 0, SIM_BUFFER);
	assert_counters(sim->b, "rcvd_pkts=1024 rx_write_requests=1");
}

static void gap_loses_one_message_and_the_next_takes_its_receive(void **state)
{
	for (unsigned int lost = 1; lost <= 4; lost++) {
		struct sim *sim = reconnect_uc(state);
		uint64_t id = sim_post_recv(sim->b->ep, 0, 4 * SIM_MTU);

		runner_case("packet %u", lost);
		sim_drop_nth(sim->a_to_b, lost);
		sim_post(sim->a->ep, UROCE_WR_SEND, 9000, 4 * SIM_MTU);
		sim_post(sim->a->ep, UROCE_WR_SEND, 0, 3500);
		sim_settle(sim);
		assert_int_equal(assert_succeeds(sim->b->ep->recv_cq, id).byte_len, 3500);
		assert_landed(sim->b, 0, 3500);
		assert_counters(sim->a, "sent_pkts=8 rdma_sends=2");
		assert_counters(sim->b,
				"sent_pkts=0 rdma_recvs=1 out_of_seq_request=1 out_of_sequence=%u",
				4 - lost);
	}
}

static void first_packet_sets_the_psn_whatever_was_expected(void **state)
{
	struct sim *sim = reconnect_uc(state);

	for (unsigned int i = 0; i < 2; i++)
		sim_post_recv(sim->b->ep, 0, 2000);
	sim_inject(sim->b, UC + SEND_ONLY, .psn = 5000, .length = 3, .ack_request = true);
	sim_inject(sim->b, UC + SEND_FIRST, .psn = 70, .length = SIM_MTU);
	sim_inject(sim->b, UC + SEND_LAST, .psn = 71, .length = 1);
	assert_int_equal(assert_succeeds(sim->b->ep->recv_cq, 1).byte_len, 3);
	assert_int_equal(assert_succeeds(sim->b->ep->recv_cq, 2).byte_len, SIM_MTU + 1);
	assert_int_equal(sim_status(sim->b->ep).attr.rq_psn, sim->attr.sq_psn + 72);
	assert_counters(sim->b,
			"sent_pkts=0 rdma_recvs=2 out_of_seq_request=1 duplicate_request=1");
}

static void assert_still_receives(struct sim *sim)
{
	uint64_t id = sim_post_recv(sim->b->ep, 0, 8);

	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
	sim_settle(sim);
	assert_succeeds(sim->b->ep->recv_cq, id);
	assert_landed(sim->b, 0, 8);
	assert_string_equal(sim_status(sim->b->ep).reason, "");
	assert_async(sim->b, "");
}

static void bad_key_is_refused_in_silence(void **state)
{
	struct sim *sim = reconnect_uc(state);

	sim_post_with(sim->a->ep, UROCE_WR_WRITE, sim_sge(sim->a, 0, 2000), sim->b->key ^ 1,
		      sim->b->iova);
	sim_settle(sim);
	assert_succeeds(sim->a->ep->send_cq, 1);
	assert_counters(
		sim->b,
		"sent_pkts=0 unreliable_discards=1 out_of_sequence=1 resp_remote_access_errors=1");
	assert_event(sim->b, sim->b->ep->qpn, "access_denied", "names no region");
	assert_still_receives(sim);
}

static void message_without_a_receive_is_lost(void **state)
{
	struct sim *sim = reconnect_uc(state);

	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 2000);
	sim_post(sim->a->ep, UROCE_WR_WRITE_WITH_IMM, 100, 8);
	sim_settle(sim);
	assert_counters(sim->b, "sent_pkts=0 out_of_buffer=2 out_of_sequence=1");
	assert_event(sim->b, sim->b->ep->qpn, "no_receive", "is lost");
	assert_still_receives(sim);
}

static void message_longer_than_its_receive_fails_only_that_receive(void **state)
{
	struct sim *sim = reconnect_uc(state);

	sim_post_recv(sim->b->ep, 0, 100);
	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 101);
	sim_settle(sim);
	assert_completes(sim->b->ep->recv_cq, 1, UROCE_WC_LOC_LEN_ERR);
	assert_counters(
		sim->b,
		"sent_pkts=0 unreliable_discards=1 resp_local_length_error=1 resp_cqe_error=1");
	assert_event(sim->b, sim->b->ep->qpn, "receive_too_small", "100 bytes");
	assert_still_receives(sim);
}

static void packets_that_make_no_message_are_discarded(void **state)
{
	struct sim *sim = reconnect_uc(state);

	sim_inject(sim->b, UC + SEND_FIRST, .psn = -2, .length = SIM_MTU - 4);
	sim_inject(sim->b, UC + WRITE_ONLY, .psn = -1, .va = sim->b->iova, .key = sim->b->key,
		   .dma_length = 9, .length = 8);
	sim_inject(sim->b, SEND_ONLY, .ack_request = true);
	assert_counters(
		sim->b,
		"sent_pkts=0 duplicate_request=1 unreliable_discards=2 drop_wrong_transport=1");
	assert_still_receives(sim);
}

static void bad_receive_buffer_fails_the_qp(void **state)
{
	struct sim *sim = reconnect_uc(state);

	sim_post_recv(sim->b->ep, SIM_BUFFER - 4, 8);
	sim_post_recv(sim->b->ep, 0, 8);
	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
	sim_settle(sim);
	assert_completes(sim->b->ep->recv_cq, 1, UROCE_WC_LOC_PROT_ERR);
	assert_completes(sim->b->ep->recv_cq, 2, UROCE_WC_WR_FLUSH_ERR);
	assert_failed(sim->b->ep, "local_protection", "receive buffer");
}

static void bad_request_stops_only_the_send_queue_until_it_is_restarted(void **state)
{
	struct sim *sim = reconnect_uc(state);
	struct sim_endpoint *ep = sim->a->ep;

	sim_post(ep, UROCE_WR_WRITE, 0, 8);
	sim_post(ep, UROCE_WR_WRITE, SIM_BUFFER - 4, 8);
	sim_post(ep, UROCE_WR_WRITE, 100, 8);
	sim_settle(sim);
	assert_state(ep, UROCE_QP_SQE);
	assert_string_equal(sim_status(ep).reason, "local_protection");
	sim_post(ep, UROCE_WR_WRITE, 200, 8);
	assert_succeeds(ep->send_cq, 1);
	assert_completes(ep->send_cq, 2, UROCE_WC_LOC_PROT_ERR);
	assert_completes(ep->send_cq, 3, UROCE_WC_WR_FLUSH_ERR);
	assert_completes(ep->send_cq, 4, UROCE_WC_WR_FLUSH_ERR);

	sim_post_recv(ep, 500, 8);
	sim_post(sim->b->ep, UROCE_WR_SEND, 500, 8);
	sim_settle(sim);
	assert_succeeds(ep->recv_cq, 5);

	sim_set_state(ep, UROCE_QP_RTS);
	sim_post(ep, UROCE_WR_WRITE, 8, 8);
	sim_settle(sim);
	assert_succeeds(ep->send_cq, 7);
	assert_string_equal(sim_status(ep).reason, "");
	assert_wire(sim, sim->a_to_b, "uc_write:0 uc_write:1");
	assert_landed(sim->b, 0, 16);
	assert_counters(sim->a, "req_cqe_error=3 req_cqe_flush_error=2 rdma_recvs=1");
}

static void what_only_rc_has_is_refused(void **state)
{
	static const enum uroce_wr_opcode opcodes[] = {UROCE_WR_READ, UROCE_WR_CMP_SWAP,
						       UROCE_WR_FETCH_ADD, UROCE_WR_ATOMIC_WRITE,
						       UROCE_WR_SEND_WITH_INV};
	struct sim *sim = reconnect_uc(state);
	struct uroce_sge sge = sim_sge(sim->a, 0, 8);

	FOR_EACH (opcode, opcodes) {
		struct uroce_send_wr wr = sim_wr(sim->a, *opcode, &sge, 0);

		assert_int_equal(uroce_post_send(sim->a->ep->qp, &wr), -EINVAL);
	}
	assert_int_equal(uroce_qp_modify(sim->a->ep->qp, &sim->attr, UROCE_QP_ATTR_MIN_RNR_TIMER),
			 -EINVAL);
}

TOPIC("uc", sim_test(sends_and_writes_land_without_an_answer),
      sim_test(message_longer_than_a_window_needs_no_ack),
      sim_test(gap_loses_one_message_and_the_next_takes_its_receive),
      sim_test(first_packet_sets_the_psn_whatever_was_expected),
      sim_test(bad_key_is_refused_in_silence), sim_test(message_without_a_receive_is_lost),
      sim_test(message_longer_than_its_receive_fails_only_that_receive),
      sim_test(packets_that_make_no_message_are_discarded),
      sim_test(bad_receive_buffer_fails_the_qp),
      sim_test(bad_request_stops_only_the_send_queue_until_it_is_restarted),
      sim_test(what_only_rc_has_is_refused))
