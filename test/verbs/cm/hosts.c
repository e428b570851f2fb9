/* SPDX-License-Identifier: BSD-3-Clause */
/* Two hosts on one wire, without a gateway. One runs the tests named server, and one the rest. */
#include "ids.h"

#define SERVER "192.0.2.1"
#define CLIENT "192.0.2.2"
#define PORT 7100
/* More than can be disconnected at once. */
#define CONNECTIONS 200

static void server_sees_every_connection_end(void **state)
{
	struct rdma_cm_id *listener = new_listener(RDMA_PS_TCP, SERVER, PORT);

	assert_non_null(listener->verbs);
	print_message("listening\n");
	serve(listener, CONNECTIONS);
}

static void client_has_only_the_devices_addresses_and_routes(void **state)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);

	assert_fails(rdma_bind_addr(id, ADDRESS(SERVER, 0)), EADDRNOTAVAIL);
	assert_ok(rdma_resolve_addr(id, NULL, ADDRESS("203.0.113.77", PORT), 1));
	assert_int_equal(expect_event(id, RDMA_CM_EVENT_ADDR_ERROR).status, -ENETUNREACH);
	assert_ok(rdma_resolve_addr(id, NULL, ADDRESS(LOOPBACK, PORT), 1));
	assert_int_equal(expect_event(id, RDMA_CM_EVENT_ADDR_ERROR).status, -ENODEV);
	resolve(id, NULL, ADDRESS(SERVER, PORT));
	assert_memory_equal(rdma_get_local_addr(id), ADDRESS(CLIENT, port_of(id)),
			    sizeof(struct sockaddr_in));
	assert_int_equal(id->route.path_rec->mtu, IBV_MTU_1024);
	destroy_id(id);
}

static void client_exits_while_connected(void **state)
{
	static struct rdma_cm_id *ids[CONNECTIONS];
	struct rdma_event_channel *channel = rdma_create_event_channel();

	FOR_EACH (id, ids) {
		assert_ok(rdma_create_id(channel, id, NULL, RDMA_PS_TCP));
		resolve(*id, NULL, ADDRESS(SERVER, PORT));
		add_qp(*id);
		assert_ok(rdma_connect(*id, NULL));
		expect_event(*id, RDMA_CM_EVENT_ESTABLISHED);
	}
}

TOPIC("hosts", cmocka_unit_test(server_sees_every_connection_end),
      cmocka_unit_test(client_has_only_the_devices_addresses_and_routes),
      cmocka_unit_test(client_exits_while_connected))
