/* SPDX-License-Identifier: BSD-3-Clause */
/* What old connections leave behind: stale ones after a restart, and time-wait. */
#include "sim_cm.h"

#define REJ_REASON (MAD_BODY + 2)
#define ENDED "disconnected time_wait_exit"
#define MOST_LINGERING 65536

/* The harness gives every connection the same two QPNs. */
static struct sim_cm_user client, server, old;

static void connect_again(struct sim *sim)
{
	client = server = (struct sim_cm_user){.auto_answer = true};
	assert_ok(sim_try_connect(sim, &client));
}

static struct sim *establish_connection(void **state)
{
	struct sim *sim = *state;

	sim_listen(sim, &server);
	connect_again(sim);
	sim_settle(sim);
	assert_string_equal(server.events, "request established");
	client.events[0] = server.events[0] = '\0';
	return sim;
}

/* The user `one` loses its connection in silence, as in a restart. `other` becomes `old`. */
static void restart_one_side(struct sim *sim, struct sim_cm_user *one,
			     const struct sim_cm_user *other)
{
	old = (struct sim_cm_user){.id = other->id};
	uroce_cm_set_context(old.id, &old);
	sim->a_to_b->cut = sim->b_to_a->cut = true;
	uroce_cm_destroy(one->id);
	sim_advance(sim, 20 * SIM_CM_TIMEOUT);
	sim->a_to_b->cut = sim->b_to_a->cut = false;
	sim_clear(sim);
}

static void assert_replaced(struct sim *sim)
{
	sim_advance(sim, 40 * SIM_CM_TIMEOUT);
	assert_string_equal(client.events, "reply");
	assert_string_equal(server.events, "request established");
	assert_string_equal(old.events, ENDED);
	uroce_cm_destroy(old.id);
	FOR_EACH (node, sim->nodes)
		assert_int_equal(uroce_cm_id_count(sim_cm(node)), 1);
}

static void restarted_client_is_rejected_as_stale_and_retries_by_itself(void **state)
{
	struct sim *sim = establish_connection(state);

	restart_one_side(sim, &client, &server);
	connect_again(sim);
	assert_replaced(sim);
	assert_string_equal(sim_mads(sim->a_to_b), "req drep req rtu");
	assert_string_equal(sim_mads(sim->b_to_a), "dreq rej rep");
	assert_int_equal(get_be(sim_logged_mad(sim->b_to_a, 1).bytes + REJ_REASON, 2),
			 UROCE_CM_REJECT_STALE);
}

static void second_try_survives_a_bad_link(void **state)
{
	for (uint64_t seed = 1; seed <= 100; seed++) {
		struct sim *sim = sim_restart(state, &(struct sim_config){0});

		runner_case("seed %u", (unsigned int)seed);
		restart_one_side(establish_connection(state), &client, &server);
		sim_impair(sim->a_to_b, 15, 50, 30, seed);
		sim_impair(sim->b_to_a, 15, 50, 30, ~seed);
		connect_again(sim);
		assert_replaced(sim);
	}
}

static void restarted_server_ends_the_clients_old_connection(void **state)
{
	struct sim *sim = establish_connection(state);

	restart_one_side(sim, &server, &client);
	connect_again(sim);
	assert_replaced(sim);
	assert_string_equal(sim_mads(sim->a_to_b), "req dreq rtu");
	assert_string_equal(sim_mads(sim->b_to_a), "rep drep");
}

static void request_that_was_never_answered_goes_stale_too(void **state)
{
	struct sim *sim = *state;

	sim_listen(sim, &server);
	connect_again(sim);
	server.auto_answer = false;
	sim_settle(sim);
	restart_one_side(sim, &client, &server);
	connect_again(sim);
	sim_settle(sim);
	assert_int_equal(uroce_cm_accept(old.id, &(struct uroce_cm_params){.qpn = 9}), -EINVAL);
	assert_replaced(sim);
}

static void second_rejection_as_stale_is_final(void **state)
{
	struct sim *sim = *state;

	sim_impersonate(sim->b);
	connect_again(sim);
	for (unsigned int i = 0; i < 2; i++) {
		assert_string_equal(client.events, "");
		sim_settle(sim);

		struct sim_mad req = sim_logged_mad(sim->a_to_b, i), rej = sim_answer(&req, REJ, 0);

		put_be(rej.bytes + REJ_REASON, 2, UROCE_CM_REJECT_STALE);
		sim_inject_mad(sim->a, &rej);
	}
	assert_string_equal(client.events, "rejected");
	assert_int_equal(client.reject_reason, UROCE_CM_REJECT_STALE);
}

static void same_qpn_at_another_host_is_not_stale(void **state)
{
	struct sim *sim = establish_connection(state);
	struct sim_mad req = sim_logged_mad(sim->a_to_b, 0);

	sim_impersonate(sim->a);
	sim_clear(sim);
	sim->a->host.ip += 8;
	req.bytes[95] += 8;
	sim_inject_mad(sim->b, &req);
	assert_string_equal(sim_mads(sim->b_to_a), "rep");
}

static struct sim *disconnect_connection(void **state)
{
	struct sim *sim = establish_connection(state);

	assert_ok(uroce_cm_disconnect(client.id));
	sim_settle(sim);
	return sim;
}

static void qpn_is_free_for_a_new_connection_during_time_wait(void **state)
{
	struct sim *sim = disconnect_connection(state);

	uroce_cm_destroy(client.id);
	uroce_cm_destroy(server.id);
	sim_clear(sim);
	connect_again(sim);
	sim_settle(sim);
	assert_string_equal(sim_mads(sim->b_to_a), "rep");
}

static void late_request_is_rejected_until_time_wait_ends(void **state)
{
	struct sim *sim = disconnect_connection(state);

	uroce_cm_destroy(server.id);
	sim_advance(sim, SIM_CM_TIMEOUT - MS);
	sim_redeliver(sim->a_to_b, 0);
	sim_settle(sim);
	assert_string_equal(sim_mads(sim->b_to_a), "rep drep rej");
	assert_int_equal(get_be(sim_logged_mad(sim->b_to_a, 2).bytes + REJ_REASON, 2),
			 UROCE_CM_REJECT_STALE);
	assert_string_equal(client.events, "disconnected");
	assert_string_equal(server.events, "disconnected");

	/* After time-wait the old REQ counts as new, until the client rejects the REP. */
	sim_advance(sim, 2 * MS);
	sim_redeliver(sim->a_to_b, 0);
	sim_settle(sim);
	assert_string_equal(server.events, "disconnected request rejected");
}

static void time_wait_lasts_the_ack_timeout_within_bounds(void **state)
{
	static const uint8_t codes[][2] = {{0, 16}, {8, 16}, {18, 18}, {31, 20}};

	FOR_EACH (code, codes) {
		struct sim *sim = sim_restart(state, &(struct sim_config){0});
		struct uroce_cm_path path = {sim_host_addr(&sim->b->host), SIM_PORT,
					     .timeout = (*code)[0]};

		runner_case("timeout %u", (*code)[0]);
		client = server = (struct sim_cm_user){.auto_answer = true};
		sim_listen(sim, &server);
		assert_ok(uroce_cm_connect(sim_cm(sim->a), &path,
					   &(struct uroce_cm_params){.qpn = 9}, sim_record_event,
					   &client, &client.id));
		sim_settle(sim);
		assert_ok(uroce_cm_disconnect(server.id));
		sim_advance(sim, (UINT64_C(4096) << (*code)[1]) - MS);
		assert_string_equal(client.events, "reply disconnected");
		assert_string_equal(server.events, "request established disconnected");
		sim_advance(sim, 2 * MS);
		assert_string_equal(client.events, "reply " ENDED);
		assert_string_equal(server.events, "request established " ENDED);
	}
}

static void connect_and_destroy(const struct uroce_cm_event *event)
{
	if (event->type == UROCE_CM_REQUEST)
		assert_ok(uroce_cm_accept(event->id, &(struct uroce_cm_params){.qpn = 9}));
	else if (event->type == UROCE_CM_REPLY)
		assert_ok(uroce_cm_establish(event->id));
	if (event->type == UROCE_CM_REPLY || event->type == UROCE_CM_DISCONNECTED)
		uroce_cm_destroy(event->id);
}

static void destroyed_ids_in_time_wait_are_bounded_and_freed(void **state)
{
	struct sim *sim = establish_connection(state);
	struct uroce_cm_path path = {sim_host_addr(&sim->b->host), .port = 1};
	struct uroce_cm_listener *listener;
	struct uroce_cm_id *id;
	long before;

	assert_ok(uroce_cm_listen(sim_cm(sim->b), 1, connect_and_destroy, NULL, &listener));
	before = sim->b->heap.blocks;
	for (unsigned int i = 0; i < MOST_LINGERING + 100; i++) {
		assert_ok(uroce_cm_connect(sim_cm(sim->a), &path,
					   &(struct uroce_cm_params){.qpn = 8}, connect_and_destroy,
					   NULL, &id));
		sim_settle(sim);
		sim_lane_clear(sim->a_to_b);
		sim_lane_clear(sim->b_to_a);
	}
	assert_int_equal(uroce_cm_id_count(sim_cm(sim->b)), 1);
	assert_int_equal(sim->b->heap.blocks, before + MOST_LINGERING);

	/* An id that its user still has gets its event all the same. */
	assert_ok(uroce_cm_disconnect(client.id));
	sim_advance(sim, 2 * SIM_CM_TIMEOUT);
	assert_string_equal(server.events, ENDED);
	assert_int_equal(sim->b->heap.blocks, before);
	assert_int_equal(uroce_cm_id_count(sim_cm(sim->b)), 1);
}

static void device_closes_with_ids_in_time_wait(void **state)
{
	struct sim *sim = disconnect_connection(state);

	uroce_cm_destroy(client.id);
	assert_int_equal(uroce_cm_id_count(sim_cm(sim->a)), 0);
	assert_int_equal(uroce_cm_id_count(sim_cm(sim->b)), 1);
}

TOPIC("cm_stale", sim_test(restarted_client_is_rejected_as_stale_and_retries_by_itself),
      sim_test(second_try_survives_a_bad_link),
      sim_test(restarted_server_ends_the_clients_old_connection),
      sim_test(request_that_was_never_answered_goes_stale_too),
      sim_test(second_rejection_as_stale_is_final), sim_test(same_qpn_at_another_host_is_not_stale),
      sim_test(qpn_is_free_for_a_new_connection_during_time_wait),
      sim_test(late_request_is_rejected_until_time_wait_ends),
      sim_test(time_wait_lasts_the_ack_timeout_within_bounds),
      sim_test(destroyed_ids_in_time_wait_are_bounded_and_freed),
      sim_test(device_closes_with_ids_in_time_wait))
