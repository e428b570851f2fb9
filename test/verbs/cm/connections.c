/* SPDX-License-Identifier: BSD-3-Clause */
/* What a client and a server tell each other, and how their connection ends. */
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "ids.h"

#define REJECT_CONSUMER 28

static struct rdma_cm_id *listener, *client, *server;
/* Keeps a leak checker quiet. */
static struct rdma_cm_id *volatile without_channel;

static int setup(void **state)
{
	listener = new_listener(RDMA_PS_TCP, LOOPBACK, 0);
	client = new_client(RDMA_PS_TCP, LOOPBACK, port_of(listener));
	server = NULL;
	return 0;
}

static void destroy_if_set(struct rdma_cm_id **id)
{
	if (*id != NULL)
		destroy_id(*id);
	*id = NULL;
}

static int teardown(void **state)
{
	destroy_if_set(&server);
	destroy_if_set(&client);
	destroy_if_set(&listener);
	return 0;
}

static void connect_without_qp(struct rdma_cm_id *id, uint32_t qpn)
{
	assert_ok(rdma_connect(id, &(struct rdma_conn_param){.qp_num = qpn}));
}

static void parameters_reach_the_peer_and_its_qp(void **state)
{
	struct rdma_conn_param asked = {"ask", 4, 2, 3, 1, 10, 4, .srq = 0};
	struct rdma_conn_param granted = {"grant", 6, 3, 1, 0, 0, 5, .srq = 0};
	struct rdma_cm_event event;
	struct ibv_qp_attr attr;

	add_qp(client);
	assert_ok(rdma_connect(client, &asked));
	event = expect_event(listener, RDMA_CM_EVENT_CONNECT_REQUEST);
	server = event.id;
	assert_ok(rdma_migrate_id(server, rdma_create_event_channel()));
	assert_string_equal(event.param.conn.private_data, "ask");
	/* From private_data_len to srq. */
	assert_memory_equal(&event.param.conn.private_data_len, ((uint8_t[]){56, 3, 2, 1, 7, 4, 0}),
			    7);
	assert_int_equal(event.param.conn.qp_num, client->qp->qp_num);
	add_qp(server);
	assert_ok(rdma_accept(server, &granted));
	event = expect_event(client, RDMA_CM_EVENT_ESTABLISHED);
	assert_string_equal(event.param.conn.private_data, "grant");
	assert_memory_equal(&event.param.conn.private_data_len,
			    ((uint8_t[]){196, 1, 3, 0, 0, 5, 0}), 7);
	attr = query_qp(client->qp);
	assert_true(attr.max_rd_atomic == 3 && attr.max_dest_rd_atomic == 1);
	assert_true(attr.timeout == 17 && attr.retry_cnt == 7 && attr.rnr_retry == 5);
	attr = query_qp(server->qp);
	assert_true(attr.max_rd_atomic == 1 && attr.max_dest_rd_atomic == 3);
	assert_true(attr.timeout == 17 && attr.retry_cnt == 7 && attr.rnr_retry == 4);
	assert_int_equal(attr.min_rnr_timer, 0);
	/* Remote writes, reads and atomics, and both types of flush. */
	assert_int_equal(attr.qp_access_flags, 0x30e);
}

static void rnr_timers_are_short_for_peers_that_retry_for_ever(void **state)
{
	server = establish(client, listener);
	assert_int_equal(query_qp(client->qp).min_rnr_timer, RNR_TIMER_640_US);
	assert_int_equal(query_qp(server->qp).min_rnr_timer, RNR_TIMER_640_US);
}

static void options_reach_both_qps(void **state)
{
	destroy_id(client);
	client = new_id(RDMA_PS_TCP);
	assert_ok(rdma_set_option(client, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &(uint8_t){0x68}, 1));
	assert_ok(rdma_set_option(client, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT,
				  &(uint8_t){19}, 1));
	resolve(client, NULL, rdma_get_local_addr(listener));
	server = establish(client, listener);
	assert_true(query_qp(client->qp).timeout == 19 && query_qp(server->qp).timeout == 19);
	assert_int_equal(query_qp(client->qp).ah_attr.grh.traffic_class, 0x68);
	assert_int_equal(query_qp(server->qp).ah_attr.grh.traffic_class, 0x68);
}

static void rejection_brings_data_and_fails_the_qp(void **state)
{
	static const char plenty[UINT8_MAX];
	struct rdma_cm_event event;

	add_qp(client);
	assert_fails(
		rdma_connect(client, &(struct rdma_conn_param){plenty, .private_data_len = 57}),
		EINVAL);
	assert_ok(rdma_connect(client, NULL));
	server = new_server(listener);
	assert_fails(rdma_reject(server, plenty, 149), EINVAL);
	assert_ok(rdma_reject(server, "no", 3));
	event = expect_event(client, RDMA_CM_EVENT_REJECTED);
	assert_int_equal(event.status, REJECT_CONSUMER);
	assert_int_equal(event.param.conn.private_data_len, 148);
	assert_string_equal(event.param.conn.private_data, "no");
	assert_int_equal(query_qp(client->qp).qp_state, IBV_QPS_ERR);
}

static void move_own_qp(struct rdma_cm_id *id, struct ibv_qp *qp)
{
	for (enum ibv_qp_state to = IBV_QPS_INIT; to <= IBV_QPS_RTS; to++) {
		struct ibv_qp_attr attr = {.qp_state = to};
		int mask;

		assert_ok(rdma_init_qp_attr(id, &attr, &mask));
		assert_ok(ibv_modify_qp(qp, &attr, mask));
	}
}

static void program_may_move_its_own_qp(void **state)
{
	struct ibv_qp *qp;

	add_qp(client);
	qp = client->qp;
	client->qp = NULL;
	assert_fails(rdma_init_qp_attr(client, &(struct ibv_qp_attr){.qp_state = IBV_QPS_RTR},
				       &(int){0}),
		     EINVAL);
	connect_without_qp(client, qp->qp_num);
	server = new_server(listener);
	add_qp(server);
	assert_ok(rdma_accept(server, NULL));
	assert_int_equal(expect_event(client, RDMA_CM_EVENT_CONNECT_RESPONSE).param.conn.qp_num,
			 server->qp->qp_num);
	move_own_qp(client, qp);
	assert_false(has_event(server, 0));
	assert_ok(rdma_notify(server, IBV_EVENT_COMM_EST));
	expect_event(server, RDMA_CM_EVENT_ESTABLISHED);
	assert_fails(rdma_notify(server, IBV_EVENT_COMM_EST), EISCONN);
	assert_ok(rdma_establish(client));
	client->qp = qp;
	assert_send_arrives(client, server);
	assert_false(has_event(server, 0) || has_event(client, 0));
}

static void time_wait_ends_after_a_side_has_disconnected(void **state)
{
	server = establish(client, listener);
	assert_ok(rdma_disconnect(client));
	assert_int_equal(query_qp(client->qp).qp_state, IBV_QPS_ERR);
	expect_event(client, RDMA_CM_EVENT_DISCONNECTED);
	expect_event(server, RDMA_CM_EVENT_DISCONNECTED);
	expect_event(client, RDMA_CM_EVENT_TIMEWAIT_EXIT);
	assert_false(has_event(server, 0));
	assert_ok(rdma_disconnect(server));
	expect_event(server, RDMA_CM_EVENT_TIMEWAIT_EXIT);
}

static void destroying_an_id_with_a_stale_qp_disconnects(void **state)
{
	struct rdma_event_channel *channel = client->channel;

	server = establish(client, listener);
	assert_ok(ibv_destroy_qp(client->qp));
	assert_ok(rdma_destroy_id(client));
	client = NULL;
	expect_event(server, RDMA_CM_EVENT_DISCONNECTED);
	rdma_destroy_event_channel(channel);
}

static void destroying_a_channel_disconnects_its_ids(void **state)
{
	struct rdma_event_channel closed = *client->channel;

	server = establish(client, listener);
	rdma_destroy_event_channel(client->channel);
	expect_event(server, RDMA_CM_EVENT_DISCONNECTED);
	rdma_destroy_qp(client);
	/* The id has gone with the channel, so librdmacm can't free its own part. */
	client->channel = &closed;
	assert_fails(rdma_destroy_id(client), EBADF);
	without_channel = client;
	client = NULL;
}

static void destroying_a_listener_rejects_unseen_requests(void **state)
{
	int descriptor = listener->channel->fd;
	struct rdma_event_channel *channel = listener->channel;
	struct rdma_cm_event *event;

	connect_without_qp(client, 9);
	assert_true(has_event(listener, TIMEOUT_MS));
	assert_ok(rdma_destroy_id(listener));
	listener = NULL;
	assert_int_equal(expect_event(client, RDMA_CM_EVENT_REJECTED).status, REJECT_CONSUMER);
	assert_ok(fcntl(descriptor, F_SETFL, O_NONBLOCK));
	assert_fails(rdma_get_cm_event(channel, &event), EAGAIN);
	rdma_destroy_event_channel(channel);
}

static void listener_may_start_just_after_the_request(void **state)
{
	uint16_t port = port_of(listener);

	destroy_id(listener);
	connect_without_qp(client, 9);
	listener = new_listener(RDMA_PS_TCP, LOOPBACK, port);
	server = new_server(listener);
}

static void migration_takes_waiting_requests_along(void **state)
{
	struct rdma_cm_id old = {.channel = listener->channel};

	connect_without_qp(client, 9);
	assert_true(has_event(listener, TIMEOUT_MS));
	assert_ok(rdma_migrate_id(listener, rdma_create_event_channel()));
	assert_false(has_event(&old, 0));
	rdma_destroy_event_channel(old.channel);
	server = new_server(listener);
}

static void copy_of_the_descriptor_shows_events(void **state)
{
	struct rdma_cm_id copy = {.channel =
					  &(struct rdma_event_channel){dup(listener->channel->fd)}};

	assert_false(has_event(&copy, 0));
	connect_without_qp(client, 9);
	assert_true(has_event(&copy, TIMEOUT_MS));
	server = new_server(listener);
	assert_false(has_event(&copy, 0));
	assert_ok(close(copy.channel->fd));
}

static void request_that_is_withdrawn_fails_its_accept(void **state)
{
	struct rdma_cm_id *later = new_client(RDMA_PS_TCP, LOOPBACK, port_of(listener));

	connect_without_qp(client, 9);
	server = new_server(listener);
	destroy_if_set(&client);
	/* Messages arrive in order, so the REJ has come before this request. */
	destroy_id(establish(later, listener));
	assert_fails(rdma_accept(server, &(struct rdma_conn_param){.qp_num = 10}), EINVAL);
	assert_false(has_event(server, 0));
	destroy_id(later);
}

static _Atomic bool is_acknowledged;

static void *acknowledge_late(void *event)
{
	usleep(50000);
	is_acknowledged = true;
	rdma_ack_cm_event(event);
	return NULL;
}

static void destroying_waits_for_acknowledgements(void **state)
{
	struct rdma_cm_event *event;
	pthread_t thread;

	connect_without_qp(client, 9);
	assert_ok(rdma_get_cm_event(listener->channel, &event));
	/* A request counts against the listener. */
	assert_ok(rdma_destroy_id(event->id));
	assert_ok(pthread_create(&thread, NULL, acknowledge_late, event));
	destroy_if_set(&listener);
	assert_true(is_acknowledged);
	assert_ok(pthread_join(thread, NULL));
}

static void qp_receives_from_the_ids_srq(void **state)
{
	assert_ok(rdma_create_srq(client, NULL, &(struct ibv_srq_init_attr){.attr = {4, 1, 0}}));
	server = establish(client, listener);
	assert_ptr_equal(client->qp->srq, client->srq);
	assert_send_arrives(server, client);
}

TOPIC("connections", fixture_test(parameters_reach_the_peer_and_its_qp),
      fixture_test(rnr_timers_are_short_for_peers_that_retry_for_ever),
      fixture_test(options_reach_both_qps), fixture_test(rejection_brings_data_and_fails_the_qp),
      fixture_test(program_may_move_its_own_qp),
      fixture_test(time_wait_ends_after_a_side_has_disconnected),
      fixture_test(destroying_an_id_with_a_stale_qp_disconnects),
      fixture_test(destroying_a_channel_disconnects_its_ids),
      fixture_test(destroying_a_listener_rejects_unseen_requests),
      fixture_test(listener_may_start_just_after_the_request),
      fixture_test(migration_takes_waiting_requests_along),
      fixture_test(copy_of_the_descriptor_shows_events),
      fixture_test(request_that_is_withdrawn_fails_its_accept),
      fixture_test(destroying_waits_for_acknowledgements),
      fixture_test(qp_receives_from_the_ids_srq))
