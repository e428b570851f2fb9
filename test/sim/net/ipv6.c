/* SPDX-License-Identifier: BSD-3-Clause */
/* RoCE over IPv6: the operations, the header's fields, and what is dropped. */
#include "sim_cm.h"

#define AT_L4 (AT_IP + 40)
#define DELIVERED "ipInReceives=1 ipInDelivers=1 "

static void rc_operations_work_from_a_cold_start(void **state)
{
	for (uint16_t vlan = 0; vlan <= 4094; vlan += 4094) {
		struct sim *sim = sim_restart(state, &(struct sim_config){.ipv6 = true,
									  .vlan = vlan,
									  .engines = 2,
									  .cold_start = true});
		uint64_t word = *sim_word(sim->b, 20000);

		sim_reconnect_on(sim, 1);
		for (uint32_t i = 0; i < 3; i++)
			sim_post_recv(sim->b->ep, (i + 1) * 3001, 3001);
		for (uint32_t opcode = UROCE_WR_WRITE; opcode <= UROCE_WR_SEND_WITH_IMM; opcode++)
			sim_post(sim->a->ep, opcode, opcode * 3001, 3001);
		sim_post(sim->a->ep, UROCE_WR_READ, 16000, 4000);
		sim_post(sim->a->ep, UROCE_WR_CMP_SWAP, 20000, 8);
		sim_run(sim);
		assert_landed(sim->b, 0, 4 * 3001);
		assert_landed(sim->a, 16000, 4008);
		sim_post(sim->a->ep, UROCE_WR_FETCH_ADD, 20000, 8);
		sim_run(sim);
		assert_int_equal(*sim_word(sim->b, 20000), word + 1);
		for (uint64_t id = 4; id <= 10; id++)
			assert_succeeds(sim->a->ep->send_cq, id);
		assert_int_equal(
			get_be(sim->a_to_b->log[0]->data + AT_ETHERTYPE, vlan != 0 ? 6 : 2),
			vlan != 0 ? 0x81000ffe86dd : 0x86dd);
		assert_counters(sim->b, "rcvd_pkts=15 rdma_recvs=3 rx_write_requests=2 "
					"rx_read_requests=1 rx_atomic_requests=2");
	}
}

static void atomic_write_and_send_with_invalidate_work(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.ipv6 = true});
	struct uroce_send_wr wr = sim_wr(sim->a, UROCE_WR_ATOMIC_WRITE, NULL, 64);
	struct uroce_mw_binding binding =
		sim_binding(sim->b, sim_window(sim->b, UROCE_MW_TYPE_2), 0, 64);
	uint64_t id = sim_post_recv(sim->b->ep, 0, 8);

	wr.sge_count = 0;
	wr.swap = 77;
	sim_post_bind(sim->b->ep, &binding);
	sim_settle(sim);
	assert_ok(uroce_post_send(sim->a->ep->qp, &wr));
	sim_post_with(sim->a->ep, UROCE_WR_SEND_WITH_INV, sim_sge(sim->a, 0, 8), binding.key, 0);
	sim_run(sim);
	assert_wire(sim, sim->a_to_b, "atomic_write:0 send_inv:1");
	assert_int_equal(*sim_word(sim->b, 64), 77);
	assert_int_equal(assert_succeeds(sim->b->ep->recv_cq, id).imm, binding.key);
}

static void longest_packet_fits_the_shortest_link_for_its_mtu(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.ipv6 = true, .link_mtu = 1108});

	sim_post_recv(sim->b->ep, 0, 0);
	sim_post(sim->a->ep, UROCE_WR_WRITE_WITH_IMM, 0, SIM_MTU);
	sim_run(sim);
	assert_landed(sim->b, 0, SIM_MTU);
	assert_counters(sim->a, "sent_pkts=1 sent_bytes=1108 rcvd_bytes=68");
}

static void attributes_shape_the_header(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.ipv6 = true});

	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_settle(sim);
	assert_int_equal(get_be(sim->a_to_b->log[0]->data + AT_IP, 8), 0x6020000000301140);

	/* The ECN bits are not the program's to set. */
	sim->attr.traffic_class = 46 << 2 | SIM_ECN_MARKED;
	sim->attr.hop_limit = 3;
	sim->attr.flow_label = 0x12345;
	sim_reconnect(sim);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_settle(sim);
	FOR_EACH (node, sim->nodes) {
		const uint8_t *frame = node->port.out.log[0]->data;

		assert_int_equal(get_be(frame + AT_IP, 4), 0x6ba12345);
		assert_int_equal(frame[AT_IP + 7], 3);
		assert_int_equal(get_be(frame + AT_L4, 2), 0xe341);
	}
}

static void assert_dropped(struct sim *sim, const struct sim_bytes *frame, const char *drop,
			   const char *iw_stats)
{
	sim_clear(sim);
	sim_inject_frame(sim->b, frame);
	assert_counters(sim->b, "%s=1 rcvd_pkts=0 sent_pkts=0 sent_other_pkts=0", drop);
	assert_group(sim->b, "iw_stats", "%s", iw_stats);
}

static void bad_header_is_dropped_under_its_names(void **state)
{
	static const char header_error[] = "ipInReceives=1 ipInHdrErrors=1";
	static const char unknown[] = "ipInReceives=1 ipInUnknownProtos=1";
	static const struct {
		const char *what;
		uint32_t offset;
		uint8_t value;
		const char *drop, *iw_stats;
	} cases[] = {
		{"version 4", AT_IP, 0x45, "drop_malformed", header_error},
		{"length past the frame", AT_IP + 4, 1, "drop_malformed", header_error},
		{"length 0, as in a jumbogram", AT_IP + 5, 0, "drop_malformed", DELIVERED},
		{"multicast source", AT_IP + 8, 0xff, "drop_malformed", header_error},
		{"another source", AT_IP + 9, 9, "drop_wrong_peer", DELIVERED "tcpInSegs=1"},
		{"another destination", AT_IP + 25, 9, "drop_not_ours",
		 "ipInReceives=1 ipInAddrErrors=1"},
		{"RC to a group", AT_IP + 24, 0xff, "drop_not_ours", DELIVERED "tcpInSegs=1"},
		{"fragment", AT_IP + 6, 44, "drop_fragment",
		 "ipInReceives=1 ipReasmReqds=1 ipReasmFails=1"},
		{"hop-by-hop options", AT_IP + 6, 0, "drop_not_ours", unknown},
		{"routing header", AT_IP + 6, 43, "drop_not_ours", unknown},
		{"destination options", AT_IP + 6, 60, "drop_not_ours", unknown},
		{"IPv4's ICMP", AT_IP + 6, 1, "drop_not_ours", unknown},
		{"another UDP port", AT_L4 + 3, 0, "drop_not_ours", DELIVERED},
	};
	struct sim *sim = sim_restart(state, &(struct sim_config){.ipv6 = true, .engines = 2});
	struct sim_bytes frame;

	sim->b->port.queue = 1;
	FOR_EACH (bad, cases) {
		runner_case("%s", bad->what);
		sim_make(&frame, sim->b, (struct sim_packet){SEND_ONLY, .length = 64});
		frame.data[bad->offset] = bad->value;
		frame_mend(&frame);
		assert_dropped(sim, &frame, bad->drop, bad->iw_stats);
	}
}

/* Otherwise an IPv6 sender could pose as a peer that is connected over IPv4. */
static void mapped_address_in_an_ipv6_header_is_malformed(void **state)
{
	struct sim *sim = sim_restart(
		state, &(struct sim_config){.ipv6 = true, .more_addrs[1] = {"192.0.2.2/24"}});
	struct sim_mad req = sim_rxe_mad("cm-rping", 0);
	struct sim_bytes frame;

	for (uint32_t which = 0; which < 2; which++) {
		sim_make_mad(&frame, sim->b, &req);
		memcpy(frame.data + AT_IP + 8 + 16UL * which, sim_addr(0xc0000201 + which).bytes,
		       16);
		frame_mend(&frame);
		assert_dropped(sim, &frame, "drop_malformed", "ipInReceives=1 ipInHdrErrors=1");
	}
}

static void frame_cut_anywhere_is_malformed(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.ipv6 = true, .engines = 2});
	struct sim_bytes whole;

	sim_make(&whole, sim->b, (struct sim_packet){.opcode = FETCH_ADD});
	for (uint32_t length = 0; length < whole.length; length++) {
		struct sim_bytes frame = whole;

		frame.length = length;
		sim_inject_frame(sim->b, &frame);
		if (length >= AT_L4)
			frame_resize(&frame, length);
		sim_inject_frame(sim->b, &frame);
	}
	assert_counters(sim->b, "drop_malformed=%u rcvd_pkts=0", 2 * whole.length);
}

static uint64_t iw_value(const struct sim_node *node, const char *name)
{
	struct uroce_stats_group *group = sim_group(node, "iw_stats");
	uint64_t values[SIM_MAX_COUNTERS];

	assert_ok(uroce_stats_read(group, UROCE_STATS_ALL_ENGINES, values));
	return values[uroce_stats_find(group, name)];
}

static void make_damaged(struct sim *sim, struct sim_bytes *frame, const struct sim_mad *request,
			 uint64_t *seed)
{
	struct sim_path path = sim_path_to(sim->b);
	unsigned int kind = random_below(seed, 8);

	if (kind < 2)
		frame_make_discovery(frame, &path, SIM_SOLICITATION + kind);
	else if (kind == 2)
		frame_make_ping(frame, &path, random_below(seed, 100));
	else if (kind == 3)
		sim_make_mad(frame, sim->b, request);
	else
		sim_make(frame, sim->b,
			 (struct sim_packet){WRITE_ONLY, .ack_request = true,
					     .psn = sim_status(sim->b->ep).attr.rq_psn -
						    sim->attr.sq_psn});
	/* The Ethernet header is not damaged, so ipInReceives must count every frame. */
	for (uint32_t flips = random_below(seed, 3); flips > 0; flips--)
		frame->data[AT_IP + random_below(seed, 80)] ^= 1 << random_below(seed, 8);
	if (random_below(seed, 10) == 0)
		frame->length = AT_IP + random_below(seed, frame->length);
	if (frame->length < AT_L4 + 8 || random_below(seed, 8) == 0)
		return;
	if (kind > 2) {
		frame_resize(frame, frame->length);
		return;
	}
	put_be(frame->data + AT_IP + 4, 2, frame->length - AT_L4);
	put_be(frame->data + AT_L4 + 2, 2, 0);
	put_be(frame->data + AT_L4 + 2, 2, frame_l4_checksum(frame->data, frame->length));
}

static void damaged_frames_are_each_counted_once_by_both_groups(void **state)
{
	static const char *const drops[] = {"drop_bad_icrc",	 "drop_malformed",
					    "drop_not_ours",	 "drop_wrong_peer",
					    "drop_bad_pkey",	 "drop_bad_udp_checksum",
					    "drop_unknown_qp",	 "rcvd_other_pkts",
					    "rx_write_requests", "rdma_recvs"};
	struct sim *sim = sim_restart(state, &(struct sim_config){.ipv6 = true, .engines = 2});
	struct sim_mad request = sim_rxe_mad("ipv6-cm-rping", 0);
	struct uroce_qp_attr attr = sim_attr_to(sim->a->ep);
	uint64_t seed = 6;
	struct sim_bytes frame;

	sim_impersonate(sim->a);
	for (unsigned int i = 0; i < 50000; i++) {
		runner_case("frame %u", i);
		if (sim_status(sim->b->ep).attr.state == UROCE_QP_ERROR) {
			sim_set_state(sim->b->ep, UROCE_QP_RESET);
			assert_ok(uroce_qp_connect(sim->b->ep->qp, &attr));
			sim_lane_clear(sim->b_to_a);
		}
		make_damaged(sim, &frame, &request, &seed);
		sim->b->port.queue = random_below(&seed, 2);
		sim_inject_frame(sim->b, &frame);
		if (i % 16 != 0)
			continue;
		assert_accounted(sim->b);
		assert_int_equal(iw_value(sim->b, "ipInReceives"), sim->b->port.tally.delivered);
	}
	assert_untouched(sim->b);
	FOR_EACH (name, drops) {
		runner_case("%s", *name);
		assert_true(sim_counter(sim->b, *name) > 0);
	}
}

TOPIC("ipv6", sim_test(rc_operations_work_from_a_cold_start),
      sim_test(atomic_write_and_send_with_invalidate_work),
      sim_test(longest_packet_fits_the_shortest_link_for_its_mtu),
      sim_test(attributes_shape_the_header), sim_test(bad_header_is_dropped_under_its_names),
      sim_test(mapped_address_in_an_ipv6_header_is_malformed),
      sim_test(frame_cut_anywhere_is_malformed),
      sim_test(damaged_frames_are_each_counted_once_by_both_groups))
