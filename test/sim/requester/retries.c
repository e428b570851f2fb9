/* SPDX-License-Identifier: BSD-3-Clause */
/* The ACK timeout, the RNR timer, and their retry counts. */
#include "sim.h"

/* Table 45 of the specification, in microseconds. */
static const uint32_t rnr_us[32] = {
	655360, 10,    20,    30,    40,    60,	    80,	    120,    160,    240,    320,
	480,	640,   960,   1280,  1920,  2560,   3840,   5120,   7680,   10240,  15360,
	20480,	30720, 40960, 61440, 81920, 122880, 163840, 245760, 327680, 491520,
};

/* How late a timer may fire. */
#define SLACK (100 * US)

/* After a loss, a QP probes at 410 us, 820 us and so on. So many probes fit in SIM_TIMEOUT. */
#define NINE_PROBES(packets) THRICE(THRICE(packets))
#define THRICE(packets) packets packets packets

static uint64_t gap_before(const struct sim_lane *lane, unsigned int index)
{
	assert_true(index < lane->count);
	return lane->log[index]->time - lane->log[index - 1]->time;
}

static void dead_peer_gets_exactly_the_allowed_tries(void **state)
{
	struct sim *sim = *state;

	sim_impersonate(sim->b);
	for (unsigned int retry = 0; retry <= 7; retry++) {
		runner_case("retry count %u", retry);
		sim->attr.retry = retry;
		sim_reconnect(sim);

		uint64_t first = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
		uint64_t second = sim_post(sim->a->ep, UROCE_WR_READ, 0, 8);

		sim_run(sim);
		assert_completes(sim->a->ep->send_cq, first, UROCE_WC_RETRY_EXC_ERR);
		assert_completes(sim->a->ep->send_cq, second, UROCE_WC_WR_FLUSH_ERR);
		assert_state(sim->a->ep, UROCE_QP_ERROR);
		assert_non_null(strstr(sim_status(sim->a->ep).detail, "192.0.2.2"));
		assert_string_not_equal(sim_status(sim->a->ep).reason, "");
		sim_advance(sim, 10 * SIM_TIMEOUT);
		assert_counters(sim->a,
				"sent_pkts=%u retransmitted_pkts=%u local_ack_timeout_err=%u "
				"completer_retry_err=%u retry_exceeded_err=1 req_cqe_error=2 "
				"req_cqe_flush_error=1",
				2 * retry + 2, 2 * retry, retry + 1, retry);
		assert_int_equal(sim_qp_counter(sim->a->ep, "local_ack_timeout_err"), retry + 1);
	}
}

static void timeout_lasts_what_its_code_says_above_a_floor(void **state)
{
	struct sim *sim = *state;

	sim_impersonate(sim->b);
	sim->attr.retry = 2;
	for (sim->attr.timeout = 1; sim->attr.timeout <= 24; sim->attr.timeout++) {
		uint64_t ns = UINT64_C(4096) << (sim->attr.timeout < 12 ? 12 : sim->attr.timeout);

		runner_case("timeout %u", sim->attr.timeout);
		sim_reconnect(sim);
		sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
		sim_run(sim);
		assert_in_range(gap_before(sim->a_to_b, 1), ns, ns + SLACK);
		assert_in_range(gap_before(sim->a_to_b, 2), ns, ns + SLACK);
	}
}

static void timeout_zero_waits_for_ever(void **state)
{
	struct sim *sim = *state;

	sim->attr.timeout = 0;
	sim_reconnect(sim);
	sim_impersonate(sim->b);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_advance(sim, 100 * SECONDS);
	assert_counters(sim->a, "sent_pkts=1");
	assert_state(sim->a->ep, UROCE_QP_RTS);
}

static void new_requests_do_not_put_the_timeout_off(void **state)
{
	struct sim *sim = *state;

	sim_impersonate(sim->b);
	for (unsigned int i = 0; i < 4; i++) {
		sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
		sim_advance(sim, SIM_TIMEOUT * 3 / 10);
	}
	assert_int_equal(sim_counter(sim->a, "local_ack_timeout_err"), 1);
}

static void progress_restarts_the_timer_and_the_count(void **state)
{
	/* clang-format off */
	static const char expected[] =
		"write_first:0 write_middle:1 write_last:2"
		/* The first timeout. */
		" write_first:0 write_middle:1 write_last:2"
		/* ACK 0 shows that there was a loss, so probes surround the second timeout. */
		NINE_PROBES(" write_middle:1 write_last:2")
		" write_middle:1 write_last:2"
		NINE_PROBES(" write_middle:1 write_last:2")
		/* ACK 1 leaves the probes' wait long: one probe, and then the third timeout. */
		" write_last:2 write_last:2"
		NINE_PROBES(" write_last:2");
	/* clang-format on */
	struct sim *sim = *state;

	sim->attr.retry = 1;
	sim_reconnect(sim);
	sim_impersonate(sim->b);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 3 * SIM_MTU);
	for (uint32_t psn = 0; psn < 3; psn++) {
		sim_advance(sim, SIM_TIMEOUT * 19 / 10);
		sim_inject(sim->a, ACKNOWLEDGE, .psn = psn, .syndrome = ACK);
	}
	assert_succeeds(sim->a->ep->send_cq, 1);
	sim_advance(sim, 10 * SIM_TIMEOUT);
	assert_wire(sim, sim->a_to_b, expected);
	assert_counters(sim->a, "local_ack_timeout_err=3 completer_retry_err=3 loss_probes=28 "
				"retransmitted_pkts=52");
}

static void repeated_nak_for_one_gap_is_one_retry(void **state)
{
	struct sim *sim = *state;

	sim->attr.retry = 2;
	sim_reconnect(sim);
	sim_impersonate(sim->b);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_settle(sim);
	for (unsigned int i = 0; i < 3; i++)
		sim_inject(sim->a, ACKNOWLEDGE, .syndrome = NAK_SEQUENCE);
	assert_wire(sim, sim->a_to_b, "write:0 write:0");
	sim_run(sim);
	assert_completes(sim->a->ep->send_cq, 1, UROCE_WC_RETRY_EXC_ERR);
	/* The first try, the NAK's retry and the timeout's. Probes follow each retry. */
	assert_wire(sim, sim->a_to_b,
		    "write:0 write:0" NINE_PROBES(" write:0") " write:0" NINE_PROBES(" write:0"));
	assert_counters(
		sim->a,
		"rcvd_seq_err=3 completer_retry_err=2 local_ack_timeout_err=2 loss_probes=18 "
		"retransmitted_pkts=20 retry_exceeded_err=1 req_cqe_error=1");
}

static void late_receive_is_waited_for(void **state)
{
	struct sim *sim = *state;
	uint64_t id = sim_post(sim->a->ep, UROCE_WR_SEND, 0, 64);

	sim_advance(sim, 35 * MS);

	uint64_t receive = sim_post_recv(sim->b->ep, 0, 64);

	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_succeeds(sim->b->ep->recv_cq, receive);
	assert_landed(sim->b, 0, 64);
	assert_wire(sim, sim->b_to_a, "rnr:0 rnr:0 rnr:0 rnr:0 ack:0");
	assert_counters(sim->a, "sent_pkts=5 rcvd_rnr_err=4 retransmitted_pkts=4 rdma_sends=1");
	assert_counters(sim->b, "rcvd_pkts=5 send_rnr_err=4 out_of_buffer=4 rdma_recvs=1");
	assert_int_equal(sim_qp_counter(sim->a->ep, "rcvd_rnr_err"), 4);
	assert_int_equal(sim_qp_counter(sim->b->ep, "send_rnr_err"), 4);
	assert_in_range(sim_qp_counter(sim->a->ep, "stalled_rnr_ns"), 4 * (10240 * US),
			4 * (10240 * US + SLACK));
}

static void rnr_wait_lasts_what_its_code_says(void **state)
{
	struct sim *sim = *state;

	sim->attr.rnr_retry = 1;
	for (unsigned int code = 0; code < 32; code++) {
		runner_case("timer code %u", code);
		sim->attr.min_rnr_timer = code;
		sim_reconnect(sim);
		sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
		sim_run(sim);
		assert_int_equal(sim->b_to_a->log[0]->packet.syndrome, RNR_NAK | code);
		assert_in_range(gap_before(sim->a_to_b, 1), rnr_us[code] * US,
				rnr_us[code] * US + SLACK);
		/* The ACK timeout does not run meanwhile, though the wait may be longer. */
		assert_int_equal(sim_counter(sim->a, "local_ack_timeout_err"), 0);
	}
}

static void rnr_gets_exactly_the_allowed_tries(void **state)
{
	struct sim *sim = *state;

	sim->attr.retry = 0;
	for (unsigned int retry = 0; retry <= 6; retry++) {
		runner_case("RNR retry count %u", retry);
		sim->attr.rnr_retry = retry;
		sim_reconnect(sim);

		uint64_t id = sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);

		sim_run(sim);
		assert_completes(sim->a->ep->send_cq, id, UROCE_WC_RNR_RETRY_EXC_ERR);
		assert_state(sim->a->ep, UROCE_QP_ERROR);
		assert_state(sim->b->ep, UROCE_QP_RTS);
		assert_counters(sim->a,
				"sent_pkts=%u rcvd_rnr_err=%u retransmitted_pkts=%u "
				"retry_rnr_exceeded_err=1 req_cqe_error=1",
				retry + 1, retry + 1, retry);
		assert_counters(sim->b, "send_rnr_err=%u out_of_buffer=%u", retry + 1, retry + 1);
	}
}

static void rnr_retry_seven_is_for_ever(void **state)
{
	struct sim *sim = *state;
	uint64_t id = sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);

	while (sim_counter(sim->a, "rcvd_rnr_err") < 300) {
		assert_state(sim->a->ep, UROCE_QP_RTS);
		sim_advance(sim, 10 * MS);
	}
	sim_post_recv(sim->b->ep, 0, 8);
	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
}

static void progress_restarts_the_rnr_count(void **state)
{
	struct sim *sim = *state;

	sim->attr.rnr_retry = 1;
	sim_reconnect(sim);
	for (unsigned int i = 0; i < 3; i++) {
		uint64_t id = sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);

		sim_settle(sim);
		sim_post_recv(sim->b->ep, 0, 8);
		sim_run(sim);
		assert_succeeds(sim->a->ep->send_cq, id);
	}
	assert_counters(sim->a, "rcvd_rnr_err=3 retransmitted_pkts=3 rdma_sends=3");
}

static void only_one_packet_is_retried_after_an_rnr_nak(void **state)
{
	struct sim *sim = *state;
	uint64_t id = sim_post(sim->a->ep, UROCE_WR_SEND, 0, 3000);

	sim_advance(sim, 15 * MS);
	assert_wire(sim, sim->a_to_b, "send_first:0 send_middle:1 send_last:2 send_first:0");
	assert_wire(sim, sim->b_to_a, "rnr:0 rnr:0");
	sim_post_recv(sim->b->ep, 0, 3000);
	sim_advance(sim, 15 * MS);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_landed(sim->b, 0, 3000);
	assert_counters(sim->a, "rcvd_rnr_err=2 retransmitted_pkts=4 rdma_sends=1");
	assert_counters(sim->b, "send_rnr_err=2 out_of_buffer=2 out_of_sequence=2 rdma_recvs=1");
}

static void write_with_immediate_waits_at_its_last_packet(void **state)
{
	struct sim *sim = *state;
	uint64_t id = sim_post(sim->a->ep, UROCE_WR_WRITE_WITH_IMM, 0, 3000);

	sim_settle(sim);

	uint64_t receive = sim_post_recv(sim->b->ep, 0, 0);

	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_int_equal(assert_succeeds(sim->b->ep->recv_cq, receive).byte_len, 3000);
	assert_landed(sim->b, 0, 3000);
	assert_wire(sim, sim->b_to_a, "rnr:2 ack:2");
	assert_counters(sim->b, "send_rnr_err=1 out_of_buffer=1 rdma_recvs=1 rx_write_requests=1");
}

TOPIC("retries", sim_test(dead_peer_gets_exactly_the_allowed_tries),
      sim_test(timeout_lasts_what_its_code_says_above_a_floor),
      sim_test(timeout_zero_waits_for_ever), sim_test(new_requests_do_not_put_the_timeout_off),
      sim_test(progress_restarts_the_timer_and_the_count),
      sim_test(repeated_nak_for_one_gap_is_one_retry), sim_test(late_receive_is_waited_for),
      sim_test(rnr_wait_lasts_what_its_code_says), sim_test(rnr_gets_exactly_the_allowed_tries),
      sim_test(rnr_retry_seven_is_for_ever), sim_test(progress_restarts_the_rnr_count),
      sim_test(only_one_packet_is_retried_after_an_rnr_nak),
      sim_test(write_with_immediate_waits_at_its_last_packet))
