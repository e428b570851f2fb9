/* SPDX-License-Identifier: BSD-3-Clause */
/* Hundreds of processes that come and go, each of which talks to this one alone. */
#include <dirent.h>

#include "fixture.h"

#define CROWD 256
/* The link keeps so many to hear of its peers' ends. */
#define WATCHES 8
#define FRAMES "uroce0/frames"

struct member {
	struct other child;
	struct ibv_qp *qp;
	struct card card;
};

static void be_a_member(struct other parent, void *unused)
{
	unsigned int mappings;
	struct end end;

	meet(parent, &end, IBV_QPT_RC, 0);
	mappings = count_mappings(FRAMES);
	assert_true(mappings > 0);
	*(pid_t *)end.buffer = getpid();
	tell(parent);
	hear(parent);
	assert_int_equal(count_mappings(FRAMES), mappings);
}

static void visit(struct end *end, const struct member *member)
{
	end->qp = member->qp;
	end->peer = member->card;
	assert_ok(ibv_req_notify_cq(end->send_cq, false));
	post(end, IBV_WR_RDMA_READ, 0, sizeof(pid_t));
	take_event(end, end->send_cq);
	assert_succeeds(end->send_cq);
	assert_int_equal(*(pid_t *)end->buffer, member->child.pid);
}

static void admit(struct end *end, struct member *member)
{
	member->child = child_start(be_a_member, NULL);
	end->qp = NULL;
	end_renew(end, IBV_QPT_RC);
	join(member->child, end);
	hear(member->child);
	member->qp = end->qp;
	member->card = end->peer;
	visit(end, member);
}

static void dismiss(struct member *member, bool kills)
{
	if (kills) {
		child_kill(member->child);
	} else {
		tell(member->child);
		assert_ok(child_wait(member->child));
	}
	assert_ok(ibv_destroy_qp(member->qp));
}

static unsigned int count_descriptors(void)
{
	DIR *listing = opendir("/proc/self/fd");
	unsigned int count = 0;

	while (readdir(listing) != NULL)
		count++;
	closedir(listing);
	return count;
}

static void await_descriptors(unsigned int most)
{
	for (uint64_t deadline = now() + PATIENCE; count_descriptors() > most; usleep(1000))
		assert_true(now() < deadline);
}

static void processes_come_and_go_in_any_order(void **state)
{
	static struct member members[CROWD];
	unsigned int descriptors;
	uint64_t seed = 1;
	struct end end;

	end_open(&end, IBV_QPT_RC, 0);
	assert_ok(ibv_destroy_qp(end.qp));
	descriptors = count_descriptors();
	FOR_EACH (member, members)
		admit(&end, member);
	for (unsigned int i = 0; i < scaled(30, 2000); i++) {
		struct member *member = &members[random_below(&seed, CROWD)];

		dismiss(member, i % 2);
		admit(&end, member);
	}
	/* This test has a socket to each. */
	await_descriptors(descriptors + CROWD + WATCHES);
	for (unsigned int i = 0; i < CROWD; i++) {
		/* A prime stride takes each once. */
		visit(&end, &members[i * 101 % CROWD]);
		dismiss(&members[i * 101 % CROWD], i % 2);
	}
	await_descriptors(descriptors);
}

TOPIC("many_processes", cmocka_unit_test(processes_come_and_go_in_any_order))
