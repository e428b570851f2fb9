/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates, connects and serves rdma_cm ids for the tests. */
#include "ids.h"

#include <arpa/inet.h>
#include <poll.h>
#include <string.h>
#include <time.h>

struct sockaddr *parse_address(struct sockaddr_storage *storage, const char *text, uint16_t port)
{
	struct sockaddr_in *ipv4 = (struct sockaddr_in *)storage;
	struct sockaddr_in6 *ipv6 = (struct sockaddr_in6 *)storage;

	storage->ss_family = strchr(text, ':') != NULL ? AF_INET6 : AF_INET;
	ipv4->sin_port = htons(port);
	assert_true(inet_pton(storage->ss_family, text,
			      storage->ss_family == AF_INET ? (void *)&ipv4->sin_addr
							    : (void *)&ipv6->sin6_addr));
	return (struct sockaddr *)storage;
}

uint16_t port_of(struct rdma_cm_id *id)
{
	return ntohs(rdma_get_src_port(id));
}

struct rdma_cm_id *new_id(enum rdma_port_space space)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_id *id;

	assert_non_null(channel);
	assert_ok(rdma_create_id(channel, &id, NULL, space));
	return id;
}

struct rdma_cm_id *new_listener(enum rdma_port_space space, const char *address, uint16_t port)
{
	struct rdma_cm_id *id = new_id(space);

	assert_ok(rdma_bind_addr(id, ADDRESS(address, port)));
	assert_ok(rdma_listen(id, 1));
	return id;
}

void resolve(struct rdma_cm_id *id, struct sockaddr *source, struct sockaddr *peer)
{
	assert_ok(rdma_resolve_addr(id, source, peer, TIMEOUT_MS));
	expect_event(id, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_ok(rdma_resolve_route(id, TIMEOUT_MS));
	expect_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

struct rdma_cm_id *new_client(enum rdma_port_space space, const char *address, uint16_t port)
{
	struct rdma_cm_id *id = new_id(space);

	resolve(id, NULL, ADDRESS(address, port));
	return id;
}

struct rdma_cm_id *new_server(struct rdma_cm_id *listener)
{
	struct rdma_cm_event request = expect_event(listener, RDMA_CM_EVENT_CONNECT_REQUEST);

	assert_ptr_equal(request.listen_id, listener);
	assert_ok(rdma_migrate_id(request.id, rdma_create_event_channel()));
	return request.id;
}

void destroy_id(struct rdma_cm_id *id)
{
	struct rdma_event_channel *channel = id->channel;

	rdma_destroy_ep(id);
	rdma_destroy_event_channel(channel);
}

void set_flag(struct rdma_cm_id *id, int option)
{
	assert_ok(rdma_set_option(id, RDMA_OPTION_ID, option, &(int){1}, sizeof(int)));
}

void add_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = {
		.cap = {4, 4, 1, 1, 0}, .qp_type = id->qp_type, .sq_sig_all = 1};

	assert_ok(rdma_create_qp(id, NULL, &attr));
}

struct ibv_qp_attr query_qp(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr;

	assert_ok(ibv_query_qp(qp, &attr, ~0, &(struct ibv_qp_init_attr){0}));
	return attr;
}

bool has_event(struct rdma_cm_id *id, int timeout_ms)
{
	return poll(&(struct pollfd){.fd = id->channel->fd, .events = POLLIN}, 1, timeout_ms) == 1;
}

struct rdma_cm_event next_event(struct rdma_cm_id *id)
{
	static _Thread_local _Alignas(uint64_t) uint8_t data[UINT8_MAX];
	struct rdma_cm_event *event, copy;

	assert_true(has_event(id, TIMEOUT_MS));
	assert_ok(rdma_get_cm_event(id->channel, &event));
	copy = *event;
	if (copy.param.conn.private_data_len != 0) {
		assert_int_equal((uintptr_t)copy.param.conn.private_data % sizeof(uint64_t), 0);
		copy.param.conn.private_data = memcpy(data, copy.param.conn.private_data,
						      copy.param.conn.private_data_len);
	}
	assert_ok(rdma_ack_cm_event(event));
	return copy;
}

struct rdma_cm_event expect_event(struct rdma_cm_id *id, enum rdma_cm_event_type type)
{
	struct rdma_cm_event event = next_event(id);

	assert_string_equal(rdma_event_str(event.event), rdma_event_str(type));
	return event;
}

struct rdma_cm_id *establish(struct rdma_cm_id *client, struct rdma_cm_id *listener)
{
	struct rdma_cm_id *server;

	add_qp(client);
	assert_ok(rdma_connect(client, NULL));
	server = new_server(listener);
	add_qp(server);
	assert_ok(rdma_accept(server, NULL));
	expect_event(client, RDMA_CM_EVENT_ESTABLISHED);
	expect_event(server, RDMA_CM_EVENT_ESTABLISHED);
	return server;
}

struct ibv_wc next_completion(struct ibv_cq *cq)
{
	time_t deadline = time(NULL) + TIMEOUT_MS / 1000;
	struct ibv_wc wc;

	while (ibv_poll_cq(cq, 1, &wc) != 1)
		assert_true(time(NULL) < deadline);
	return wc;
}

void assert_send_arrives(struct rdma_cm_id *from, struct rdma_cm_id *to)
{
	char text[2][8] = {"message"};
	struct ibv_mr *sent = rdma_reg_msgs(from, text[0], sizeof(text[0]));
	struct ibv_mr *received = rdma_reg_msgs(to, text[1], sizeof(text[1]));

	assert_ok(rdma_post_recv(to, NULL, text[1], sizeof(text[1]), received));
	assert_ok(rdma_post_send(from, NULL, text[0], sizeof(text[0]), sent, 0));
	assert_int_equal(next_completion(to->recv_cq).status, IBV_WC_SUCCESS);
	assert_int_equal(next_completion(from->send_cq).status, IBV_WC_SUCCESS);
	assert_string_equal(text[1], "message");
	assert_ok(rdma_dereg_mr(sent));
	assert_ok(rdma_dereg_mr(received));
}

void serve(struct rdma_cm_id *listener, unsigned long count)
{
	while (count != 0) {
		struct rdma_cm_event event = next_event(listener);

		if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
			add_qp(event.id);
			assert_ok(rdma_accept(event.id, NULL));
		} else if (event.event != RDMA_CM_EVENT_ESTABLISHED) {
			assert_int_equal(event.event, RDMA_CM_EVENT_DISCONNECTED);
			rdma_destroy_ep(event.id);
			count--;
		}
	}
}
