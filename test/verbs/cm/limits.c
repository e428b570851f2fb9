/* SPDX-License-Identifier: BSD-3-Clause */
/* As many requests and connections as there may be, and one more. */
#include <stdlib.h>

#include "ids.h"

#define BACKLOG 1024
#define CONNECTIONS 262144
#define PORT 7174

/*
 * Connects a new id. The id has no QP, but names a QPN that no other request does. It resolves on a
 * channel of its own, where no event of an earlier id is in the way.
 */
static int send_request(struct rdma_event_channel *channel, uint32_t number, struct rdma_cm_id **id)
{
	struct rdma_conn_param param = {.qp_num = 100 + number};
	struct rdma_event_channel *own;

	*id = new_client(RDMA_PS_TCP, LOOPBACK, PORT);
	own = (*id)->channel;
	assert_ok(rdma_migrate_id(*id, channel));
	rdma_destroy_event_channel(own);
	return rdma_connect(*id, &param);
}

/* test_cm.py sees that the backlog was full. */
static void a_request_past_the_backlog_is_heard_once_there_is_room(void **state)
{
	static struct rdma_cm_id *clients[BACKLOG + 1], *servers[BACKLOG + 1];
	struct rdma_cm_id *listener = new_listener(RDMA_PS_TCP, LOOPBACK, PORT);
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_id *other = new_listener(RDMA_PS_TCP, LOOPBACK, PORT + 1);
	struct rdma_cm_id *last = new_client(RDMA_PS_TCP, LOOPBACK, PORT + 1);

	FOR_EACH (id, clients)
		assert_ok(send_request(channel, id - clients, id));
	/* Requests arrive in order, so once this one is established all the others have arrived. */
	destroy_id(establish(last, other));
	FOR_EACH (id, servers)
		*id = expect_event(listener, RDMA_CM_EVENT_CONNECT_REQUEST).id;
	for (size_t i = 0; i < COUNT_OF(clients); i++) {
		assert_ok(rdma_destroy_id(servers[i]));
		assert_ok(rdma_destroy_id(clients[i]));
	}
	rdma_destroy_event_channel(channel);
	destroy_id(last);
	destroy_id(other);
	destroy_id(listener);
}

static void one_connection_too_many_is_refused(void **state)
{
	static struct rdma_cm_id *clients[CONNECTIONS];
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_id *extra;

	FOR_EACH (id, clients)
		assert_ok(send_request(channel, id - clients, id));
	assert_fails(send_request(channel, CONNECTIONS, &extra), ENOSPC);
	assert_ok(rdma_destroy_id(extra));
	assert_ok(rdma_destroy_id(clients[0]));
	assert_ok(send_request(channel, 0, &clients[0]));
	FOR_EACH (id, clients)
		assert_ok(rdma_destroy_id(*id));
	rdma_destroy_event_channel(channel);
}

TOPIC("limits", cmocka_unit_test(a_request_past_the_backlog_is_heard_once_there_is_room),
      cmocka_unit_test(one_connection_too_many_is_refused))
