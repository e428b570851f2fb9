/* SPDX-License-Identifier: BSD-3-Clause */
/* Each name of iw_stats moves for its own cause, and the other 24 stay unless they are named. */
#include "sim_cm.h"

#define assert_iw(node, ...) assert_group(node, "iw_stats", __VA_ARGS__)
/* IP_IN takes its count twice. */
#define IP_IN "ipInReceives=%d ipInDelivers=%d "
#define DELIVERED "ipInReceives=1 ipInDelivers=1 "

static void new_device_has_only_its_limits(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.cold_start = true});

	/* 4.096 us << 1 and << 31. */
	assert_iw(sim->a, "tcpRtoMin=17 tcpRtoMax=8796094");
}

static void each_bad_packet_moves_its_own_names(void **state)
{
	static const struct {
		const char *what;
		uint32_t offset;
		uint8_t value;
		bool mended;
		const char *expected;
	} cases[] = {
		{"another MAC", 5, 0x77, true, ""},
		{"another Ethernet type", AT_ETHERTYPE, 0x88, true, ""},
		{"IP version", AT_IP, 0x55, true, "ipInReceives=1 ipInHdrErrors=1"},
		{"IP options", AT_IP, 0x46, true, "ipInReceives=1 ipInHdrErrors=1"},
		{"IP checksum", AT_IP + 8, 1, false, "ipInReceives=1 ipInHdrErrors=1"},
		{"another address", AT_IP + 19, 9, true, "ipInReceives=1 ipInAddrErrors=1"},
		{"TCP", AT_IP + 9, 6, true, "ipInReceives=1 ipInUnknownProtos=1"},
		{"fragment", AT_IP + 6, 0x20, true, "ipInReceives=1 ipReasmReqds=1 ipReasmFails=1"},
		{"another UDP port", AT_UDP + 3, 0, true, DELIVERED},
		{"ICRC", AT_AFTER_BTH, 0, false, DELIVERED "tcpInSegs=1 tcpInErrs=1"},
		{"reserved opcode", AT_BTH, 0x1f, true, DELIVERED "tcpInSegs=1 tcpInErrs=1"},
		{"unknown QP", AT_BTH + 6, 0x70, true, DELIVERED "tcpInSegs=1"},
		{"UD opcode", AT_BTH, UD_SEND_ONLY, true, DELIVERED},
	};
	struct sim *sim = *state;
	struct sim_bytes frame;

	FOR_EACH (bad, cases) {
		runner_case("%s", bad->what);
		sim_make(&frame, sim->b, (struct sim_packet){SEND_ONLY, .length = 64});
		frame.data[bad->offset] = bad->value;
		if (bad->mended)
			frame_mend(&frame);
		sim_clear(sim);
		sim_inject_frame(sim->b, &frame);
		assert_iw(sim->b, "%s", bad->expected);
	}
}

static void echo_is_ip_but_arp_is_not(void **state)
{
	struct sim *sim = *state;
	struct sim_path path = sim_path_to(sim->b);
	struct sim_bytes frame;

	frame_make_arp(&frame, &path, SIM_ARP_REQUEST);
	sim_inject_frame(sim->b, &frame);
	assert_iw(sim->b, "ipInReceives=0");
	frame_make_ping(&frame, &path, 56);
	sim_inject_frame(sim->b, &frame);
	assert_iw(sim->b, DELIVERED "ipOutRequests=1");
}

static void what_the_port_loses_is_discarded(void **state)
{
	struct sim *sim = *state;

	sim->b->port.losses = (struct uroce_link_losses){.missed = 3, .no_buffer = 4};
	assert_iw(sim->b, "ipInReceives=7 ipInDiscards=7");
	sim->a->port.refusals = 2;
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 2 * SIM_MTU);
	sim_settle(sim);
	assert_iw(sim->a, "ipOutRequests=2 ipOutDiscards=2 tcpOutSegs=2");
}

static void address_on_no_subnet_has_no_route(void **state)
{
	struct sim *sim = *state;
	struct uroce_qp_attr attr = sim_attr_to(sim->b->ep);

	assert_true(uroce_device_has_route(sim->a->device, &attr.peer));
	attr.peer = sim_addr(0xc6336401);
	assert_int_equal(uroce_qp_connect(sim_endpoint_create(sim->a, 0)->qp, &attr), -ENETUNREACH);
	assert_iw(sim->a, "ipOutNoRoutes=1");
	assert_false(uroce_device_has_route(sim->a->device, &attr.peer));
	assert_iw(sim->a, "ipOutNoRoutes=2");
}

static void retransmission_is_no_new_segment(void **state)
{
	struct sim *sim = *state;

	sim_drop_nth(sim->a_to_b, 3);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 5 * SIM_MTU);
	sim_settle(sim);
	assert_iw(sim->a, IP_IN "ipOutRequests=8 tcpOutSegs=5 tcpRetransSegs=3 tcpInSegs=2", 2, 2);
	assert_iw(sim->b, IP_IN "ipOutRequests=2 tcpOutSegs=2 tcpInSegs=7", 7, 7);
}

static void gauge_follows_connected_qps_and_closing_is_no_reset(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.engines = 2});
	struct sim_endpoint *endpoints[3];

	FOR_EACH (ep, endpoints)
		*ep = sim_endpoint_create(sim->a, (ep - endpoints) % 2);
	assert_iw(sim->a, "tcpCurrEstab=0");
	FOR_EACH (ep, endpoints)
		sim_connect(*ep, sim_endpoint_create(sim->b, 0));
	assert_iw(sim->a, "tcpCurrEstab=3");
	sim_set_state(endpoints[0], UROCE_QP_ERROR);
	sim_set_state(endpoints[1], UROCE_QP_RESET);
	assert_iw(sim->a, "tcpCurrEstab=1");
	sim_endpoints_destroy(sim->a);
	assert_iw(sim->a, "tcpCurrEstab=-1");
}

static void dead_peer_resets_a_connection_and_sends_no_reset(void **state)
{
	struct sim *sim = *state;

	sim_impersonate(sim->b);
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_run(sim);
	assert_iw(sim->a, "ipOutRequests=8 tcpOutSegs=1 tcpRetransSegs=7 tcpEstabResets=1 "
			  "tcpCurrEstab=-1");
}

static void fatal_nak_is_a_reset_that_only_its_sender_sent(void **state)
{
	static const char both[] = DELIVERED
		"ipOutRequests=1 tcpInSegs=1 tcpOutSegs=1 tcpEstabResets=1 tcpCurrEstab=-1";
	struct sim *sim = *state;

	sim->b->key ^= 1;
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_settle(sim);
	assert_iw(sim->a, "%s", both);
	assert_iw(sim->b, "%s tcpOutRsts=1", both);
}

static void rnr_nak_is_no_reset(void **state)
{
	struct sim *sim = *state;

	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
	sim_settle(sim);
	assert_iw(sim->b, DELIVERED "ipOutRequests=1 tcpInSegs=1 tcpOutSegs=1");
}

static struct sim_cm_user client, server;

static struct sim *start_connecting(void **state, bool listening)
{
	client = server = (struct sim_cm_user){.auto_answer = true};
	if (listening)
		sim_listen(*state, &server);
	assert_ok(sim_try_connect(*state, &client));
	return *state;
}

static void each_end_counts_its_own_kind_of_open(void **state)
{
	struct sim *sim = start_connecting(state, true);

	sim_settle(sim);
	assert_iw(sim->a, DELIVERED "ipOutRequests=2 tcpActiveOpens=1");
	assert_iw(sim->b, IP_IN "ipOutRequests=1 tcpPassiveOpens=1", 2, 2);
}

static void rejection_is_a_reset_and_fails_the_attempt(void **state)
{
	struct sim *sim = start_connecting(state, false);

	sim_settle(sim);
	assert_iw(sim->a, DELIVERED "ipOutRequests=1 tcpActiveOpens=1 tcpAttemptFails=1");
	assert_iw(sim->b, DELIVERED "ipOutRequests=1 tcpOutRsts=1");
}

static void silence_fails_the_attempt_once_at_each_end(void **state)
{
	struct sim *sim = start_connecting(state, true);

	sim_step(sim->a);
	sim->a_to_b->cut = sim->b_to_a->cut = true;
	sim_advance(sim, 20 * SIM_CM_TIMEOUT);
	assert_iw(sim->a, "ipOutRequests=16 tcpActiveOpens=1 tcpAttemptFails=1");
	assert_iw(sim->b, DELIVERED "ipOutRequests=16 tcpPassiveOpens=1 tcpAttemptFails=1");
}

static uint64_t refreshes_for_each_name(struct uroce_stats_group *group, unsigned int lifespan_ms)
{
	uint64_t before = uroce_stats_cache(group).refreshes, values[SIM_MAX_COUNTERS];

	assert_ok(uroce_stats_set_lifespan(group, lifespan_ms));
	for (unsigned int i = 0; i < uroce_stats_provider(group)->count; i++)
		assert_ok(uroce_stats_read(group, UROCE_STATS_ALL_ENGINES, values));
	return uroce_stats_cache(group).refreshes - before;
}

static void all_25_names_cost_one_refresh(void **state)
{
	struct sim *sim = *state;

	assert_int_equal(refreshes_for_each_name(sim_group(sim->a, "iw_stats"), 10), 1);
	assert_int_equal(refreshes_for_each_name(sim_group(sim->a, "iw_stats"), 0), 25);
}

TOPIC("iw_stats", sim_test(new_device_has_only_its_limits),
      sim_test(each_bad_packet_moves_its_own_names), sim_test(echo_is_ip_but_arp_is_not),
      sim_test(what_the_port_loses_is_discarded), sim_test(address_on_no_subnet_has_no_route),
      sim_test(retransmission_is_no_new_segment),
      sim_test(gauge_follows_connected_qps_and_closing_is_no_reset),
      sim_test(dead_peer_resets_a_connection_and_sends_no_reset),
      sim_test(fatal_nak_is_a_reset_that_only_its_sender_sent), sim_test(rnr_nak_is_no_reset),
      sim_test(each_end_counts_its_own_kind_of_open),
      sim_test(rejection_is_a_reset_and_fails_the_attempt),
      sim_test(silence_fails_the_attempt_once_at_each_end), sim_test(all_25_names_cost_one_refresh))
