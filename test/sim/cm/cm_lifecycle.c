/* SPDX-License-Identifier: BSD-3-Clause */
/* The connection manager between two devices: each way to begin and to end, with losses. */
#include "sim_cm.h"

static struct sim_cm_user client, server;

static struct sim *start_connecting(void **state, bool client_answers, bool server_answers)
{
	struct sim *sim = *state;

	client = (struct sim_cm_user){.auto_answer = client_answers};
	server = (struct sim_cm_user){.auto_answer = server_answers};
	sim_listen(sim, &server);
	assert_ok(sim_try_connect(sim, &client));
	return sim;
}

static struct sim *establish_connection(void **state)
{
	struct sim *sim = start_connecting(state, true, true);

	sim_settle(sim);
	assert_string_equal(server.events, "request established");
	client.events[0] = server.events[0] = '\0';
	sim_clear(sim);
	return sim;
}

/*
 * Asserts the MADs and events of both sides. Waits out every retry first, so that a timer that was
 * left running shows.
 */
#define assert_exchange(sim, a_sent, b_sent, client_events, server_events)                         \
	do {                                                                                       \
		sim_advance(sim, 20 * SIM_CM_TIMEOUT);                                             \
		assert_string_equal(sim_mads((sim)->a_to_b), a_sent);                              \
		assert_string_equal(sim_mads((sim)->b_to_a), b_sent);                              \
		assert_string_equal(client.events, client_events);                                 \
		assert_string_equal(server.events, server_events);                                 \
	} while (0)

#define SIXTEEN(word) FOUR(FOUR(word))
#define FOUR(word) word " " word " " word " " word

static void clean_connection_takes_three_messages(void **state)
{
	struct sim *sim = start_connecting(state, true, true);

	assert_exchange(sim, "req rtu", "rep", "reply", "request established");
	assert_counters(sim->a, "sent_pkts=2 rcvd_pkts=1 rdma_sends=2 rdma_recvs=1");
	assert_counters(sim->b, "sent_pkts=1 rcvd_pkts=2 rdma_sends=1 rdma_recvs=2");
}

static void message_that_finds_no_room_counts_as_sent_and_as_refused(void **state)
{
	struct sim *sim = establish_connection(state);

	sim->b->port.room = 0;
	uroce_cm_disconnect(client.id);
	sim_settle(sim);
	assert_string_equal(sim_mads(sim->b_to_a), "");
	assert_counters(sim->b, "sent_pkts=1 sent_bytes=308 send_err=1 rdma_sends=1 rdma_recvs=1");
	/* The refused DREP never reached the port, whose tally is checked at teardown. */
	sim->b->port.tally.sent_roce++;
	sim->b->port.tally.sent_roce_bytes += 308;
}

static void lost_req_is_sent_again(void **state)
{
	struct sim *sim = start_connecting(state, true, true);

	sim_drop_nth(sim->a_to_b, 1);
	assert_exchange(sim, "req req rtu", "rep", "reply", "request established");
}

static void lost_rep_makes_no_second_connection(void **state)
{
	struct sim *sim = start_connecting(state, true, true);

	sim_drop_nth(sim->b_to_a, 1);
	sim_advance(sim, 20 * SIM_CM_TIMEOUT);
	assert_string_equal(client.events, "reply");
	assert_string_equal(server.events, "request established");
	assert_int_equal(uroce_cm_id_count(sim_cm(sim->b)), 1);
}

static void lost_rtu_is_sent_again_for_a_repeated_rep(void **state)
{
	struct sim *sim = start_connecting(state, true, true);

	sim_drop_nth(sim->a_to_b, 2);
	assert_exchange(sim, "req rtu rtu", "rep rep", "reply", "request established");
}

static void duplicates_of_every_message_raise_no_second_event(void **state)
{
	struct sim *sim = start_connecting(state, true, true);

	sim->a_to_b->duplication = sim->b_to_a->duplication = 100;
	sim_settle(sim);
	sim_redeliver(sim->a_to_b, 0);
	sim_settle(sim);
	assert_ok(uroce_cm_disconnect(client.id));
	sim_advance(sim, 20 * SIM_CM_TIMEOUT);
	assert_string_equal(client.events, "reply disconnected time_wait_exit");
	assert_string_equal(server.events, "request established disconnected time_wait_exit");
}

static void slow_server_sends_an_mra(void **state)
{
	struct sim *sim = start_connecting(state, true, false);

	sim_advance(sim, 10 * SIM_CM_TIMEOUT);
	assert_string_equal(sim_mads(sim->b_to_a), "mra");
	sim_advance(sim, 20 * SECONDS);
	sim_accept(&server);
	sim_settle(sim);
	assert_string_equal(client.events, "reply");
	assert_string_equal(server.events, "request established");
}

static void slow_client_sends_an_mra(void **state)
{
	struct sim *sim = start_connecting(state, false, true);

	sim_advance(sim, 10 * SIM_CM_TIMEOUT);
	assert_ok(uroce_cm_establish(client.id));
	assert_exchange(sim, "req mra rtu", "rep rep", "reply", "request established");
}

static void server_rejects_with_private_data(void **state)
{
	struct sim *sim = start_connecting(state, true, false);
	uint8_t expected[UROCE_CM_REJECT_DATA] = "busy";

	sim_drop_nth(sim->b_to_a, 1);
	sim_settle(sim);
	assert_int_equal(uroce_cm_reject(server.id, sim->a->buffer, sizeof(expected) + 1), -EINVAL);
	assert_ok(uroce_cm_reject(server.id, "busy", 4));
	assert_exchange(sim, "req req", "rej rej", "rejected", "request");
	assert_int_equal(client.reject_reason, UROCE_CM_REJECT_CONSUMER);
	assert_int_equal(client.data_length, sizeof(expected));
	assert_memory_equal(client.data, expected, sizeof(expected));
}

static void client_rejects_a_reply(void **state)
{
	struct sim *sim = start_connecting(state, false, true);

	sim_settle(sim);
	assert_ok(uroce_cm_reject(client.id, NULL, 0));
	assert_exchange(sim, "req rej", "rep", "reply", "request rejected");
}

static void port_without_a_listener_rejects(void **state)
{
	struct sim *sim = *state;
	struct uroce_cm_listener *listener = sim_listen(sim, &server), *second;

	client = server = (struct sim_cm_user){0};
	assert_int_equal(uroce_cm_listen(sim_cm(sim->b), SIM_PORT, sim_record_event, NULL, &second),
			 -EADDRINUSE);
	uroce_cm_unlisten(listener);
	assert_ok(sim_try_connect(sim, &client));
	assert_exchange(sim, "req", "rej", "rejected", "");
	assert_int_equal(client.reject_reason, UROCE_CM_REJECT_NO_LISTENER);
	assert_non_null(strstr(client.detail, "192.0.2.2"));
	assert_int_equal(uroce_cm_id_count(sim_cm(sim->b)), 0);
}

static void silent_server_is_asked_sixteen_times(void **state)
{
	struct sim *sim = start_connecting(state, true, true);

	sim_impersonate(sim->b);
	sim_advance(sim, 16 * SIM_CM_TIMEOUT - MS);
	assert_string_equal(client.events, "");
	assert_exchange(sim, SIXTEEN("req"), "", "unreachable", "");
}

static void silent_client_is_answered_sixteen_times(void **state)
{
	struct sim *sim = start_connecting(state, false, true);

	sim_settle(sim);
	sim_impersonate(sim->b);
	sim_advance(sim, 20 * SIM_CM_TIMEOUT);
	assert_string_equal(sim_mads(sim->b_to_a), SIXTEEN("rep"));
	assert_string_equal(server.events, "request unreachable");
}

static void server_that_never_answers_arp_is_unreachable(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.cold_start = true});

	sim_impersonate(sim->b);
	start_connecting(state, true, true);
	assert_exchange(sim, "", "", "unreachable", "");
	assert_non_null(strstr(client.detail, "ARP"));
}

static void full_link_only_delays_a_request(void **state)
{
	struct sim *sim = *state;

	sim->a->port.room = sim->b->port.room = 0;
	start_connecting(state, true, true);
	FOR_EACH (node, sim->nodes) {
		sim_advance(sim, MS);
		node->port.room = SIM_UNLIMITED;
		sim_advance(sim, 5 * MS);
	}
	assert_exchange(sim, "req rtu", "rep", "reply", "request established");
}

static void disconnect_takes_two_messages(void **state)
{
	struct sim *sim = establish_connection(state);

	assert_ok(uroce_cm_disconnect(client.id));
	assert_exchange(sim, "dreq", "drep", "disconnected time_wait_exit",
			"disconnected time_wait_exit");
	assert_int_equal(uroce_cm_disconnect(client.id), -EINVAL);
}

static void server_disconnects_through_two_losses(void **state)
{
	struct sim *sim = establish_connection(state);

	sim_drop_nth(sim->b_to_a, 1);
	sim_drop_nth(sim->a_to_b, 1);
	assert_ok(uroce_cm_disconnect(server.id));
	sim_advance(sim, SIM_CM_TIMEOUT * 3 / 2);
	/* The second answer has to come from a device that no longer knows the connection. */
	uroce_cm_destroy(client.id);
	assert_exchange(sim, "drep drep", "dreq dreq dreq", "disconnected",
			"disconnected time_wait_exit");
}

static void simultaneous_disconnects_raise_one_event_each(void **state)
{
	struct sim *sim = establish_connection(state);

	assert_ok(uroce_cm_disconnect(client.id));
	assert_ok(uroce_cm_disconnect(server.id));
	assert_exchange(sim, "dreq drep", "dreq drep", "disconnected time_wait_exit",
			"disconnected time_wait_exit");
}

static void disconnect_from_a_dead_peer_ends_by_itself(void **state)
{
	struct sim *sim = establish_connection(state);

	sim_impersonate(sim->b);
	assert_ok(uroce_cm_disconnect(client.id));
	assert_exchange(sim, SIXTEEN("dreq"), "", "disconnected time_wait_exit", "");
}

static void disconnect_overtakes_a_lost_rtu(void **state)
{
	struct sim *sim = start_connecting(state, true, true);

	sim_drop_nth(sim->a_to_b, 2);
	sim_settle(sim);
	assert_ok(uroce_cm_disconnect(client.id));
	assert_exchange(sim, "req rtu dreq", "rep drep", "reply disconnected time_wait_exit",
			"request disconnected time_wait_exit");
}

static void destroy_in_any_state_ends_the_other_side_too(void **state)
{
	static const struct {
		bool server_answers, client_answers, disconnecting;
		const char *server_hears, *client_hears;
	} stages[] = {
		{false, false, false, "request rejected", "rejected"},
		{true, false, false, "request rejected", "reply rejected"},
		{true, true, false, "request established disconnected", "reply disconnected"},
		{true, true, true, "request established disconnected", "reply disconnected"},
	};

	FOR_EACH (stage, stages)
		for (int by_client = 0; by_client <= 1; by_client++) {
			struct sim *sim = sim_restart(state, &(struct sim_config){0});
			struct sim_cm_user *one = by_client ? &client : &server;
			struct sim_cm_user *other = by_client ? &server : &client;

			runner_case("stage %td, by client: %d", stage - stages, by_client);
			sim_settle(start_connecting(state, stage->client_answers,
						    stage->server_answers));
			if (stage->disconnecting)
				assert_ok(uroce_cm_disconnect(one->id));
			one->events[0] = '\0';
			uroce_cm_destroy(one->id);
			sim_settle(sim);
			assert_string_equal(other->events,
					    by_client ? stage->server_hears : stage->client_hears);
			uroce_cm_destroy(other->id);
			sim_advance(sim, 20 * SIM_CM_TIMEOUT);
			assert_string_equal(one->events, "");
			assert_int_equal(uroce_cm_id_count(sim_cm(sim->a)), 0);
			assert_int_equal(uroce_cm_id_count(sim_cm(sim->b)), 0);
		}
}

static void calls_in_the_wrong_state_are_refused(void **state)
{
	struct sim *sim = start_connecting(state, false, false);

	sim_settle(sim);
	assert_int_equal(uroce_cm_establish(client.id), -EINVAL);
	assert_int_equal(uroce_cm_disconnect(client.id), -EINVAL);
	assert_int_equal(uroce_cm_reject(client.id, NULL, 0), -EINVAL);
	assert_int_equal(uroce_cm_accept(client.id, &(struct uroce_cm_params){.qpn = 9}), -EINVAL);
	assert_int_equal(uroce_cm_establish(server.id), -EINVAL);
	sim_accept(&server);
	assert_int_equal(uroce_cm_accept(server.id, &(struct uroce_cm_params){.qpn = 9}), -EINVAL);
}

TOPIC("cm_lifecycle", sim_test(clean_connection_takes_three_messages),
      sim_test(message_that_finds_no_room_counts_as_sent_and_as_refused),
      sim_test(lost_req_is_sent_again), sim_test(lost_rep_makes_no_second_connection),
      sim_test(lost_rtu_is_sent_again_for_a_repeated_rep),
      sim_test(duplicates_of_every_message_raise_no_second_event),
      sim_test(slow_server_sends_an_mra), sim_test(slow_client_sends_an_mra),
      sim_test(server_rejects_with_private_data), sim_test(client_rejects_a_reply),
      sim_test(port_without_a_listener_rejects), sim_test(silent_server_is_asked_sixteen_times),
      sim_test(silent_client_is_answered_sixteen_times),
      sim_test(server_that_never_answers_arp_is_unreachable),
      sim_test(full_link_only_delays_a_request), sim_test(disconnect_takes_two_messages),
      sim_test(server_disconnects_through_two_losses),
      sim_test(simultaneous_disconnects_raise_one_event_each),
      sim_test(disconnect_from_a_dead_peer_ends_by_itself),
      sim_test(disconnect_overtakes_a_lost_rtu),
      sim_test(destroy_in_any_state_ends_the_other_side_too),
      sim_test(calls_in_the_wrong_state_are_refused))
