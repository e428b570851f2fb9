/* SPDX-License-Identifier: BSD-3-Clause */
/* No QP fails for waiting, however short its timeout. test_direct.py checks that none retransmits.
 */
#include <signal.h>

#include "fixture.h"

/* Longer than all the tries of the shortest timeout. */
#define STOP_US 400000
#define MANY_QPS 16000
#define CLIENTS 500

static void receive_slowly(struct process parent, void *unused)
{
	struct endpoint ep;

	open_and_connect(parent, &ep, IBV_QPT_RC, 0);
	for (unsigned int i = 0; i < DEPTH / 2; i++)
		post_recv(&ep, 0, BUFFER / 2);
	raise(SIGSTOP);
	for (unsigned int i = 0; i < DEPTH / 2; i++)
		assert_int_equal(assert_succeeds(ep.recv_cq).byte_len, BUFFER / 2 - i);
	await_notify(parent);
}

/* The sends are more than the link holds. */
static void what_a_stopped_peer_can_not_take_waits(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct process child = child_start(receive_slowly, NULL);

	ep->timeout = 1;
	endpoint_renew(ep, IBV_QPT_RC);
	connect_to_process(child, ep);
	child_await_stop(child);
	for (unsigned int i = 0; i < DEPTH / 2; i++) {
		post(ep, IBV_WR_SEND, 0, BUFFER / 2 - i);
		post(ep, IBV_WR_ATOMIC_FETCH_AND_ADD, BUFFER - 8, 8);
	}
	usleep(STOP_US);
	assert_empty(ep->send_cq);
	child_continue(child);
	for (unsigned int i = 0; i < DEPTH; i++)
		assert_succeeds(ep->send_cq);
	child_end(child);
}

static void send_and_stop(struct process parent, void *unused)
{
	struct endpoint ep;

	endpoint_open(&ep, IBV_QPT_RC, 0);
	ep.timeout = 1;
	connect_to_process(parent, &ep);
	await_notify(parent);
	post(&ep, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8);
	raise(SIGSTOP);
	assert_succeeds(ep.send_cq);
}

static void response_that_came_during_a_stop_is_in_time(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct process child = child_start(send_and_stop, NULL);

	endpoint_renew(ep, IBV_QPT_RC);
	connect_to_process(child, ep);
	notify(child);
	child_await_stop(child);
	usleep(STOP_US);
	child_continue(child);
	assert_ok(child_wait(child));
}

static struct ibv_qp **create_and_connect(struct process other, struct endpoint *ep)
{
	static struct ibv_qp *qps[MANY_QPS];
	struct ibv_qp_init_attr_ex init;

	endpoint_open(ep, IBV_QPT_RC, 0);
	assert_ok(ibv_resize_cq(ep->send_cq, 2 * MANY_QPS));
	assert_ok(ibv_destroy_qp(ep->qp));
	init = qp_init_for(ep, IBV_QPT_RC);
	init.cap = (struct ibv_qp_cap){2, 1, 1, 1, 0};
	ep->timeout = 1;
	FOR_EACH (qp, qps) {
		assert_non_null(ep->qp = *qp = ibv_create_qp_ex(ep->context, &init));
		connect_to_process(other, ep);
	}
	return qps;
}

static void serve_many_qps(struct process parent, void *unused)
{
	struct endpoint ep;

	create_and_connect(parent, &ep);
	await_notify(parent);
	_exit(EXIT_SUCCESS);
}

static void many_qps_wait_for_their_turn(void **state)
{
	struct process child = child_start(serve_many_qps, NULL);
	struct endpoint ep;
	struct ibv_qp **qps = create_and_connect(child, &ep);

	child_stop(child);
	for (unsigned int i = 0; i < MANY_QPS; i++) {
		ep.qp = qps[i];
		post(&ep, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8);
		post(&ep, i % 2 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, 4096, 16 << 10);
	}
	usleep(STOP_US);
	child_continue(child);
	for (unsigned int i = 0; i < 2 * MANY_QPS; i++)
		assert_succeeds(ep.send_cq);
	child_end(child);
	for (unsigned int i = 0; i + 1 < MANY_QPS; i++)
		assert_ok(ibv_destroy_qp(qps[i]));
	endpoint_close(&ep);
}

static void be_client(struct process server, void *unused)
{
	struct endpoint ep;

	endpoint_open(&ep, IBV_QPT_RC, 0);
	ep.timeout = 1;
	connect_to_process(server, &ep);
	await_notify(server);
	for (unsigned int i = 0; i < 4; i++) {
		assert_ok(ibv_req_notify_cq(ep.send_cq, false));
		post(&ep, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8);
		await_cq_event(&ep, ep.send_cq);
		assert_succeeds(ep.send_cq);
		post(&ep, IBV_WR_RDMA_READ, 4096, 64 << 10);
		assert_succeeds(ep.send_cq);
	}
	_exit(EXIT_SUCCESS);
}

static void hundreds_of_clients_wait_for_one_server(void **state)
{
	static struct process clients[CLIENTS];
	static struct ibv_qp *qps[CLIENTS];
	unsigned int count = short_or_full(CLIENTS / 5, CLIENTS);
	struct endpoint ep;

	endpoint_open(&ep, IBV_QPT_RC, 0);
	for (unsigned int i = 0; i < count; i++) {
		clients[i] = child_start(be_client, NULL);
		qps[i] = ep.qp;
		ep.qp = NULL;
		endpoint_renew(&ep, IBV_QPT_RC);
		connect_to_process(clients[i], &ep);
	}
	for (unsigned int i = 0; i < count; i++)
		notify(clients[i]);
	for (unsigned int i = 0; i < count; i++)
		assert_ok(child_wait(clients[i]));
	assert_int_equal(*(uint64_t *)ep.buffer, 4 * count);
	for (unsigned int i = 0; i < count; i++)
		assert_ok(ibv_destroy_qp(qps[i]));
	endpoint_close(&ep);
}

TOPIC("slow_peers", pair_test(what_a_stopped_peer_can_not_take_waits),
      pair_test(response_that_came_during_a_stop_is_in_time),
      cmocka_unit_test(many_qps_wait_for_their_turn),
      cmocka_unit_test(hundreds_of_clients_wait_for_one_server))
