/* SPDX-License-Identifier: BSD-3-Clause */
/* Several addresses of both versions on a port, the choice of a source, and gateways. */
#include "sim_cm.h"

/* The link-local addresses that follow from the MACs 02:51:00:00:00:0a and 0b. */
#define LINK_LOCAL_A "fe80::51:ff:fe00:a"
#define LINK_LOCAL_B "fe80::51:ff:fe00:b"

static void assert_addr(const void *bytes, const char *expected)
{
	char text[UROCE_ADDR_STRLEN];
	struct uroce_addr addr;

	memcpy(&addr, bytes, sizeof(addr));
	assert_string_equal(uroce_addr_format(&addr, text), expected);
}

static int connect_to(struct sim_endpoint *ep, const char *source, const char *peer, uint32_t qpn)
{
	struct uroce_qp_attr attr = ep->node->sim->attr;

	attr.source = sim_parse(source);
	attr.peer = sim_parse(peer);
	attr.peer_qpn = qpn;
	attr.rq_psn = attr.sq_psn;
	return uroce_qp_connect(ep->qp, &attr);
}

static void assert_source(struct sim *sim, const char *peer, const char *expected)
{
	struct sim_endpoint *ep = sim_endpoint_create(sim->a, 0);

	runner_case("to %s", peer);
	assert_ok(connect_to(ep, "::", peer, 99));
	assert_addr(sim_status(ep).attr.source.bytes, expected);
}

static struct sim *open_a(void **state, const char *const addrs[4], const char *gateway)
{
	return sim_restart(state, &(struct sim_config){
					  .addrs[0] = addrs[0],
					  .more_addrs[0] = {addrs[1], addrs[2], addrs[3]},
					  .gateways[0] = gateway,
					  .cold_start = true,
				  });
}

#define OPEN_A(state, gateway, ...) open_a(state, (const char *const[4]){__VA_ARGS__}, gateway)

static void source_is_on_the_peers_narrowest_subnet(void **state)
{
	struct sim *sim = OPEN_A(state, NULL, "10.0.0.1/8", "10.1.0.1/16", "2001:db8::1/32",
				 "2001:db8:0:5::1/64");

	assert_source(sim, "10.2.0.9", "10.0.0.1");
	assert_source(sim, "10.1.0.9", "10.1.0.1");
	assert_source(sim, "2001:db8:0:4::9", "2001:db8::1");
	assert_source(sim, "2001:db8:0:5::9", "2001:db8:0:5::1");
	assert_source(sim, "fe80::9", LINK_LOCAL_A);
}

static void source_for_a_distant_peer_is_on_the_gateways_subnet(void **state)
{
	assert_source(OPEN_A(state, "10.1.0.254", "2001:db8::1/64", "10.0.0.1/24", "10.1.0.1/24"),
		      "198.51.100.9", "10.1.0.1");
	assert_source(OPEN_A(state, "2001:db8:1::fe", "10.0.0.1/24", "2001:db8::1/64",
			     "2001:db8:1::1/64"),
		      "2001:db8:9::9", "2001:db8:1::1");
}

static void link_local_source_stays_on_the_link(void **state)
{
	struct sim *sim = OPEN_A(state, "fe80::fe", "fe80::1/64", "10.0.0.1/24", "2001:db8::1/64");

	assert_source(sim, "2001:db8:9::9", "2001:db8::1");
	assert_source(sim, "fe80::9", "fe80::1");
}

static void gateway_serves_only_its_own_version(void **state)
{
	static const struct {
		const char *addr, *gateway, *peer;
	} cases[] = {
		{"10.0.0.1/24", "fe80::fe", "198.51.100.9"},
		{"10.0.0.1/24", "10.0.0.254", "2001:db8:9::9"},
		/* Node a has no IPv4 address to send from. */
		{"2001:db8:1::1/64", "10.0.0.254", "198.51.100.9"},
	};

	FOR_EACH (each, cases) {
		struct sim *sim = OPEN_A(state, each->gateway, "2001:db8::1/64", each->addr);

		runner_case("%s", each->gateway);
		assert_int_equal(connect_to(sim_endpoint_create(sim->a, 0), "::", each->peer, 99),
				 -ENETUNREACH);
	}
}

static void source_that_is_not_ours_or_of_another_version_is_refused(void **state)
{
	struct sim *sim = OPEN_A(state, NULL, "10.0.0.1/24", "2001:db8::1/64");

	assert_int_equal(connect_to(sim_endpoint_create(sim->a, 0), "10.0.0.7", "10.0.0.9", 99),
			 -EADDRNOTAVAIL);
	assert_int_equal(connect_to(sim_endpoint_create(sim->a, 0), "10.0.0.1", "2001:db8::9", 99),
			 -EADDRNOTAVAIL);
}

static void every_address_resolves_and_carries_traffic_at_once(void **state)
{
	static const char *const pairs[][2] = {
		{"192.0.2.1", "192.0.2.2"},	{"192.0.2.11", "192.0.2.12"},
		{"2001:db8::1", "2001:db8::2"}, {"2001:db8::11", "2001:db8::12"},
		{LINK_LOCAL_A, LINK_LOCAL_B},
	};
	struct sim *sim = sim_restart(
		state,
		&(struct sim_config){
			.more_addrs = {{"192.0.2.11/24", "2001:db8::1/64", "2001:db8::11/64"},
				       {"192.0.2.12/24", "2001:db8::2/64", "2001:db8::12/64"}},
			.cold_start = true,
		});
	struct uroce_device_info info;

	FOR_EACH (pair, pairs) {
		struct sim_endpoint *a = sim_endpoint_create(sim->a, 0),
				    *b = sim_endpoint_create(sim->b, 0);

		assert_ok(connect_to(a, (*pair)[0], (*pair)[1], b->qpn));
		assert_ok(connect_to(b, (*pair)[1], (*pair)[0], a->qpn));
		sim_post(a, UROCE_WR_WRITE, (pair - pairs) * 2000, 2000);
	}
	sim_run(sim);
	assert_landed(sim->b, 0, 10000);
	assert_counters(sim->b, "rcvd_pkts=10 rx_write_requests=5");
	uroce_device_query(sim->a->device, &info);
	assert_int_equal(info.addr_count, 4);
	assert_addr(&info.link_local, LINK_LOCAL_A);
}

static void connection_is_accepted_on_the_address_that_was_asked(void **state)
{
	static const char *const cases[][2] = {{"192.0.2.12", "192.0.2.1"},
					       {"2001:db8::12", "2001:db8::1"},
					       {LINK_LOCAL_B, LINK_LOCAL_A}};
	static struct sim_cm_user client, server;

	FOR_EACH (each, cases) {
		struct sim *sim = sim_restart(
			state, &(struct sim_config){
				       .more_addrs = {{"2001:db8::1/64"},
						      {"192.0.2.12/24", "2001:db8::2/64",
						       "2001:db8::12/64"}},
				       .cold_start = true,
			       });
		struct uroce_qp_attr attr;

		client = server = (struct sim_cm_user){.auto_answer = true};
		sim_listen(sim, &server);
		sim->b->host = sim_host_at(sim_parse((*each)[0]), 0xb);
		assert_ok(sim_try_connect(sim, &client));
		sim_advance(sim, MS);
		assert_string_equal(server.events, "request established");
		uroce_cm_qp_attr(server.id, &attr);
		assert_addr(&attr.source, (*each)[0]);
		assert_addr(&attr.peer, (*each)[1]);
	}
}

static void distant_ipv6_peer_is_reached_through_a_link_local_router(void **state)
{
	struct sim *sim = OPEN_A(state, "fe80::fe", "2001:db8::1/64");
	struct sim_path path = {sim_host_at(sim_parse("fe80::fe"), 0xfe),
				sim_host_at(sim_parse(LINK_LOCAL_A), 0xa), 0};
	struct sim_endpoint *ep = sim_endpoint_create(sim->a, 0);
	struct sim_bytes frame;

	sim_impersonate(sim->b);
	assert_ok(connect_to(ep, "::", "2001:db8:9::9", 99));
	sim_post(ep, UROCE_WR_WRITE, 0, 8);
	sim_settle(sim);
	assert_addr(sim->a_to_b->others[0]->data + AT_IP + 8, LINK_LOCAL_A);
	assert_addr(sim->a_to_b->others[0]->data + AT_IP + 48, "fe80::fe");
	frame_make_discovery(&frame, &path, SIM_ADVERTISEMENT);
	sim_inject_frame(sim->a, &frame);
	sim_advance(sim, 2 * MS);
	assert_wire(sim, sim->a_to_b, "write:0");
	assert_memory_equal(sim->a_to_b->log[0]->data, path.from.mac, 6);
	assert_addr(sim->a_to_b->log[0]->data + AT_IP + 8, "2001:db8::1");
	assert_addr(sim->a_to_b->log[0]->data + AT_IP + 24, "2001:db8:9::9");
	sim_run(sim);
}

static void ipv4_source_that_names_no_single_host_is_not_answered(void **state)
{
	static const struct {
		uint32_t source;
		const char *expected;
	} cases[] = {
		{0xe0000001, "drop_malformed=2"},
		{0xffffffff, "drop_malformed=2"},
		{0, "drop_not_ours=1 unsupported_mads=1 rdma_recvs=1"},
	};
	struct sim *sim = *state;
	struct sim_mad req = sim_rxe_mad("cm-rping", 0);
	struct sim_bytes frame;

	FOR_EACH (each, cases) {
		sim->a->host.ip = each->source;

		struct sim_path path = sim_path_to(sim->b);

		sim_clear(sim);
		frame_make_ping(&frame, &path, 8);
		sim_inject_frame(sim->b, &frame);
		sim_inject_mad(sim->b, &req);
		assert_counters(sim->b, "%s sent_pkts=0 sent_other_pkts=0", each->expected);
	}
}

TOPIC("addresses", sim_test(source_is_on_the_peers_narrowest_subnet),
      sim_test(source_for_a_distant_peer_is_on_the_gateways_subnet),
      sim_test(link_local_source_stays_on_the_link), sim_test(gateway_serves_only_its_own_version),
      sim_test(source_that_is_not_ours_or_of_another_version_is_refused),
      sim_test(every_address_resolves_and_carries_traffic_at_once),
      sim_test(connection_is_accepted_on_the_address_that_was_asked),
      sim_test(distant_ipv6_peer_is_reached_through_a_link_local_router),
      sim_test(ipv4_source_that_names_no_single_host_is_not_answered))
