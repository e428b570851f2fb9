/* SPDX-License-Identifier: BSD-3-Clause */
/* ECN marks, the CNPs that they draw, and what those do to a QP's rate. */
#include "sim.h"
#include "uroce_times.h"

#define LINE_KBPS 100000000
#define PERIOD (32 * US)
#define CNP_INTERVAL (50 * US)

static void write_once(struct sim *sim, struct sim_endpoint *ep, uint32_t length)
{
	uint64_t id = sim_post(ep, UROCE_WR_WRITE, 0, length);

	sim_run(sim);
	assert_succeeds(ep->send_cq, id);
}

static void assert_ecn_capable(const struct sim_lane *lane, uint8_t dscp)
{
	assert_true(lane->count > 0);
	for (unsigned int i = 0; i < lane->count; i++)
		assert_int_equal(lane->log[i]->packet.traffic_class, dscp << 2 | SIM_ECN_CAPABLE);
}

static void what_we_send_is_ecn_capable(void **state)
{
	for (unsigned int ipv6 = 0; ipv6 < 2; ipv6++) {
		struct sim *sim = sim_restart(state, &(struct sim_config){.ipv6 = ipv6});

		/* The device overrides the ECN bits that the program gives. */
		sim->attr.traffic_class = 26 << 2 | SIM_ECN_MARKED;
		sim_reconnect(sim);
		sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 3 * SIM_MTU);
		sim_post(sim->a->ep, UROCE_WR_READ, 0, 3 * SIM_MTU);
		sim_run(sim);
		assert_ecn_capable(sim->a_to_b, 26);
		assert_ecn_capable(sim->b_to_a, 26);

		sim->attr.traffic_class = 0;
		for (enum uroce_qp_type type = UROCE_QP_UC; type <= UROCE_QP_UD; type++) {
			sim_reconnect_as(sim, type);
			sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
			sim_run(sim);
			assert_ecn_capable(sim->a_to_b, 0);
		}
	}
}

static void cnp_is_as_hardware_sends_it(void **state)
{
	/* By scapy: IP(tos=0xc2, id=0, flags="DF") / UDP(sport=0xc123, chksum=0) / cnp(0x1234) */
	static const uint8_t expected[] =
		"\x02\x51\x00\x00\x00\x0a\x02\x51\x00\x00\x00\x0b\x08\x00"
		"\x45\xc2\x00\x3c\x00\x00\x40\x00\x40\x11\xb5\xeb\xc0\x00\x02\x02\xc0\x00\x02\x01"
		"\xc1\x23\x12\xb7\x00\x28\x00\x00"
		"\x81\x00\xff\xff\x40\x00\x12\x34\x00\x00\x00\x00"
		"\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
		"\x1d\x80\x6e\x10";
	struct sim *sim = *state;
	struct sim_endpoint *ep = sim_endpoint_create(sim->b, 0);
	struct uroce_qp_attr attr = sim_attr_to(sim->a->ep);

	attr.peer_qpn = 0x1234;
	attr.flow_label = 0x123;
	assert_ok(uroce_qp_connect(ep->qp, &attr));
	sim_impersonate(sim->a);
	sim_inject(sim->b, WRITE_ONLY, .dest_qpn = ep->qpn, .traffic_class = SIM_ECN_MARKED);
	assert_int_equal(sim->b_to_a->count, 1);
	assert_int_equal(sim->b_to_a->log[0]->length, sizeof(expected) - 1);
	assert_memory_equal(sim->b_to_a->log[0]->data, expected, sizeof(expected) - 1);
}

static void marks_draw_one_cnp_and_all_is_counted(void **state)
{
	for (unsigned int ipv6 = 0; ipv6 < 2; ipv6++) {
		struct sim *sim = sim_restart(state, &(struct sim_config){.ipv6 = ipv6});
		unsigned int envelope = (ipv6 ? 40 : 20) + 8 + 12 + 4;
		unsigned int data = 3 * (envelope + SIM_MTU) + 16, ack = envelope + 4;

		FOR_EACH (node, sim->nodes) {
			sim_enable_counters(node, "cc_*", true);
			sim_enable_counters(node, "rdma_?x_*", true);
		}
		sim->b->port.marking = true;
		write_once(sim, sim->a->ep, 3 * SIM_MTU);
		assert_landed(sim->b, 0, 3 * SIM_MTU);
		assert_int_equal(sim->b_to_a->log[0]->packet.opcode, CNP);
		assert_int_equal(sim->b_to_a->log[0]->packet.dest_qpn, sim->a->ep->qpn);
		assert_counters(sim->b,
				"rcvd_pkts=3 sent_pkts=2 sent_bytes=%u rx_write_requests=1 "
				"np_ecn_marked_roce_packets=3 np_cnp_sent=1 cc_rx_ce_pkts=3 "
				"cc_tx_cnp_pkts=1 rdma_rx_packets=3 rdma_rx_bytes=%u "
				"rdma_tx_packets=1 rdma_tx_bytes=%u",
				ack + envelope + 16, data, ack);
		assert_counters(sim->a,
				"sent_pkts=3 rcvd_pkts=2 rcvd_bytes=%u rp_cnp_handled=1 "
				"cc_rx_cnp_pkts=1 rdma_tx_packets=3 rdma_tx_bytes=%u "
				"rdma_rx_packets=1 rdma_rx_bytes=%u",
				ack + envelope + 16, data, ack);
	}
}

static void each_qp_sends_one_cnp_in_50_us_at_most(void **state)
{
	struct sim *sim = *state;
	struct sim_endpoint *second = sim_endpoint_create(sim->b, 0);
	struct uroce_qp_attr attr = sim_attr_to(sim->a->ep);
	const uint32_t qpns[] = {sim->b->ep->qpn, second->qpn};
	uint64_t began = sim->now;

	assert_ok(uroce_qp_connect(second->qp, &attr));
	sim_impersonate(sim->a);
	for (uint32_t psn = 0; psn < 200; psn++, sim->now += US)
		FOR_EACH (qpn, qpns)
			sim_inject(sim->b, WRITE_ONLY, .dest_qpn = *qpn, .psn = psn,
				   .traffic_class = SIM_ECN_MARKED);
	assert_counters(sim->b, "rx_write_requests=400 np_ecn_marked_roce_packets=400 "
				"np_cnp_sent=8 sent_pkts=8");
	for (unsigned int i = 0; i < 8; i++)
		assert_int_equal(sim->b_to_a->log[i]->time - began, i / 2 * CNP_INTERVAL);
}

static void marked_read_response_draws_a_cnp_but_an_ack_does_not(void **state)
{
	struct sim *sim = *state;

	sim->a->port.marking = true;
	write_once(sim, sim->a->ep, 8);
	assert_counters(sim->a, "np_ecn_marked_roce_packets=1");
	sim_post(sim->a->ep, UROCE_WR_READ, 0, 8);
	sim_run(sim);
	assert_counters(sim->a, "np_ecn_marked_roce_packets=2 np_cnp_sent=1");
	assert_counters(sim->b, "rx_write_requests=1 rx_read_requests=1 rp_cnp_handled=1");
}

static void uc_is_slowed_down_too(void **state)
{
	struct sim *sim = *state;

	sim_reconnect_as(sim, UROCE_QP_UC);
	sim->b->port.marking = true;
	write_once(sim, sim->a->ep, 8);
	assert_counters(sim->a, "rp_cnp_handled=1");
	assert_int_equal(sim_status(sim->a->ep).rate_kbps, LINE_KBPS / 2);
}

static void ud_counts_marks_and_ignores_cnps(void **state)
{
	struct sim *sim = *state;

	sim_reconnect_as(sim, UROCE_QP_UD);
	sim_enable_counters(sim->b, "cc_*", true);
	sim->b->port.marking = true;
	sim_post_recv(sim->b->ep, 0, SIM_MTU);
	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
	sim_run(sim);
	sim_inject(sim->b, CNP);
	assert_counters(sim->b, "rcvd_pkts=2 sent_pkts=0 rdma_recvs=1 np_ecn_marked_roce_packets=2 "
				"cc_rx_ce_pkts=2 rp_cnp_ignored=1 cc_rx_cnp_pkts=1");
	assert_int_equal(sim_status(sim->b->ep).rate_kbps, 0);
}

static void cnp_without_memory_is_ignored(void **state)
{
	struct sim *sim = *state;

	sim->a->heap.fail_at = sim->a->heap.allocations + 1;
	sim_inject(sim->a, CNP);
	write_once(sim, sim->a->ep, 8);
	assert_counters(sim->a, "rp_cnp_ignored=1 no_memory=1");
	assert_int_equal(sim_status(sim->a->ep).rate_kbps, 0);
}

static void cnp_cuts_the_rate_which_recovers_until_the_pacer_goes(void **state)
{
	struct sim *sim = *state;
	long blocks = sim->a->heap.blocks;
	uint64_t began = sim->now, rate = (uint64_t)LINE_KBPS / 8 * 3;

	sim_inject(sim->a, CNP);
	assert_int_equal(sim_status(sim->a->ep).rate_kbps, LINE_KBPS / 2);
	/* This one reports the same congestion. */
	sim_advance(sim, 4 * NS_PER_US);
	sim_inject(sim->a, CNP);
	assert_int_equal(sim_status(sim->a->ep).rate_kbps, LINE_KBPS / 2);
	/* After a period, the rate is halfway back. */
	sim_advance(sim, CNP_INTERVAL_NS - 4 * NS_PER_US);
	sim_inject(sim->a, CNP);
	assert_int_equal(sim_status(sim->a->ep).rate_kbps, rate);
	assert_int_equal(sim->a->heap.blocks, blocks + 1);
	while (rate != 0) {
		uint64_t before = rate;

		sim_advance(sim, PERIOD);
		rate = sim_status(sim->a->ep).rate_kbps;
		assert_true(rate == 0 || (rate > before && rate < LINE_KBPS));
	}
	assert_in_range(sim->now - began, 32 * PERIOD, 80 * PERIOD);

	began = sim->now;
	write_once(sim, sim->a->ep, SIM_BUFFER);
	assert_int_equal(sim->now, began);
	assert_int_equal(sim->a->heap.blocks, blocks);
	assert_counters(sim->a, "rp_cnp_handled=3 stalled_pacing_ns=0");
}

static void cnps_cut_from_a_limit_and_never_to_nothing(void **state)
{
	struct sim *sim = *state;

	sim->attr.rate_limit_kbps = 1000000;
	sim_reconnect(sim);
	sim_inject(sim->a, CNP);
	assert_int_equal(sim_status(sim->a->ep).rate_kbps, 500000);
	for (unsigned int i = 0; i < 100; i++) {
		sim_advance(sim, CNP_INTERVAL_NS);
		sim_inject(sim->a, CNP);
	}
	assert_int_equal(sim_status(sim->a->ep).rate_kbps, LINE_KBPS / 4000);
	sim_advance(sim, SECONDS);
	assert_int_equal(sim_status(sim->a->ep).rate_kbps, 1000000);
}

static void without_marks_nothing_is_allocated_or_delayed(void **state)
{
	struct sim *sim = *state;
	unsigned long allocations = sim->a->heap.allocations + sim->b->heap.allocations;
	uint64_t began = sim->now;

	for (unsigned int i = 0; i < 4; i++) {
		sim_post(sim->a->ep, UROCE_WR_WRITE, 0, SIM_BUFFER);
		sim_post(sim->a->ep, UROCE_WR_READ, 0, SIM_BUFFER);
	}
	sim_run(sim);
	assert_int_equal(sim->now, began);
	assert_int_equal(sim->a->heap.allocations + sim->b->heap.allocations, allocations);
	assert_counters(sim->a, "stalled_pacing_ns=0");
	assert_counters(sim->b, "stalled_pacing_ns=0 rx_write_requests=4 rx_read_requests=4");
}

TOPIC("ecn", sim_test(what_we_send_is_ecn_capable), sim_test(cnp_is_as_hardware_sends_it),
      sim_test(marks_draw_one_cnp_and_all_is_counted),
      sim_test(each_qp_sends_one_cnp_in_50_us_at_most),
      sim_test(marked_read_response_draws_a_cnp_but_an_ack_does_not),
      sim_test(uc_is_slowed_down_too), sim_test(ud_counts_marks_and_ignores_cnps),
      sim_test(cnp_without_memory_is_ignored),
      sim_test(cnp_cuts_the_rate_which_recovers_until_the_pacer_goes),
      sim_test(cnps_cut_from_a_limit_and_never_to_nothing),
      sim_test(without_marks_nothing_is_allocated_or_delayed))
