/* SPDX-License-Identifier: BSD-3-Clause */
/* Thousands of connections at once. */
#include "sim_cm.h"

#define CONNECTIONS 3000

struct cm_users {
	struct uroce_cm_id *ids[CONNECTIONS];
	unsigned int events[UROCE_CM_DISCONNECTED + 1];
	uint8_t requests[CONNECTIONS]; /* for each connection */
};

static struct cm_users clients, servers;

static void handle_event(const struct uroce_cm_event *event)
{
	struct cm_users *users = event->context;
	struct uroce_qp_attr attr;

	users->events[event->type]++;
	uroce_cm_qp_attr(event->id, &attr);
	if (event->type == UROCE_CM_REQUEST) {
		users->requests[attr.peer_qpn - 100]++;
		assert_ok(uroce_cm_accept(event->id,
					  &(struct uroce_cm_params){.qpn = attr.peer_qpn}));
	} else if (event->type == UROCE_CM_REPLY) {
		assert_ptr_equal(users->ids[attr.peer_qpn - 100], event->id);
		assert_ok(uroce_cm_establish(event->id));
	} else if (event->type != UROCE_CM_ESTABLISHED) {
		uroce_cm_destroy(event->id);
	}
}

static void connect_all(struct sim *sim)
{
	struct uroce_cm_path path = {sim_addr(sim->b->host.ip), .port = SIM_PORT};
	struct uroce_cm_listener *listener;

	clients = servers = (struct cm_users){0};
	assert_ok(uroce_cm_listen(sim_cm(sim->b), SIM_PORT, handle_event, &servers, &listener));
	for (unsigned int i = 0; i < CONNECTIONS; i++)
		assert_ok(uroce_cm_connect(sim_cm(sim->a), &path,
					   &(struct uroce_cm_params){.qpn = 100 + i}, handle_event,
					   &clients, &clients.ids[i]));
}

static void assert_no_ids(struct sim *sim)
{
	assert_int_equal(uroce_cm_id_count(sim_cm(sim->a)), 0);
	assert_int_equal(uroce_cm_id_count(sim_cm(sim->b)), 0);
}

static void connect_and_disconnect(struct sim *sim, uint64_t timeout_ns)
{
	connect_all(sim);
	sim_advance(sim, timeout_ns);
	assert_int_equal(clients.events[UROCE_CM_REPLY], CONNECTIONS);
	assert_int_equal(servers.events[UROCE_CM_ESTABLISHED], CONNECTIONS);
	FOR_EACH (requests, servers.requests)
		assert_int_equal(*requests, 1);
	FOR_EACH (id, clients.ids)
		assert_ok(uroce_cm_disconnect(*id));
	sim_advance(sim, timeout_ns);
	assert_int_equal(clients.events[UROCE_CM_DISCONNECTED], CONNECTIONS);
	assert_int_equal(servers.events[UROCE_CM_DISCONNECTED], CONNECTIONS);
	assert_no_ids(sim);
}

static void many_connections_need_no_retry_on_a_clean_link(void **state)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){.cold_start = true});

	connect_and_disconnect(sim, 5 * MS);
	assert_counters(sim->a, "rdma_sends=%u rdma_recvs=%u", 3 * CONNECTIONS, 2 * CONNECTIONS);
}

static void many_connections_get_through_a_bad_link(void **state)
{
	struct sim *sim = *state;

	FOR_EACH (node, sim->nodes)
		sim_impair(&node->port.out, 10, 10, 10, 1 + (node == sim->a));
	connect_and_disconnect(sim, 30 * SIM_CM_TIMEOUT);
}

static void many_requests_to_a_dead_peer_all_give_up(void **state)
{
	struct sim *sim = *state;

	sim_impersonate(sim->b);
	connect_all(sim);
	sim_advance(sim, 20 * SIM_CM_TIMEOUT);
	assert_int_equal(clients.events[UROCE_CM_UNREACHABLE], CONNECTIONS);
	assert_counters(sim->a, "rdma_sends=%u", 16 * CONNECTIONS);
	assert_no_ids(sim);
}

static void many_clients_that_leave_early_leave_no_id(void **state)
{
	struct sim *sim = *state;

	connect_all(sim);
	FOR_EACH (id, clients.ids)
		uroce_cm_destroy(*id);
	sim_advance(sim, 20 * SIM_CM_TIMEOUT);
	assert_int_equal(servers.events[UROCE_CM_REJECTED], servers.events[UROCE_CM_REQUEST]);
	assert_no_ids(sim);
}

TOPIC("cm_scale", sim_test(many_connections_need_no_retry_on_a_clean_link),
      sim_test(many_connections_get_through_a_bad_link),
      sim_test(many_requests_to_a_dead_peer_all_give_up),
      sim_test(many_clients_that_leave_early_leave_no_id))
