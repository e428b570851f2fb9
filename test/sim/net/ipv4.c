/* SPDX-License-Identifier: BSD-3-Clause */
/* ARP, ping, VLANs, gateways, and the headers that a QP's attributes shape. */
#include "sim.h"

#define BROADCAST "\xff\xff\xff\xff\xff\xff"

static const struct sim_host third_host = {{2, 0, 0, 0, 0, 0x99}, .ip = 0xc0000263};

static struct sim *restart_cold(void **state, struct sim_config config)
{
	config.cold_start = true;
	return sim_restart(state, &config);
}

static void inject_arp(struct sim_node *to, struct sim_host from, uint32_t target,
		       uint16_t operation)
{
	struct sim_path path = sim_path_to(to);
	struct sim_bytes frame;

	path.from = from;
	path.to.ip = target;
	frame_make_arp(&frame, &path, operation);
	sim_inject_frame(to, &frame);
}

static void assert_arp(const struct sim_record *record, struct sim_path path, uint16_t operation)
{
	struct sim_bytes expected;

	frame_make_arp(&expected, &path, operation);
	assert_int_equal(record->length, expected.length);
	assert_memory_equal(record->data, expected.data, expected.length);
}

static void connect_only_a(struct sim *sim)
{
	sim->a->ep = sim_endpoint_create(sim->a, 0);
	sim->b->ep = sim_endpoint_create(sim->b, 0);

	struct uroce_qp_attr attr = sim_attr_to(sim->b->ep);

	assert_ok(uroce_qp_connect(sim->a->ep->qp, &attr));
}

static void assert_write_goes_to(struct sim *sim, const uint8_t *mac)
{
	sim_clear(sim);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_advance(sim, 2 * MS);
	assert_int_equal(sim->a_to_b->count, 1);
	assert_memory_equal(sim->a_to_b->log[0]->data, mac, 6);
	assert_memory_equal(sim->a_to_b->log[0]->data + 6, sim->a->host.mac, 6);
}

static void arp_request_is_answered_and_teaches_its_sender(void **state)
{
	struct sim *sim = restart_cold(state, (struct sim_config){0});

	sim_impersonate(sim->b);
	inject_arp(sim->a, sim->b->host, sim->a->host.ip, SIM_ARP_REQUEST);
	assert_counters(sim->a, "rcvd_other_pkts=1 sent_other_pkts=1 rcvd_pkts=0");
	assert_arp(sim->a_to_b->others[0], sim_path_to(sim->b), SIM_ARP_REPLY);
	connect_only_a(sim);
	assert_write_goes_to(sim, sim->b->host.mac);
	assert_int_equal(sim->a_to_b->other_count, 0);
}

static void arp_for_another_host_teaches_nothing(void **state)
{
	struct sim *sim = restart_cold(state, (struct sim_config){0});

	sim_impersonate(sim->b);
	inject_arp(sim->a, sim->b->host, third_host.ip, SIM_ARP_REQUEST);
	assert_counters(sim->a, "drop_not_ours=1 sent_other_pkts=0");
	connect_only_a(sim);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_settle(sim);
	assert_counters(sim->a, "drop_not_ours=1 sent_other_pkts=1 sent_pkts=0");
	assert_arp(sim->a_to_b->others[0], sim_path_to(sim->b), SIM_ARP_REQUEST);
}

static void request_waits_for_a_late_arp_reply(void **state)
{
	struct sim *sim = restart_cold(state, (struct sim_config){0});

	sim->a_to_b->cut = sim->b_to_a->cut = true;
	sim_reconnect(sim);

	uint64_t id = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 64);

	sim_advance(sim, 50 * MS);
	sim->a_to_b->cut = sim->b_to_a->cut = false;
	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_landed(sim->b, 0, 64);
	assert_counters(sim->a, "sent_pkts=1 sent_other_pkts=1 rcvd_other_pkts=1");
}

static void peer_that_never_answers_arp_fails_the_qp(void **state)
{
	struct sim *sim = restart_cold(state, (struct sim_config){0});
	uint64_t start = sim->now;

	sim_impersonate(sim->b);
	connect_only_a(sim);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_run(sim);
	assert_completes(sim->a->ep->send_cq, 1, UROCE_WC_RETRY_EXC_ERR);
	assert_in_range(sim->now - start, 8 * SIM_TIMEOUT, 9 * SIM_TIMEOUT);
	assert_non_null(strstr(sim_status(sim->a->ep).detail, "192.0.2.2 never answered ARP"));
	assert_counters(sim->a, "sent_pkts=0 local_ack_timeout_err=8 retry_exceeded_err=1 "
				"req_cqe_error=1");
}

static void gratuitous_arp_moves_a_known_peer(void **state)
{
	struct sim *sim = *state;
	struct sim_host moved = third_host;

	moved.ip = sim->b->host.ip;
	inject_arp(sim->a, moved, moved.ip, SIM_ARP_REQUEST);
	assert_write_goes_to(sim, moved.mac);
}

static void unreliable_qp_finds_a_peer_that_moved_in_silence(void **state)
{
	static const enum uroce_qp_type types[] = {UROCE_QP_UC, UROCE_QP_UD};

	FOR_EACH (type, types) {
		struct sim *sim = sim_restart(state, &(struct sim_config){0});
		struct sim_host moved = third_host;

		moved.ip = sim->b->host.ip;
		sim_reconnect_as(sim, *type);
		sim_impersonate(sim->b);
		sim_clear(sim);
		for (unsigned int i = 0; i < 4; i++) {
			assert_int_equal(sim->a_to_b->other_count, 0);
			sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
			sim_advance(sim, 11000 * MS);
		}
		assert_int_equal(sim->a_to_b->other_count, 1);
		assert_arp(sim->a_to_b->others[0], sim_path_to(sim->b), SIM_ARP_REQUEST);
		inject_arp(sim->a, moved, sim->a->host.ip, SIM_ARP_REPLY);
		sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
		sim_settle(sim);
		assert_int_equal(sim->a_to_b->count, 5);
		assert_memory_equal(sim->a_to_b->log[4]->data, moved.mac, 6);
	}
}

static void arp_from_a_group_mac_is_malformed(void **state)
{
	struct sim *sim = *state;

	inject_arp(sim->a, (struct sim_host){BROADCAST, .ip = sim->b->host.ip}, sim->a->host.ip,
		   SIM_ARP_REPLY);
	assert_counters(sim->a, "drop_malformed=1");
	assert_write_goes_to(sim, sim->b->host.mac);
}

static void ping_is_echoed(void **state)
{
	static const uint32_t lengths[] = {0, 1, 56, 4172};
	struct sim *sim = sim_restart(state, &(struct sim_config){.engines = 2});
	struct sim_path path = {third_host, sim->a->host, 0};
	struct sim_bytes ping;

	sim->a->port.queue = 1;
	FOR_EACH (length, lengths) {
		sim_clear(sim);
		frame_make_ping(&ping, &path, *length);
		sim_inject_frame(sim->a, &ping);
		assert_counters(sim->a, "rcvd_other_pkts=1 sent_other_pkts=1");

		const uint8_t *reply = sim->a_to_b->others[0]->data, *icmp = reply + AT_UDP;

		assert_int_equal(sim->a_to_b->others[0]->length, ping.length);
		assert_memory_equal(reply, third_host.mac, 6);
		assert_int_equal(get_be(reply + AT_IP + 12, 4), sim->a->host.ip);
		assert_int_equal(get_be(reply + AT_IP + 16, 4), third_host.ip);
		assert_int_equal(internet_checksum(reply + AT_IP, 20), 0);
		assert_int_equal(get_be(icmp, 2), 0);
		assert_int_equal(internet_checksum(icmp, 8 + *length), 0);
		assert_memory_equal(icmp + 4, ping.data + AT_UDP + 4, 4 + *length);
	}
	sim_clear(sim);
	ping.data[AT_UDP + 2] ^= 1;
	sim_inject_frame(sim->a, &ping);
	assert_counters(sim->a, "drop_malformed=1 sent_other_pkts=0");
}

static void vlan_tags_all_that_is_sent_and_filters_the_rest(void **state)
{
	struct sim *sim = restart_cold(state, (struct sim_config){.vlan = 42, .engines = 2});
	static const uint16_t others[] = {0, 43};

	sim_reconnect_on(sim, 1);

	uint64_t id = sim_post(sim->a->ep, UROCE_WR_READ, 0, 3001);

	sim_run(sim);
	assert_succeeds(sim->a->ep->send_cq, id);
	assert_landed(sim->a, 0, 3001);
	assert_int_equal(get_be(sim->a_to_b->log[0]->data + AT_ETHERTYPE, 6), 0x8100002a0800);

	sim_clear(sim);
	FOR_EACH (vlan, others) {
		sim->config.vlan = *vlan;
		sim_inject(sim->b, WRITE_ONLY, .psn = 3);
		inject_arp(sim->b, third_host, sim->b->host.ip, SIM_ARP_REQUEST);
	}
	assert_counters(sim->b, "drop_not_ours=4 sent_pkts=0 sent_other_pkts=0");
}

static void distant_peer_is_reached_through_the_gateway(void **state)
{
	struct sim *sim = restart_cold(state, (struct sim_config){
						      .addrs[1] = "198.51.100.2/24",
						      .gateways[0] = "192.0.2.99",
					      });

	sim_impersonate(sim->b);
	connect_only_a(sim);
	sim_settle(sim);
	assert_arp(sim->a_to_b->others[0], (struct sim_path){sim->a->host, third_host, 0},
		   SIM_ARP_REQUEST);
	inject_arp(sim->a, third_host, sim->a->host.ip, SIM_ARP_REPLY);
	assert_write_goes_to(sim, third_host.mac);
	assert_int_equal(get_be(sim->a_to_b->log[0]->data + AT_IP + 16, 4), sim->b->host.ip);

	struct uroce_qp_attr attr = sim_attr_to(sim->a->ep);

	assert_int_equal(uroce_qp_connect(sim->b->ep->qp, &attr), -ENETUNREACH);
}

static void attributes_shape_the_ip_and_udp_headers(void **state)
{
	struct sim *sim = *state;

	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_settle(sim);

	const uint8_t *request = sim->a_to_b->log[0]->data, *ack = sim->b_to_a->log[0]->data;

	assert_int_equal(request[AT_IP + 1], SIM_ECN_CAPABLE);
	assert_int_equal(request[AT_IP + 8], 64);
	assert_int_equal(get_be(request + AT_UDP, 2), 0xc000 | sim->a->ep->qpn * sim->b->ep->qpn);
	assert_memory_equal(request + AT_UDP, ack + AT_UDP, 2);

	sim->attr.traffic_class = 26 << 2;
	sim->attr.hop_limit = 3;
	sim->attr.flow_label = 0x12345;
	sim_reconnect(sim);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_settle(sim);
	ack = sim->b_to_a->log[0]->data;
	assert_int_equal(ack[AT_IP + 1], 26 << 2 | SIM_ECN_CAPABLE);
	assert_int_equal(ack[AT_IP + 8], 3);
	assert_int_equal(get_be(ack + AT_UDP, 2), 0xe341);
}

TOPIC("ipv4", sim_test(arp_request_is_answered_and_teaches_its_sender),
      sim_test(arp_for_another_host_teaches_nothing), sim_test(request_waits_for_a_late_arp_reply),
      sim_test(peer_that_never_answers_arp_fails_the_qp),
      sim_test(gratuitous_arp_moves_a_known_peer),
      sim_test(unreliable_qp_finds_a_peer_that_moved_in_silence),
      sim_test(arp_from_a_group_mac_is_malformed), sim_test(ping_is_echoed),
      sim_test(vlan_tags_all_that_is_sent_and_filters_the_rest),
      sim_test(distant_peer_is_reached_through_the_gateway),
      sim_test(attributes_shape_the_ip_and_udp_headers))
