/* SPDX-License-Identifier: BSD-3-Clause */
/* Datagrams between processes that are many, slow, short of descriptors or killed. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "fixture.h"

#define MULTICAST_QPN 0xffffff
#define MOST_PEERS 200
/* More than the link holds. */
#define FLOOD 1500

static const union ibv_gid group = {.raw = {[10] = 0xff, 0xff, 239, 129, 2, 3}};

struct plan {
	unsigned int count; /* of processes */
	bool is_multicast;
	/* In shared memory. */
	const uint32_t *all_qpns;
	uint32_t *own_qpn;
};

static void open_datagram_end(struct end *end, unsigned int receives)
{
	struct ibv_qp_init_attr_ex init;

	end_open(end, IBV_QPT_UD, 0);
	assert_ok(ibv_destroy_qp(end->qp));
	assert_ok(ibv_destroy_cq(end->recv_cq));
	assert_non_null(end->recv_cq = ibv_create_cq(end->context, (int)receives + 1, end,
						     end->channel, 0));
	init = qp_init_for(end, IBV_QPT_UD);
	init.cap.max_recv_wr = receives;
	assert_non_null(end->qp = ibv_create_qp_ex(end->context, &init));
	end_connect(end, (struct card){0});
	for (unsigned int i = 0; i < receives; i++)
		post_recv(end, PAGE, GRH + PAGE);
}

static void aim_at_the_group(struct end *end)
{
	struct ibv_ah_attr path = path_here(end->context);

	path.grh.dgid = group;
	assert_ok(ibv_destroy_ah(end->ah));
	assert_non_null(end->ah = ibv_create_ah(end->pd, &path));
	end->peer.qpn = MULTICAST_QPN;
}

static void send_one(struct end *end, uint32_t length)
{
	post(end, IBV_WR_SEND, 0, length);
	assert_succeeds(end->send_cq);
}

static void talk_to_all(struct other parent, void *argument)
{
	const struct plan *plan = argument;
	struct rlimit limit;
	struct end end;

	open_datagram_end(&end, plan->count);
	if (plan->is_multicast) {
		assert_ok(ibv_attach_mcast(end.qp, &group, 0));
		aim_at_the_group(&end);
	}
	*plan->own_qpn = end.qp->qp_num;
	assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
	assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max}));
	tell(parent);
	hear(parent);
	if (plan->is_multicast)
		send_one(&end, PAGE);
	for (unsigned int i = 0; i < plan->count && !plan->is_multicast; i++) {
		end.peer.qpn = plan->all_qpns[i];
		send_one(&end, PAGE);
	}
	for (unsigned int i = 0; i < plan->count; i++)
		assert_int_equal(assert_succeeds(end.recv_cq).byte_len, GRH + PAGE);
	assert_ok(setrlimit(RLIMIT_NOFILE, &limit));
}

static void all_to_all_with_no_descriptor_left(void **state)
{
	uint32_t *qpns =
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct plan plan = {.count = scaled(20, MOST_PEERS), .all_qpns = qpns};
	struct other children[MOST_PEERS];

	for (unsigned int round = 0; round < 2; round++) {
		plan.is_multicast = round == 1;
		for (unsigned int i = 0; i < plan.count; i++) {
			plan.own_qpn = &qpns[i];
			children[i] = child_start(talk_to_all, &plan);
			hear(children[i]);
		}
		for (unsigned int i = 0; i < plan.count; i++)
			tell(children[i]);
		for (unsigned int i = 0; i < plan.count; i++)
			assert_ok(child_wait(children[i]));
	}
	munmap(qpns, PAGE);
}

static void receive_the_flood(struct other parent, void *unused)
{
	struct end end;

	open_datagram_end(&end, FLOOD);
	assert_ok(ibv_attach_mcast(end.qp, &group, 0));
	assert_int_equal(write(parent.socket, &end.qp->qp_num, sizeof(uint32_t)), sizeof(uint32_t));
	hear(parent);
	for (unsigned int i = 0; i < FLOOD; i++)
		assert_succeeds(end.recv_cq);
}

static void flood_and_leave(struct other parent, void *qpn)
{
	struct end end;

	open_datagram_end(&end, 1);
	end.peer.qpn = *(uint32_t *)qpn;
	if (end.peer.qpn == MULTICAST_QPN)
		aim_at_the_group(&end);
	tell(parent);
	for (unsigned int i = 0; i < FLOOD; i++)
		send_one(&end, PAGE);
	_exit(EXIT_SUCCESS);
}

/* A short stop stands for a wait for the CPU, which a test can't cause at will. */
static void receiver_that_is_behind_loses_nothing(void **state)
{
	for (unsigned int round = 0; round < 2; round++) {
		struct other receiver = child_start(receive_the_flood, NULL);
		struct other sender;
		uint32_t qpn;

		assert_int_equal(read(receiver.socket, &qpn, sizeof(qpn)), sizeof(qpn));
		if (round == 1)
			qpn = MULTICAST_QPN;
		sender = child_start(flood_and_leave, &qpn);
		child_stop(receiver);
		hear(sender);
		usleep(250000);
		kill(receiver.pid, SIGCONT);
		assert_ok(child_wait(sender));
		tell(receiver);
		assert_ok(child_wait(receiver));
	}
}

/* To the QP that it is told of, and to the group, of which it is a member. */
static void flood_for_ever(struct other parent, void *unused)
{
	struct end unicast;
	struct end multicast;

	open_datagram_end(&unicast, 1);
	open_datagram_end(&multicast, 1);
	assert_ok(ibv_attach_mcast(multicast.qp, &group, 0));
	aim_at_the_group(&multicast);
	assert_int_equal(write(parent.socket, &unicast.qp->qp_num, sizeof(uint32_t)),
			 sizeof(uint32_t));
	assert_int_equal(read(parent.socket, &unicast.peer.qpn, sizeof(uint32_t)),
			 sizeof(uint32_t));
	tell(parent);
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

	for (unsigned int round = 0; round < scaled(12, 500); round++) {
		struct other ends[2];
		uint32_t qpns[2];

		for (unsigned int i = 0; i < 2; i++) {
			ends[i] = child_start(flood_for_ever, NULL);
			assert_int_equal(read(ends[i].socket, &qpns[i], sizeof(*qpns)),
					 sizeof(*qpns));
		}
		for (unsigned int i = 0; i < 2; i++)
			assert_int_equal(write(ends[i].socket, &qpns[!i], sizeof(*qpns)),
					 sizeof(*qpns));
		FOR_EACH (end, ends)
			hear(*end);
		usleep(random_below(&seed, 3000));
		/* One end's stream fills up, or it is left to notice the other's death. */
		if (round % 3 == 1)
			child_stop(ends[0]);
		if (round % 3 == 2)
			kill(ends[0].pid, SIGKILL);
		usleep(random_below(&seed, 3000));
		kill(ends[1].pid, SIGKILL);
		FOR_EACH (end, ends)
			child_kill(*end);
	}
}

TOPIC("delivery", cmocka_unit_test(all_to_all_with_no_descriptor_left),
      cmocka_unit_test(receiver_that_is_behind_loses_nothing),
      cmocka_unit_test(both_ends_are_killed_in_mid_traffic))
