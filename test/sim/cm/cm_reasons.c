/* SPDX-License-Identifier: BSD-3-Clause */
/* Each way for a connection to fail has its own reason and detail in the event log. */
#include "events.h"
#include "sim_cm.h"

/* What sim_try_connect and sim_accept give as their QPs. */
#define CLIENT_QPN 0x27
#define SERVER_QPN 0x3d

static struct sim_cm_user client, server;

static struct sim *restart(void **state, struct sim_config config)
{
	client = server = (struct sim_cm_user){0};
	return sim_restart_long(state, config);
}

/* The request has arrived, and waits for the server's answer. */
static struct sim *start_request(void **state)
{
	struct sim *sim = restart(state, (struct sim_config){0});

	sim_listen(sim, &server);
	assert_ok(sim_try_connect(sim, &client));
	sim_settle(sim);
	return sim;
}

static void wait_out_retries(struct sim *sim)
{
	sim_advance(sim, 20 * SIM_CM_TIMEOUT);
}

static void connect_and_wait(struct sim *sim)
{
	assert_ok(sim_try_connect(sim, &client));
	wait_out_retries(sim);
}

/* Asserts node a's only event, and that the client's handler got the same detail. */
#define assert_client_failed(sim, reason, ...)                                                     \
	assert_string_equal(assert_event((sim)->a, CLIENT_QPN, reason, __VA_ARGS__).detail,        \
			    client.detail)

static void unused_address_gives_no_arp_reply(void **state)
{
	struct sim *sim = restart(state, (struct sim_config){.cold_start = true});

	sim_impersonate(sim->b);
	connect_and_wait(sim);
	assert_client_failed(sim, "no_arp_reply", LONG_B, "ARP", "address");
}

static void silent_gateway_is_called_a_gateway(void **state)
{
	struct sim *sim = restart(state, (struct sim_config){.addrs = {NULL, "192.168.200.200/24"},
							     .gateways = {"192.168.100.109"},
							     .cold_start = true});

	connect_and_wait(sim);
	assert_client_failed(sim, "no_arp_reply", "192.168.100.109", "gateway");
}

static void silent_host_gives_no_cm_reply(void **state)
{
	struct sim *sim = restart(state, (struct sim_config){0});

	sim_impersonate(sim->b);
	connect_and_wait(sim);
	assert_client_failed(sim, "no_cm_reply", LONG_B);
}

static void port_without_a_listener_gives_no_listener(void **state)
{
	struct sim *sim = restart(state, (struct sim_config){0});

	connect_and_wait(sim);
	assert_client_failed(sim, "no_listener", LONG_B, "listen", "7174");
}

static void rejection_by_the_program_is_named(void **state)
{
	struct sim *sim = start_request(state);

	assert_ok(uroce_cm_reject(server.id, NULL, 0));
	wait_out_retries(sim);
	assert_client_failed(sim, "rejected", LONG_B, "program");
	assert_no_event(sim->b);
}

static void rejection_for_lack_of_memory_is_named(void **state)
{
	struct sim *sim = restart(state, (struct sim_config){0});

	sim_listen(sim, &server);
	sim->b->heap.fail_at = sim->b->heap.allocations + 1;
	connect_and_wait(sim);
	assert_client_failed(sim, "rejected", LONG_B, "resources");
}

static void rejection_for_lack_of_a_route_is_named(void **state)
{
	struct sim *sim = restart(
		state, (struct sim_config){.addrs = {NULL, LONG_B "/31"}, .cold_start = true});

	sim_listen(sim, &server);
	connect_and_wait(sim);
	assert_client_failed(sim, "rejected", LONG_B, "route");
}

static void mtu_past_the_listeners_link_gives_wrong_mtu(void **state)
{
	struct sim *sim = restart(state, (struct sim_config){.b_link_mtu = 1500});

	sim_listen(sim, &server);
	connect_and_wait(sim);
	assert_event(sim->b, 0, "wrong_mtu", LONG_A, "1500");
	assert_client_failed(sim, "wrong_mtu", LONG_B, "MTU", "1024");
}

static void dead_client_gives_no_cm_reply(void **state)
{
	struct sim *sim = start_request(state);

	sim_impersonate(sim->b);
	sim_accept(&server);
	wait_out_retries(sim);
	assert_event(sim->b, SERVER_QPN, "no_cm_reply", LONG_A);
}

static void client_that_stops_waiting_is_logged_at_the_server(void **state)
{
	struct sim *sim = start_request(state);

	uroce_cm_destroy(client.id);
	wait_out_retries(sim);
	assert_event(sim->b, 0, "rejected", LONG_A, "stopped waiting");
	assert_no_event(sim->a);
}

static void no_rejection_is_cut_short(void **state)
{
	struct sim *sim = restart(state, (struct sim_config){0});

	for (unsigned int reason = 0; reason <= 40; reason++) {
		struct sim_mad req, rej;

		runner_case("reason %u", reason);
		client = (struct sim_cm_user){0};
		sim_impersonate(sim->b);
		sim_clear(sim);
		assert_ok(sim_try_connect(sim, &client));
		sim_settle(sim);
		/* After the first rejection as stale, the client sends one more request. */
		for (int i = 0; i <= (reason == UROCE_CM_REJECT_STALE); i++) {
			req = sim_logged_mad(sim->a_to_b, i);
			rej = sim_answer(&req, REJ, 0);
			put_be(rej.bytes + MAD_BODY + 2, 2, reason ?: UINT16_MAX);
			sim_inject_mad(sim->a, &rej);
		}
		assert_in_range(strlen(client.detail), 1, UROCE_DETAIL_LENGTH - 2);
	}
}

static void connection_that_opens_and_closes_logs_nothing(void **state)
{
	struct sim *sim = start_request(state);

	client.auto_answer = true;
	sim_accept(&server);
	sim_settle(sim);
	assert_ok(uroce_cm_disconnect(client.id));
	wait_out_retries(sim);
	assert_string_equal(server.events, "request established disconnected time_wait_exit");
	assert_no_event(sim->a);
	assert_no_event(sim->b);
}

TOPIC("cm_reasons", sim_test(unused_address_gives_no_arp_reply),
      sim_test(silent_gateway_is_called_a_gateway), sim_test(silent_host_gives_no_cm_reply),
      sim_test(port_without_a_listener_gives_no_listener),
      sim_test(rejection_by_the_program_is_named), sim_test(rejection_for_lack_of_memory_is_named),
      sim_test(rejection_for_lack_of_a_route_is_named),
      sim_test(mtu_past_the_listeners_link_gives_wrong_mtu),
      sim_test(dead_client_gives_no_cm_reply),
      sim_test(client_that_stops_waiting_is_logged_at_the_server),
      sim_test(no_rejection_is_cut_short), sim_test(connection_that_opens_and_closes_logs_nothing))
