/* SPDX-License-Identifier: BSD-3-Clause */
/* IPv6's neighbour discovery, by RFC 4861, and echo. */
#include "events.h"
#include "sim_cm.h"

/* Offsets in an untagged frame. */
enum {
	AT_HOP_LIMIT = AT_IP + 7,
	AT_SOURCE = AT_IP + 8,
	AT_DESTINATION = AT_IP + 24,
	AT_ICMP = AT_IP + 40,
	AT_FLAGS = AT_ICMP + 4,
	AT_TARGET = AT_ICMP + 8,
	AT_OPTION = AT_ICMP + 24,
	OVERRIDE = 0x20,
};

static struct sim *restart(void **state, bool cold_start)
{
	struct sim *sim =
		sim_restart(state, &(struct sim_config){.ipv6 = true, .cold_start = cold_start});

	sim_impersonate(sim->b);
	return sim;
}

static struct sim_host all_nodes(void)
{
	return host_of_group(sim_parse("ff02::1").bytes);
}

static struct sim_bytes discovery_message(struct sim_host from, struct sim_host to, uint8_t type)
{
	struct sim_bytes frame;

	frame_make_discovery(&frame, &(struct sim_path){from, to, 0}, type);
	return frame;
}

static void mend_icmp(struct sim_bytes *frame)
{
	put_be(frame->data + AT_IP + 4, 2, frame->length - AT_ICMP);
	put_be(frame->data + AT_ICMP + 2, 2, 0);
	put_be(frame->data + AT_ICMP + 2, 2, frame_l4_checksum(frame->data, frame->length));
}

static void inject_icmp(struct sim_node *to, struct sim_bytes frame)
{
	mend_icmp(&frame);
	sim_inject_frame(to, &frame);
}

static void assert_only_icmp_sent(const struct sim_lane *lane, struct sim_bytes expected)
{
	put_be(expected.data + AT_IP + 1, 3, 0);
	mend_icmp(&expected);
	assert_int_equal(lane->other_count, 1);
	assert_int_equal(lane->others[0]->length, expected.length);
	assert_memory_equal(lane->others[0]->data, expected.data, expected.length);
}

static void connect_a_and_write(struct sim *sim)
{
	struct uroce_qp_attr attr = sim_attr_to(sim_endpoint_create(sim->b, 0));

	sim->a->ep = sim_endpoint_create(sim->a, 0);
	assert_ok(uroce_qp_connect(sim->a->ep->qp, &attr));
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_settle(sim);
}

static void assert_b_is_at(struct sim *sim, const struct sim_host *host)
{
	sim_clear(sim);
	connect_a_and_write(sim);
	assert_int_equal(sim->a_to_b->count, 1);
	assert_memory_equal(sim->a_to_b->log[0]->data, host->mac, 6);
}

static void solicitation_is_answered_and_teaches_its_sender(void **state)
{
	struct sim *sim = restart(state, true);

	inject_icmp(sim->a, discovery_message(sim->b->host, sim->a->host, SIM_SOLICITATION));
	assert_counters(sim->a, "rcvd_other_pkts=1 sent_other_pkts=1");
	assert_group(sim->a, "iw_stats",
		     "ipInReceives=1 ipInDelivers=1 ipOutRequests=1 "
		     "tcpRtoMin=17 tcpRtoMax=8796094");
	assert_only_icmp_sent(sim->a_to_b,
			      discovery_message(sim->a->host, sim->b->host, SIM_ADVERTISEMENT));
	assert_b_is_at(sim, &sim->b->host);
}

/* Linux sends such a solicitation to check that a neighbour is still there. */
static void unicast_solicitation_without_an_option_is_answered(void **state)
{
	struct sim *sim = restart(state, true);
	struct sim_bytes frame = discovery_message(sim->b->host, sim->a->host, SIM_SOLICITATION);

	memcpy(frame.data, sim->a->host.mac, 6);
	memcpy(frame.data + AT_DESTINATION, sim->a->host.ip6, 16);
	frame.length = AT_OPTION;
	inject_icmp(sim->a, frame);
	assert_only_icmp_sent(sim->a_to_b,
			      discovery_message(sim->a->host, sim->b->host, SIM_ADVERTISEMENT));
}

static void unknown_option_is_passed_over(void **state)
{
	struct sim *sim = restart(state, true);
	struct sim_bytes frame = discovery_message(sim->b->host, sim->a->host, SIM_SOLICITATION);

	memcpy(frame.data + AT_OPTION + 16, frame.data + AT_OPTION, 8);
	put_be(frame.data + AT_OPTION, 8, 0x0e02020202020202);
	frame.length += 16;
	inject_icmp(sim->a, frame);
	assert_b_is_at(sim, &sim->b->host);
}

static void request_solicits_and_waits_for_the_advertisement(void **state)
{
	struct sim *sim = restart(state, true);

	connect_a_and_write(sim);
	assert_only_icmp_sent(sim->a_to_b,
			      discovery_message(sim->a->host, sim->b->host, SIM_SOLICITATION));
	sim_advance(sim, 50 * MS);
	assert_int_equal(sim->a_to_b->count, 0);
	inject_icmp(sim->a, discovery_message(sim->b->host, sim->a->host, SIM_ADVERTISEMENT));
	sim_advance(sim, 2 * MS);
	assert_wire(sim, sim->a_to_b, "write:0");
	assert_memory_equal(sim->a_to_b->log[0]->data, sim->b->host.mac, 6);
}

static void advertisement_without_a_mac_resolves_nothing(void **state)
{
	struct sim *sim = restart(state, true);
	struct sim_bytes frame = discovery_message(sim->b->host, sim->a->host, SIM_ADVERTISEMENT);

	connect_a_and_write(sim);
	frame.length = AT_OPTION;
	inject_icmp(sim->a, frame);
	sim_advance(sim, 2 * MS);
	assert_counters(sim->a, "rcvd_other_pkts=1 sent_pkts=0");
}

static void advertisement_that_nobody_asked_for_makes_no_entry(void **state)
{
	struct sim *sim = restart(state, true);

	inject_icmp(sim->a, discovery_message(sim->b->host, sim->a->host, SIM_ADVERTISEMENT));
	connect_a_and_write(sim);
	assert_counters(sim->a, "rcvd_other_pkts=1 sent_other_pkts=1 sent_pkts=0");
}

static void unsolicited_advertisement_moves_a_peer_only_with_override(void **state)
{
	struct sim *sim = restart(state, false);
	struct sim_host moved = sim_host_at(sim_host_addr(&sim->b->host), 0x99);
	struct sim_bytes frame = discovery_message(moved, all_nodes(), SIM_ADVERTISEMENT);

	frame.data[AT_FLAGS] = 0;
	inject_icmp(sim->a, frame);
	assert_b_is_at(sim, &sim->b->host);
	frame.data[AT_FLAGS] = OVERRIDE;
	inject_icmp(sim->a, frame);
	assert_b_is_at(sim, &moved);
}

static struct sim_bytes probe_for(const struct sim *sim, struct sim_host target)
{
	struct sim_bytes frame = discovery_message(sim->b->host, target, SIM_SOLICITATION);

	memset(frame.data + AT_SOURCE, 0, 16);
	frame.length = AT_OPTION;
	return frame;
}

static void duplicate_address_probe_is_answered_to_all(void **state)
{
	struct sim *sim = restart(state, true);
	struct sim_bytes defence = discovery_message(sim->a->host, all_nodes(), SIM_ADVERTISEMENT);

	inject_icmp(sim->a, probe_for(sim, sim->a->host));
	defence.data[AT_FLAGS] = OVERRIDE;
	assert_only_icmp_sent(sim->a_to_b, defence);
}

static void assert_refused(struct sim *sim, struct sim_bytes frame, const char *drop)
{
	sim_clear(sim);
	inject_icmp(sim->a, frame);
	assert_counters(sim->a, "%s=1 rcvd_other_pkts=0 sent_other_pkts=0", drop);
	assert_b_is_at(sim, &sim->b->host);
}

static void probe_that_is_wrong_or_for_another_is_not_answered(void **state)
{
	struct sim *sim = restart(state, false);
	struct sim_bytes frame = probe_for(sim, sim->a->host);

	frame.length += 8;
	assert_refused(sim, frame, "drop_malformed");
	frame = probe_for(sim, sim->a->host);
	memcpy(frame.data + AT_DESTINATION, sim->a->host.ip6, 16);
	assert_refused(sim, frame, "drop_malformed");
	/* The first target has our solicited-node group, and the second has another. */
	assert_refused(sim, probe_for(sim, sim_host_at(sim_parse("2001:db8:1::1"), 0)),
		       "drop_not_ours");
	assert_refused(sim, probe_for(sim, sim_host_at(sim_parse("2001:db8::9"), 0)),
		       "drop_not_ours");
}

static void invalid_message_is_malformed_and_teaches_nothing(void **state)
{
	static const struct {
		const char *what;
		uint32_t offset;
		uint8_t value;
		uint32_t cut;
	} flaws[] = {
		{"passed a router", AT_HOP_LIMIT, 254, 0},
		{"code", AT_ICMP + 1, 1, 0},
		{"multicast target", AT_TARGET, 0xff, 0},
		{"multicast source", AT_SOURCE, 0xff, 0},
		{"group MAC as source", 6, 0x03, 0},
		{"option of length 0", AT_OPTION + 1, 0, 0},
		{"option past the end", AT_OPTION + 1, 2, 0},
		{"half an option", AT_ICMP + 1, 0, 4},
		{"short", AT_ICMP + 1, 0, 9},
	};
	struct sim *sim = restart(state, false);
	struct sim_host moved = sim_host_at(sim_host_addr(&sim->b->host), 0x99);

	for (uint8_t type = SIM_SOLICITATION; type <= SIM_ADVERTISEMENT; type++) {
		struct sim_bytes frame;

		FOR_EACH (flaw, flaws) {
			runner_case("type %u, %s", type, flaw->what);
			frame = discovery_message(moved, sim->a->host, type);
			frame.data[flaw->offset] = flaw->value;
			frame.length -= flaw->cut;
			assert_refused(sim, frame, "drop_malformed");
		}
		runner_case("type %u, checksum", type);
		frame = discovery_message(moved, sim->a->host, type);
		frame.data[AT_ICMP + 2] ^= 1;
		sim_clear(sim);
		sim_inject_frame(sim->a, &frame);
		assert_counters(sim->a, "drop_malformed=1 sent_other_pkts=0");
	}
	runner_case("solicited, but to a group");
	assert_refused(sim, discovery_message(moved, all_nodes(), SIM_ADVERTISEMENT),
		       "drop_malformed");
}

static void silent_neighbour_fails_the_qp_with_its_reason(void **state)
{
	struct sim *sim = restart(state, true);

	connect_a_and_write(sim);
	sim_run(sim);
	assert_completes(sim->a->ep->send_cq, 1, UROCE_WC_RETRY_EXC_ERR);
	/* One each 100 ms, through eight timeouts. */
	assert_in_range(sim->a_to_b->other_count, 20, 23);
	assert_failed(sim->a->ep, "no_arp_reply", "2001:db8::2 never answered neighbour discovery");
}

static void silent_neighbour_fails_a_connection_with_its_reason(void **state)
{
	static struct sim_cm_user client;
	struct sim *sim = restart(state, true);

	assert_ok(sim_try_connect(sim, &client));
	sim_advance(sim, 20 * SIM_CM_TIMEOUT);
	assert_string_equal(client.events, "unreachable");
	assert_event(sim->a, 0x27, "no_arp_reply",
		     "2001:db8::2 never answered neighbour discovery");
}

static void ping_is_echoed(void **state)
{
	static const uint32_t lengths[] = {0, 1, 56, 4152};
	struct sim *sim = restart(state, true);
	struct sim_path there = sim_path_to(sim->a), back = sim_path_to(sim->b);
	struct sim_bytes ping, echo;

	FOR_EACH (length, lengths) {
		sim_clear(sim);
		frame_make_ping(&ping, &there, *length);
		sim_inject_frame(sim->a, &ping);
		frame_make_ping(&echo, &back, *length);
		echo.data[AT_ICMP] = 129;
		assert_only_icmp_sent(sim->a_to_b, echo);
		assert_counters(sim->a, "rcvd_other_pkts=1 sent_other_pkts=1");
	}
}

static void other_icmp_is_not_answered(void **state)
{
	/* Unreachable, echo reply, MLD query, router advertisement, redirect. */
	static const uint8_t types[] = {1, 129, 130, 134, 137};
	struct sim *sim = restart(state, false);
	struct sim_path path = sim_path_to(sim->a);
	struct sim_bytes frame;

	FOR_EACH (type, types) {
		frame_make_ping(&frame, &path, 32);
		frame.data[AT_ICMP] = *type;
		assert_refused(sim, frame, "drop_not_ours");
	}
	frame_make_ping(&frame, &path, 32);
	memset(frame.data + AT_SOURCE, 0, 16);
	assert_refused(sim, frame, "drop_not_ours");
	path.to = all_nodes();
	frame_make_ping(&frame, &path, 32);
	assert_refused(sim, frame, "drop_not_ours");
}

TOPIC("neighbour_discovery", sim_test(solicitation_is_answered_and_teaches_its_sender),
      sim_test(unicast_solicitation_without_an_option_is_answered),
      sim_test(unknown_option_is_passed_over),
      sim_test(request_solicits_and_waits_for_the_advertisement),
      sim_test(advertisement_without_a_mac_resolves_nothing),
      sim_test(advertisement_that_nobody_asked_for_makes_no_entry),
      sim_test(unsolicited_advertisement_moves_a_peer_only_with_override),
      sim_test(duplicate_address_probe_is_answered_to_all),
      sim_test(probe_that_is_wrong_or_for_another_is_not_answered),
      sim_test(invalid_message_is_malformed_and_teaches_nothing),
      sim_test(silent_neighbour_fails_the_qp_with_its_reason),
      sim_test(silent_neighbour_fails_a_connection_with_its_reason), sim_test(ping_is_echoed),
      sim_test(other_icmp_is_not_answered))
