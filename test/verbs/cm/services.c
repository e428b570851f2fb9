/* SPDX-License-Identifier: BSD-3-Clause */
/* Beyond RC on a channel: synchronous endpoints, UC, datagrams and groups. */
#include <pthread.h>

#include "ids.h"

#define SIDR_UNSUPPORTED 1
#define SIDR_REJECTED 2

static struct rdma_cm_id *new_endpoint(int flags, enum ibv_qp_type type, uint16_t port)
{
	struct ibv_qp_init_attr attr = {.cap = {4, 4, 1, 1, 0}, .sq_sig_all = 1};
	struct sockaddr *address = ADDRESS(LOOPBACK, port);
	struct rdma_addrinfo info = {
		.ai_flags = flags,
		.ai_qp_type = type,
		.ai_port_space = RDMA_PS_IB,
		.ai_src_addr = flags & RAI_PASSIVE ? address : NULL,
		.ai_dst_addr = address,
	};
	struct rdma_cm_id *id;

	assert_ok(rdma_create_ep(&id, &info, NULL, &attr));
	return id;
}

static void *accept_one(void *listener)
{
	struct rdma_cm_id *id;

	return rdma_get_request(listener, &id) == 0 && rdma_accept(id, NULL) == 0 ? id : NULL;
}

static void endpoints_connect_synchronously(void **state)
{
	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UC; type++) {
		struct rdma_cm_id *listener = new_endpoint(RAI_PASSIVE, type, 0), *server;
		struct rdma_cm_id *client = new_endpoint(0, type, port_of(listener));
		pthread_t thread;

		assert_fails(rdma_connect(client, NULL), ECONNREFUSED);
		rdma_destroy_ep(client);
		client = new_endpoint(0, type, port_of(listener));
		assert_ok(rdma_listen(listener, 0));
		assert_ok(pthread_create(&thread, NULL, accept_one, listener));
		assert_ok(rdma_connect(client, NULL));
		assert_ok(pthread_join(thread, (void **)&server));
		assert_non_null(server);
		rdma_destroy_ep(listener);
		assert_int_equal(server->qp->qp_type, type);
		assert_send_arrives(client, server);
		assert_ok(rdma_disconnect(client));
		assert_int_equal(client->event->event, RDMA_CM_EVENT_DISCONNECTED);
		assert_ok(rdma_disconnect(client));
		assert_ok(rdma_disconnect(server));
		rdma_destroy_ep(client);
		rdma_destroy_ep(server);
	}
}

static struct rdma_cm_id *new_xrc_id(int flags, enum ibv_qp_type type, uint16_t port)
{
	struct rdma_cm_id *id = new_endpoint(flags, type, port);

	assert_ok(rdma_migrate_id(id, rdma_create_event_channel()));
	return id;
}

static void xrc_initiator_connects_to_a_target(void **state)
{
	struct rdma_cm_id *listener = new_xrc_id(RAI_PASSIVE, IBV_QPT_XRC_RECV, 0), *server;
	struct rdma_cm_id *client = new_xrc_id(0, IBV_QPT_XRC_SEND, port_of(listener));
	struct rdma_cm_id *stray = new_endpoint(0, IBV_QPT_RC, port_of(listener));
	struct rdma_conn_param asked = {.initiator_depth = 3, .retry_count = 5};
	struct ibv_qp_attr attr;

	assert_ok(rdma_listen(listener, 0));
	assert_fails(rdma_connect(stray, NULL), ECONNREFUSED);
	assert_ok(rdma_connect(client, &asked));
	server = new_server(listener);
	assert_ok(rdma_create_qp(server, NULL,
				 &(struct ibv_qp_init_attr){.qp_type = IBV_QPT_XRC_RECV}));
	assert_ok(rdma_accept(server, NULL));
	expect_event(client, RDMA_CM_EVENT_ESTABLISHED);
	expect_event(server, RDMA_CM_EVENT_ESTABLISHED);
	attr = query_qp(client->qp);
	assert_int_equal(attr.dest_qp_num, server->qp->qp_num);
	assert_true(attr.max_rd_atomic == 3 && attr.retry_cnt == 5 && attr.rnr_retry == 7);
	attr = query_qp(server->qp);
	assert_int_equal(attr.dest_qp_num, client->qp->qp_num);
	assert_true(attr.max_dest_rd_atomic == 3 && attr.min_rnr_timer == RNR_TIMER_640_US);
	rdma_destroy_ep(stray);
	destroy_id(client);
	expect_event(server, RDMA_CM_EVENT_DISCONNECTED);
	destroy_id(server);
	destroy_id(listener);
}

static void refused_datagram_service_is_unreachable(void **state)
{
	struct rdma_cm_id *listener = new_listener(RDMA_PS_UDP, LOOPBACK, 0), *server;
	struct rdma_cm_id *client = new_client(RDMA_PS_UDP, LOOPBACK, port_of(listener));
	struct rdma_cm_id *stray = new_client(RDMA_PS_UDP, "127.0.0.2", port_of(listener));
	struct rdma_cm_event event;

	assert_ok(rdma_connect(stray, NULL));
	assert_int_equal(expect_event(stray, RDMA_CM_EVENT_UNREACHABLE).status, SIDR_UNSUPPORTED);
	assert_ok(rdma_connect(client, NULL));
	server = new_server(listener);
	assert_ok(rdma_reject(server, "no", 3));
	event = expect_event(client, RDMA_CM_EVENT_UNREACHABLE);
	assert_int_equal(event.status, SIDR_REJECTED);
	assert_string_equal(event.param.ud.private_data, "no");
	destroy_id(stray);
	destroy_id(server);
	destroy_id(client);
	destroy_id(listener);
}

static struct rdma_cm_id *new_member(const char *group, uint32_t flags, struct rdma_ud_param *param)
{
	struct rdma_cm_join_mc_attr_ex attr = {RDMA_CM_JOIN_MC_ATTR_ADDRESS |
						       RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS,
					       flags, ADDRESS(group, 0)};
	struct rdma_cm_id *id = new_id(RDMA_PS_UDP);

	assert_ok(rdma_resolve_addr(id, NULL, attr.addr, 1));
	expect_event(id, RDMA_CM_EVENT_ADDR_RESOLVED);
	add_qp(id);
	assert_ok(rdma_join_multicast_ex(id, &attr, id));
	*param = expect_event(id, RDMA_CM_EVENT_MULTICAST_JOIN).param.ud;
	assert_ptr_equal(param->private_data, id);
	return id;
}

static void send_only_member_receives_nothing(void **state)
{
	static const char *const groups[] = {"239.1.2.3", "ff0e::123"};

	FOR_EACH (group, groups) {
		static char room[64];
		struct rdma_ud_param ud_param;
		struct rdma_cm_id *receiver =
			new_member(*group, RDMA_MC_JOIN_FLAG_FULLMEMBER, &ud_param);
		struct rdma_cm_id *sender =
			new_member(*group, RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER, &ud_param);
		struct ibv_mr *mr = rdma_reg_msgs(sender, room, sizeof(room));
		struct ibv_ah *ah = ibv_create_ah(sender->pd, &ud_param.ah_attr);

		assert_ok(rdma_post_recv(receiver, NULL, room, sizeof(room), mr));
		assert_ok(rdma_post_recv(sender, NULL, room, sizeof(room), mr));
		assert_ok(rdma_post_ud_send(sender, NULL, room, 8, mr, 0, ah, ud_param.qp_num));
		assert_int_equal(next_completion(receiver->recv_cq).byte_len, 40 + 8);
		assert_int_equal(ibv_poll_cq(sender->recv_cq, 1, &(struct ibv_wc){0}), 0);
		assert_ok(rdma_leave_multicast(receiver, ADDRESS(*group, 0)));
		assert_fails(rdma_leave_multicast(receiver, ADDRESS(*group, 0)), EADDRNOTAVAIL);
		assert_fails(rdma_join_multicast(receiver, ADDRESS(LOOPBACK, 0), NULL), EINVAL);
		assert_ok(rdma_leave_multicast(sender, ADDRESS(*group, 0)));
		destroy_id(receiver);
		destroy_id(sender);
		assert_ok(ibv_destroy_ah(ah) || ibv_dereg_mr(mr));
	}
}

TOPIC("services", cmocka_unit_test(endpoints_connect_synchronously),
      cmocka_unit_test(xrc_initiator_connects_to_a_target),
      cmocka_unit_test(refused_datagram_service_is_unreachable),
      cmocka_unit_test(send_only_member_receives_nothing))
