/* SPDX-License-Identifier: BSD-3-Clause */
/* The connection manager for each type of QP and each IP version, and SIDR in detail. */
#include "events.h"
#include "sim_cm.h"

static struct sim_cm_user client, server;

static struct uroce_qp_attr attr_of(const struct sim_cm_user *user)
{
	struct uroce_qp_attr attr;

	uroce_cm_qp_attr(user->id, &attr);
	return attr;
}

static void send_request(struct sim *sim, enum uroce_qp_type type, uint32_t qpn)
{
	struct uroce_cm_path path = {sim_host_addr(&sim->b->host), SIM_PORT, .timeout = 16,
				     .type = type};

	client = (struct sim_cm_user){0};
	assert_ok(uroce_cm_connect(sim_cm(sim->a), &path, &(struct uroce_cm_params){.qpn = qpn},
				   sim_record_event, &client, &client.id));
}

static enum uroce_qp_type requested_type;

static void record_type(const struct uroce_cm_event *event)
{
	requested_type = event->qp_type;
	sim_record_event(event);
}

static struct uroce_cm_listener *listen_for(struct sim *sim, enum uroce_qp_type type)
{
	struct uroce_cm_listener *listener;

	server = (struct sim_cm_user){0};
	assert_ok((type == UROCE_QP_UD ? uroce_cm_listen_ud : uroce_cm_listen)(
		sim_cm(sim->b), SIM_PORT, record_type, &server, &listener));
	return listener;
}

static void connect_endpoints(struct sim *sim, struct sim_endpoint *a, struct sim_endpoint *b)
{
	struct uroce_qp_attr attr = sim->init.type == UROCE_QP_UD ? sim->attr : attr_of(&server);

	assert_ok(uroce_qp_connect(b->qp, &attr));
	assert_ok(uroce_cm_accept(server.id, &(struct uroce_cm_params){b->qpn, .qkey = SIM_QKEY}));
	sim_settle(sim);
	assert_string_equal(client.events, "reply");
	attr = attr_of(&client);
	assert_ok(uroce_qp_connect(a->qp, &attr));
	if (sim->init.type == UROCE_QP_UD) {
		assert_int_equal(attr.qkey, SIM_QKEY);
		sim_set_ud_peer(a, attr.peer, attr.peer_qpn);
	} else {
		assert_ok(uroce_cm_establish(client.id));
	}
}

static void each_type_connects_and_sends_over_each_version(void **state)
{
	for (unsigned int i = 0; i < 6; i++) {
		struct sim *sim =
			sim_restart(state, &(struct sim_config){.ipv6 = i % 2, .cold_start = true});
		enum uroce_qp_type type = sim->init.type = UROCE_QP_RC + i / 2;
		struct sim_endpoint *a = sim_endpoint_create(sim->a, 0),
				    *b = sim_endpoint_create(sim->b, 0);
		uint32_t grh = type == UROCE_QP_UD ? UROCE_GRH_LENGTH : 0;

		runner_case("%s, IPv6: %u", uroce_qp_type_name(type), i % 2);
		listen_for(sim, type);
		send_request(sim, type, a->qpn);
		sim_advance(sim, MS);
		assert_int_equal(requested_type, type);
		connect_endpoints(sim, a, b);
		sim_post_recv(b, 0, 2000);
		sim_post(a, UROCE_WR_SEND, grh, 1000);
		sim_run(sim);
		assert_int_equal(assert_succeeds(b->recv_cq, 1).byte_len, grh + 1000);
		assert_memory_equal(sim->b->buffer + grh, sim->a->original + grh, 1000);
		assert_string_equal(server.events, grh != 0 ? "request" : "request established");
	}
}

static void only_rc_is_a_connection_to_iw_stats(void **state)
{
	for (enum uroce_qp_type type = UROCE_QP_UC; type <= UROCE_QP_UD; type++) {
		struct sim *sim = sim_restart(state, &(struct sim_config){0});

		send_request(sim, type, 0x27);
		sim_settle(sim);
		listen_for(sim, type);
		send_request(sim, type, 0x27);
		sim_settle(sim);
		assert_ok(uroce_cm_reject(server.id, NULL, 0));
		sim_settle(sim);
		FOR_EACH (node, sim->nodes)
			assert_group(node, "iw_stats",
				     "ipInReceives=2 ipInDelivers=2 ipOutRequests=2");
	}
}

static struct sim *begin_sidr(void **state)
{
	listen_for(*state, UROCE_QP_UD);
	send_request(*state, UROCE_QP_UD, 0x27);
	return *state;
}

/* Waits out every retry first, and ends both ids. */
static void assert_outcome(struct sim *sim, unsigned int requests, unsigned int replies,
			   const char *client_events, const char *server_events)
{
	sim_advance(sim, 20 * SIM_CM_TIMEOUT);
	assert_string_equal(client.events, client_events);
	assert_string_equal(server.events, server_events);
	if (client.id != NULL)
		uroce_cm_destroy(client.id);
	if (server.id != NULL)
		uroce_cm_destroy(server.id);
	sim_settle(sim);
	assert_int_equal(sim->a_to_b->count, requests);
	assert_int_equal(sim->b_to_a->count, replies);
	FOR_EACH (node, sim->nodes)
		assert_int_equal(uroce_cm_id_count(sim_cm(node)), 0);
}

static void sidr_takes_two_messages(void **state)
{
	struct sim *sim = begin_sidr(state);

	server.auto_answer = true;
	sim_settle(sim);
	assert_int_equal(attr_of(&client).peer_qpn, 0x3d);
	assert_string_equal(sim_mads(sim->a_to_b), "sidr_req");
	assert_string_equal(sim_mads(sim->b_to_a), "sidr_rep");
	assert_int_equal(uroce_cm_establish(client.id), -EINVAL);
	assert_int_equal(uroce_cm_disconnect(client.id), -EINVAL);
	assert_int_equal(uroce_cm_reject(client.id, NULL, 0), -EINVAL);
	assert_int_equal(uroce_cm_reject(server.id, NULL, 0), -EINVAL);
	assert_outcome(sim, 1, 1, "reply", "request");
}

static void sidr_is_rejected_by_the_program(void **state)
{
	struct sim *sim = begin_sidr(state);

	sim_settle(sim);
	assert_ok(uroce_cm_reject(server.id, NULL, 0));
	assert_outcome(sim, 1, 1, "rejected", "request");
	assert_int_equal(client.reject_reason, UROCE_CM_REJECT_CONSUMER);
	assert_event(sim->a, 0x27, "rejected", "192.0.2.2", "said no");
}

static void connections_and_datagrams_have_separate_ports(void **state)
{
	for (unsigned int sidr = 0; sidr < 2; sidr++) {
		struct sim *sim = sim_restart(state, &(struct sim_config){0});

		listen_for(sim, sidr ? UROCE_QP_RC : UROCE_QP_UD);
		send_request(sim, sidr ? UROCE_QP_UD : UROCE_QP_RC, 0x27);
		assert_outcome(sim, 1, 1, "rejected", "");
		assert_int_equal(client.reject_reason, UROCE_CM_REJECT_NO_LISTENER);
		assert_event(sim->a, 0x27, "no_listener", "port 7174");
		listen_for(sim, sidr ? UROCE_QP_UD : UROCE_QP_RC);
	}
}

static void sidr_listener_without_memory_says_so(void **state)
{
	struct sim *sim = begin_sidr(state);

	sim->b->heap.fail_at = sim->b->heap.allocations + 1;
	assert_outcome(sim, 1, 1, "rejected", "");
	assert_int_equal(client.reject_reason, UROCE_CM_REJECT_NO_RESOURCES);
}

static void sidr_gets_through_a_loss_each_way(void **state)
{
	struct sim *sim = begin_sidr(state);

	server.auto_answer = true;
	sim_drop_nth(sim->a_to_b, 1);
	sim_drop_nth(sim->b_to_a, 1);
	assert_outcome(sim, 3, 2, "reply", "request");
}

static void sidr_duplicates_raise_no_second_event(void **state)
{
	struct sim *sim = begin_sidr(state);

	sim->a_to_b->duplication = sim->b_to_a->duplication = 100;
	sim_advance(sim, SIM_CM_TIMEOUT * 3 / 2);
	sim_accept(&server);
	assert_outcome(sim, 2, 1, "reply", "request");
}

static void silent_sidr_server_is_asked_sixteen_times(void **state)
{
	struct sim *sim = begin_sidr(state);

	sim_impersonate(sim->b);
	assert_outcome(sim, 16, 0, "unreachable", "");
}

static void sidr_client_that_leaves_early_hears_nothing(void **state)
{
	struct sim *sim = begin_sidr(state);

	server.auto_answer = true;
	uroce_cm_destroy(client.id);
	client.id = NULL;
	assert_outcome(sim, 1, 1, "", "request");
}

static void sidr_server_that_leaves_early_rejects(void **state)
{
	struct sim *sim = begin_sidr(state);

	sim_settle(sim);
	uroce_cm_destroy(server.id);
	server.id = NULL;
	assert_outcome(sim, 1, 1, "rejected", "request");
}

static void messages_of_a_connection_do_not_touch_a_sidr_id(void **state)
{
	struct sim *sim = begin_sidr(state);

	sim_settle(sim);

	struct sim_mad request = sim_logged_mad(sim->a_to_b, 0);

	for (int kind = MRA; kind <= DREP; kind++) {
		struct sim_mad stray = sim_answer(&request, kind, 0x1234);

		sim_inject_mad(sim->a, &stray);
	}
	sim_accept(&server);
	assert_outcome(sim, 1, 1, "reply", "request");
}

TOPIC("cm_unreliable", sim_test(each_type_connects_and_sends_over_each_version),
      sim_test(only_rc_is_a_connection_to_iw_stats), sim_test(sidr_takes_two_messages),
      sim_test(sidr_is_rejected_by_the_program),
      sim_test(connections_and_datagrams_have_separate_ports),
      sim_test(sidr_listener_without_memory_says_so), sim_test(sidr_gets_through_a_loss_each_way),
      sim_test(sidr_duplicates_raise_no_second_event),
      sim_test(silent_sidr_server_is_asked_sixteen_times),
      sim_test(sidr_client_that_leaves_early_hears_nothing),
      sim_test(sidr_server_that_leaves_early_rejects),
      sim_test(messages_of_a_connection_do_not_touch_a_sidr_id))
