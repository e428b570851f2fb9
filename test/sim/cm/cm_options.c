/* SPDX-License-Identifier: BSD-3-Clause */
/* What a connection may choose beyond its peer and port, and the other ways to answer. */
#include <errno.h>

#include "events.h"
#include "sim_cm.h"

#define IB_SPACE 0x013f

static struct sim_cm_user client, server;
static struct uroce_cm_event last_event;

static void record_last_event(const struct uroce_cm_event *event)
{
	last_event = *event;
	sim_record_event(event);
}

static struct sim *listen_for_both(void **state)
{
	struct sim *sim = *state;
	struct uroce_cm_listener *listener;

	client = server = (struct sim_cm_user){0};
	assert_ok(uroce_cm_listen(sim_cm(sim->b), SIM_PORT, record_last_event, &server, &listener));
	assert_ok(uroce_cm_listen_ud(sim_cm(sim->b), SIM_PORT, record_last_event, &server,
				     &listener));
	return sim;
}

static int send_request(struct sim *sim, struct uroce_cm_path path, struct uroce_cm_params params)
{
	int error;

	path.peer = sim_host_addr(&sim->b->host);
	path.port = SIM_PORT;
	error = uroce_cm_connect(sim_cm(sim->a), &path, &params, record_last_event, &client,
				 &client.id);
	sim_settle(sim);
	return error;
}

static void send_default_request(struct sim *sim)
{
	assert_ok(send_request(sim, (struct uroce_cm_path){0}, (struct uroce_cm_params){.qpn = 9}));
}

static void request_brings_the_source_port(void **state)
{
	struct sim *sim = listen_for_both(state);

	for (enum uroce_qp_type type = UROCE_QP_RC; type <= UROCE_QP_UD; type++) {
		assert_ok(send_request(
			sim, (struct uroce_cm_path){.type = type, .source_port = 4000 + type},
			(struct uroce_cm_params){.qpn = type}));
		assert_int_equal(last_event.peer_port, 4000 + type);
	}
}

static void source_must_be_the_devices(void **state)
{
	struct sim *sim = listen_for_both(state);
	struct uroce_addr own = sim_host_addr(&sim->a->host);
	struct uroce_addr other = sim_host_addr(&sim->b->host);
	struct uroce_cm_params params = {.qpn = 9};

	assert_int_equal(send_request(sim, (struct uroce_cm_path){.source = other}, params),
			 -EADDRNOTAVAIL);
	assert_ok(send_request(sim, (struct uroce_cm_path){.source = own}, params));
	assert_memory_equal(uroce_cm_source_toward(sim_cm(sim->b), &own, 9), &other, sizeof(other));
	assert_null(uroce_cm_source_toward(sim_cm(sim->b), &own, 10));
}

static void flow_control_and_srq_are_in_the_specifications_bits(void **state)
{
	struct sim *sim = listen_for_both(state);

	assert_ok(send_request(
		sim, (struct uroce_cm_path){0},
		(struct uroce_cm_params){.qpn = 9, .flow_control = true, .srq = true}));
	assert_true(last_event.flow_control && last_event.srq);
	assert_int_equal(sim_logged_mad(sim->a_to_b, 0).bytes[24 + 43] & 0x01, 0x01);
	assert_int_equal(sim_logged_mad(sim->a_to_b, 0).bytes[24 + 51] & 0x0f, 0x08);
	assert_ok(uroce_cm_accept(server.id, &(struct uroce_cm_params){.qpn = 8, .srq = true}));
	sim_settle(sim);
	assert_true(!last_event.flow_control && last_event.srq);
	assert_int_equal(sim_logged_mad(sim->b_to_a, 0).bytes[24 + 26] & 0x01, 0);
	assert_int_equal(sim_logged_mad(sim->b_to_a, 0).bytes[24 + 27] & 0x1f, 0x10);
}

static void every_message_has_the_traffic_class(void **state)
{
	struct sim *sim = listen_for_both(state);

	client.auto_answer = server.auto_answer = true;
	assert_ok(send_request(sim, (struct uroce_cm_path){.traffic_class = 0x6a},
			       (struct uroce_cm_params){.qpn = 9}));
	assert_ok(uroce_cm_disconnect(client.id));
	sim_settle(sim);
	assert_string_equal(sim_mads(sim->a_to_b), "req rtu dreq");
	assert_string_equal(sim_mads(sim->b_to_a), "rep drep");
	for (unsigned int i = 0; i < 3; i++)
		assert_int_equal(sim->a_to_b->log[i]->packet.traffic_class, 0x68);
	for (unsigned int i = 0; i < 2; i++)
		assert_int_equal(sim->b_to_a->log[i]->packet.traffic_class, 0x68);
}

static void port_spaces_are_separate(void **state)
{
	struct sim *sim = listen_for_both(state);
	struct uroce_cm_path path = {.space = IB_SPACE};
	struct uroce_cm_listener *listener;

	assert_ok(send_request(sim, path, (struct uroce_cm_params){.qpn = 9}));
	assert_int_equal(client.reject_reason, UROCE_CM_REJECT_NO_LISTENER);
	assert_ok(uroce_cm_listen_service(sim_cm(sim->b), uroce_cm_service(IB_SPACE, SIM_PORT),
					  false, record_last_event, &server, &listener));
	assert_ok(send_request(sim, path, (struct uroce_cm_params){.qpn = 9}));
	assert_string_equal(server.events, "request");
	assert_int_equal(get_be(sim_logged_mad(sim->a_to_b, 1).bytes + MAD_BODY, 8), 0x013f1c06);
}

static void rejection_has_the_given_reason(void **state)
{
	struct sim *sim = listen_for_both(state);

	for (enum uroce_qp_type type = UROCE_QP_RC; type <= UROCE_QP_UD; type++) {
		client = (struct sim_cm_user){0};
		assert_ok(send_request(sim, (struct uroce_cm_path){.type = type},
				       (struct uroce_cm_params){.qpn = 9}));
		assert_int_equal(uroce_cm_reject_for(server.id, 0, NULL, 0), -EINVAL);
		assert_ok(uroce_cm_reject_for(server.id, UROCE_CM_REJECT_NO_LISTENER, NULL, 0));
		sim_settle(sim);
		assert_int_equal(client.reject_reason, UROCE_CM_REJECT_NO_LISTENER);
	}
}

static void ignored_request_comes_again(void **state)
{
	struct sim *sim = listen_for_both(state);

	send_default_request(sim);
	uroce_cm_ignore(server.id);
	assert_int_equal(uroce_cm_id_count(sim_cm(sim->b)), 0);
	server.auto_answer = true;
	sim_advance(sim, SIM_CM_TIMEOUT * 3 / 2);
	assert_string_equal(server.events, "request request");
	assert_string_equal(sim_mads(sim->b_to_a), "rep");
}

static void traffic_can_stand_for_the_rtu(void **state)
{
	struct sim *sim = listen_for_both(state);

	send_default_request(sim);
	assert_int_equal(uroce_cm_notify_established(server.id), -EINVAL);
	sim_accept(&server);
	sim_settle(sim);
	assert_ok(uroce_cm_notify_established(server.id));
	assert_int_equal(uroce_cm_notify_established(server.id), -EISCONN);
	sim_advance(sim, 2 * SIM_CM_TIMEOUT);
	assert_ok(uroce_cm_establish(client.id));
	sim_settle(sim);
	assert_string_equal(server.events, "request established");
	assert_string_equal(sim_mads(sim->b_to_a), "rep");
}

static void request_that_waits_finds_a_late_listener(void **state)
{
	struct sim *sim = listen_for_both(state);
	struct uroce_cm_listener *listener;

	for (enum uroce_qp_type type = UROCE_QP_RC; type <= UROCE_QP_UD; type++) {
		client = (struct sim_cm_user){0};
		server = (struct sim_cm_user){.auto_answer = true};
		assert_ok(send_request(sim,
				       (struct uroce_cm_path){.type = type,
							      .space = IB_SPACE,
							      .wait_for_listener = true},
				       (struct uroce_cm_params){.qpn = type}));
		sim_advance(sim, 300 * MS);
		assert_ok(uroce_cm_listen_service(
			sim_cm(sim->b), uroce_cm_service(IB_SPACE, SIM_PORT), type == UROCE_QP_UD,
			record_last_event, &server, &listener));
		sim_advance(sim, 60 * MS);
		assert_string_equal(client.events, "reply");
		if (type == UROCE_QP_RC)
			assert_counters(sim->a,
					"forgiven_late_listeners=1 rdma_sends=6 rdma_recvs=6");
		assert_int_equal(sim_counter(sim->a, "forgiven_late_listeners"),
				 type - UROCE_QP_RC + 1);
		assert_event(sim->a, UROCE_QP_RC, "late_listener", "forgiven", "--strict");
		uroce_cm_unlisten(listener);
		uroce_cm_destroy(server.id);
		uroce_cm_destroy(client.id);
	}
}

static void wait_for_a_listener_ends_in_a_rejection(void **state)
{
	struct sim *sim = listen_for_both(state);

	assert_ok(send_request(sim,
			       (struct uroce_cm_path){.space = IB_SPACE, .wait_for_listener = true},
			       (struct uroce_cm_params){.qpn = 9}));
	sim_advance(sim, 330 * MS);
	assert_string_equal(client.events, "");
	sim_advance(sim, 30 * MS);
	assert_string_equal(client.events, "rejected");
	assert_int_equal(client.reject_reason, UROCE_CM_REJECT_NO_LISTENER);
	assert_string_equal(sim_mads(sim->a_to_b), "req req req req req req");
}

TOPIC("cm_options", sim_test(request_that_waits_finds_a_late_listener),
      sim_test(wait_for_a_listener_ends_in_a_rejection), sim_test(request_brings_the_source_port),
      sim_test(source_must_be_the_devices),
      sim_test(flow_control_and_srq_are_in_the_specifications_bits),
      sim_test(every_message_has_the_traffic_class), sim_test(port_spaces_are_separate),
      sim_test(rejection_has_the_given_reason), sim_test(ignored_request_comes_again),
      sim_test(traffic_can_stand_for_the_rtu))
