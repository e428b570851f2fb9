/* SPDX-License-Identifier: BSD-3-Clause */
/* Whole sessions of verbs and of librdmacm calls, from opening the device to closing it. */
#include "session.h"

#include <dirent.h>
#include <netinet/in.h>
#include <rdma/rdma_cma.h>
#include <sys/mman.h>

void use_pair(struct pair *pair)
{
	memset(pair->b.buffer, 0, 4 * PAGE);
	post(&pair->a, IBV_WR_RDMA_WRITE, 0, 3 * PAGE);
	assert_succeeds(pair->a.send_cq);
	assert_true(has_pattern(pair->b.buffer, pair->a.seed, 0, 3 * PAGE));
	post(&pair->a, IBV_WR_RDMA_READ, 8 * PAGE, 3 * PAGE);
	assert_succeeds(pair->a.send_cq);
	assert_true(has_pattern(pair->a.buffer + 8 * PAGE, pair->b.seed, 8 * PAGE, 3 * PAGE));
	assert_ok(ibv_req_notify_cq(pair->b.recv_cq, 0));
	exchange(&pair->a, &pair->b);
	await_cq_event(&pair->b, pair->b.recv_cq);
}

void use_verbs(void)
{
	struct ibv_device_attr_ex device;
	struct ibv_port_attr port;
	struct ibv_mr *large;
	struct pair pair;

	endpoint_open(&pair.a, IBV_QPT_RC, 1);
	endpoint_open(&pair.b, IBV_QPT_RC, 2);
	assert_ok(ibv_query_device_ex(pair.a.context, NULL, &device));
	assert_ok(ibv_query_port(pair.a.context, 1, &port));
	pair_reconnect(&pair, IBV_QPT_RC);
	use_pair(&pair);

	if (device.odp_caps.general_caps & IBV_ODP_SUPPORT) {
		large = ibv_reg_mr(pair.b.pd, pair.b.buffer, BUFFER,
				   ALL_ACCESS | IBV_ACCESS_ON_DEMAND);
		assert_non_null(large);
		pair.a.peer.key = large->rkey;
		use_pair(&pair);
		assert_ok(ibv_dereg_mr(large));
	}

	/* A failure is explained and logged. */
	pair.a.peer.key = ~pair.b.mr->rkey;
	post(&pair.a, IBV_WR_RDMA_WRITE, 0, 8);
	assert_completes(pair.a.send_cq, IBV_WC_REM_ACCESS_ERR);

	pair_reconnect(&pair, IBV_QPT_UD);
	exchange(&pair.a, &pair.b);
	endpoint_close(&pair.a);
	endpoint_close(&pair.b);
}

static struct rdma_cm_id *await_event(struct rdma_event_channel *channel,
				      enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	assert_ok(rdma_get_cm_event(channel, &event));
	assert_int_equal(event->event, type);
	id = event->id;
	assert_ok(rdma_ack_cm_event(event));
	return id;
}

static void give_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr init = {.cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};

	assert_ok(rdma_create_qp(id, NULL, &init));
}

void use_connection_manager(void)
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	struct rdma_event_channel *passive = rdma_create_event_channel();
	struct rdma_event_channel *active = rdma_create_event_channel();
	struct rdma_cm_id *listener, *client, *server;

	assert_ok(rdma_create_id(passive, &listener, NULL, RDMA_PS_TCP));
	assert_ok(rdma_bind_addr(listener, (struct sockaddr *)&address));
	assert_ok(rdma_listen(listener, 1));
	address.sin_port = rdma_get_src_port(listener);

	assert_ok(rdma_create_id(active, &client, NULL, RDMA_PS_TCP));
	assert_ok(rdma_resolve_addr(client, NULL, (struct sockaddr *)&address, TIMEOUT_MS));
	await_event(active, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_ok(rdma_resolve_route(client, TIMEOUT_MS));
	await_event(active, RDMA_CM_EVENT_ROUTE_RESOLVED);
	give_qp(client);
	assert_ok(rdma_connect(client, NULL));
	server = await_event(passive, RDMA_CM_EVENT_CONNECT_REQUEST);
	give_qp(server);
	assert_ok(rdma_accept(server, NULL));
	await_event(active, RDMA_CM_EVENT_ESTABLISHED);
	await_event(passive, RDMA_CM_EVENT_ESTABLISHED);
	assert_ok(rdma_disconnect(client));
	await_event(passive, RDMA_CM_EVENT_DISCONNECTED);

	rdma_destroy_qp(client);
	rdma_destroy_qp(server);
	assert_ok(rdma_destroy_id(client));
	assert_ok(rdma_destroy_id(server));
	assert_ok(rdma_destroy_id(listener));
	rdma_destroy_event_channel(active);
	rdma_destroy_event_channel(passive);
}

int count_entries(const char *path)
{
	DIR *directory = opendir(path);
	int count = 0;

	while (readdir(directory) != NULL)
		count++;
	closedir(directory);
	return count;
}

void await_thread_count(int count)
{
	for (uint64_t deadline = now() + TIMEOUT_NS; count_entries("/proc/self/task") != count;)
		assert_true(now() < deadline);
}
