/* SPDX-License-Identifier: BSD-3-Clause */
/* Datagrams between processes that are many, slow, short of descriptors or killed. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "fixture.h"

#define MULTICAST_QPN 0xffffff
#define MOST_PEERS 200
/* More datagrams than the link can buffer. */
#define FLOOD 1500

static const union ibv_gid group = {.raw = {[10] = 0xff, 0xff, 239, 129, 2, 3}};

struct plan {
	unsigned int count; /* of processes */
	bool is_multicast;
	/* In shared memory. */
	const uint32_t *all_qpns;
	uint32_t *own_qpn;
};

static void open_ud_endpoint(struct endpoint *ep, unsigned int receives)
{
	struct ibv_qp_init_attr_ex init;

	endpoint_open(ep, IBV_QPT_UD, 0);
	assert_ok(ibv_destroy_qp(ep->qp));
	assert_ok(ibv_destroy_cq(ep->recv_cq));
	assert_non_null(ep->recv_cq =
				ibv_create_cq(ep->context, (int)receives + 1, ep, ep->channel, 0));
	init = qp_init_for(ep, IBV_QPT_UD);
	init.cap.max_recv_wr = receives;
	assert_non_null(ep->qp = ibv_create_qp_ex(ep->context, &init));
	endpoint_connect(ep, (struct endpoint_info){0});
	for (unsigned int i = 0; i < receives; i++)
		post_recv(ep, PAGE, GRH + PAGE);
}

static void address_the_group(struct endpoint *ep)
{
	struct ibv_ah_attr path = local_path(ep->context);

	path.grh.dgid = group;
	assert_ok(ibv_destroy_ah(ep->ah));
	assert_non_null(ep->ah = ibv_create_ah(ep->pd, &path));
	ep->peer.qpn = MULTICAST_QPN;
}

static void send_one(struct endpoint *ep, uint32_t length)
{
	post(ep, IBV_WR_SEND, 0, length);
	assert_succeeds(ep->send_cq);
}

static void talk_to_all(struct process parent, void *argument)
{
	const struct plan *plan = argument;
	struct rlimit limit;
	struct endpoint ep;

	open_ud_endpoint(&ep, plan->count);
	if (plan->is_multicast) {
		assert_ok(ibv_attach_mcast(ep.qp, &group, 0));
		address_the_group(&ep);
	}
	*plan->own_qpn = ep.qp->qp_num;
	assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
	assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max}));
	notify(parent);
	await_notify(parent);
	if (plan->is_multicast)
		send_one(&ep, PAGE);
	for (unsigned int i = 0; i < plan->count && !plan->is_multicast; i++) {
		ep.peer.qpn = plan->all_qpns[i];
		send_one(&ep, PAGE);
	}
	for (unsigned int i = 0; i < plan->count; i++)
		assert_int_equal(assert_succeeds(ep.recv_cq).byte_len, GRH + PAGE);
	assert_ok(setrlimit(RLIMIT_NOFILE, &limit));
}

static void all_to_all_with_no_descriptor_left(void **state)
{
	uint32_t *qpns =
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct plan plan = {.count = short_or_full(20, MOST_PEERS), .all_qpns = qpns};
	struct process children[MOST_PEERS];

	for (unsigned int round = 0; round < 2; round++) {
		plan.is_multicast = round == 1;
		for (unsigned int i = 0; i < plan.count; i++) {
			plan.own_qpn = &qpns[i];
			children[i] = child_start(talk_to_all, &plan);
			await_notify(children[i]);
		}
		for (unsigned int i = 0; i < plan.count; i++)
			notify(children[i]);
		for (unsigned int i = 0; i < plan.count; i++)
			assert_ok(child_wait(children[i]));
	}
	munmap(qpns, PAGE);
}

static void receive_the_flood(struct process parent, void *unused)
{
	struct endpoint ep;

	open_ud_endpoint(&ep, FLOOD);
	assert_ok(ibv_attach_mcast(ep.qp, &group, 0));
	assert_int_equal(write(parent.socket, &ep.qp->qp_num, sizeof(uint32_t)), sizeof(uint32_t));
	await_notify(parent);
	for (unsigned int i = 0; i < FLOOD; i++)
		assert_succeeds(ep.recv_cq);
}

static void flood_and_exit(struct process parent, void *qpn)
{
	struct endpoint ep;

	open_ud_endpoint(&ep, 1);
	ep.peer.qpn = *(uint32_t *)qpn;
	if (ep.peer.qpn == MULTICAST_QPN)
		address_the_group(&ep);
	notify(parent);
	for (unsigned int i = 0; i < FLOOD; i++)
		send_one(&ep, PAGE);
	_exit(EXIT_SUCCESS);
}

/* A short stop stands for a wait for the CPU, which a test can't cause at will. */
static void receiver_that_is_behind_loses_nothing(void **state)
{
	for (unsigned int round = 0; round < 2; round++) {
		struct process receiver = child_start(receive_the_flood, NULL);
		struct process sender;
		uint32_t qpn;

		assert_int_equal(read(receiver.socket, &qpn, sizeof(qpn)), sizeof(qpn));
		if (round == 1)
			qpn = MULTICAST_QPN;
		sender = child_start(flood_and_exit, &qpn);
		child_stop(receiver);
		await_notify(sender);
		usleep(250000);
		kill(receiver.pid, SIGCONT);
		assert_ok(child_wait(sender));
		notify(receiver);
		assert_ok(child_wait(receiver));
	}
}

/* Floods the QP that the parent names, and the group, of which this process is a member. */
static void flood_for_ever(struct process parent, void *unused)
{
	struct endpoint unicast;
	struct endpoint multicast;

	open_ud_endpoint(&unicast, 1);
	open_ud_endpoint(&multicast, 1);
	assert_ok(ibv_attach_mcast(multicast.qp, &group, 0));
	address_the_group(&multicast);
	assert_int_equal(write(parent.socket, &unicast.qp->qp_num, sizeof(uint32_t)),
			 sizeof(uint32_t));
	assert_int_equal(read(parent.socket, &unicast.peer.qpn, sizeof(uint32_t)),
			 sizeof(uint32_t));
	notify(parent);
	for (;;) {
		for (unsigned int i = 0; i < DEPTH; i++)
			post(i % 8 != 0 ? &unicast : &multicast, IBV_WR_SEND, 0, 8);
		for (unsigned int i = 0; i < DEPTH; i++)
			assert_succeeds(i % 8 != 0 ? unicast.send_cq : multicast.send_cq);
	}
}

/* test_delivery.py then adds the counters up. */
static void both_ends_are_killed_in_mid_traffic(void **state)
{
	uint64_t seed = 1;

	for (unsigned int round = 0; round < short_or_full(12, 500); round++) {
		struct process endpoints[2];
		uint32_t qpns[2];

		for (unsigned int i = 0; i < 2; i++) {
			endpoints[i] = child_start(flood_for_ever, NULL);
			assert_int_equal(read(endpoints[i].socket, &qpns[i], sizeof(*qpns)),
					 sizeof(*qpns));
		}
		for (unsigned int i = 0; i < 2; i++)
			assert_int_equal(write(endpoints[i].socket, &qpns[!i], sizeof(*qpns)),
					 sizeof(*qpns));
		FOR_EACH (ep, endpoints)
			await_notify(*ep);
		usleep(random_below(&seed, 3000));
		/*
		 * Either the stream to the first process fills up, or the second sees the first one
		 * die.
		 */
		if (round % 3 == 1)
			child_stop(endpoints[0]);
		if (round % 3 == 2)
			kill(endpoints[0].pid, SIGKILL);
		usleep(random_below(&seed, 3000));
		kill(endpoints[1].pid, SIGKILL);
		FOR_EACH (ep, endpoints)
			child_kill(*ep);
	}
}

TOPIC("delivery", cmocka_unit_test(all_to_all_with_no_descriptor_left),
      cmocka_unit_test(receiver_that_is_behind_loses_nothing),
      cmocka_unit_test(both_ends_are_killed_in_mid_traffic))
