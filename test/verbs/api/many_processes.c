/* SPDX-License-Identifier: BSD-3-Clause */
/* Hundreds of processes that come and go, each of which talks to this one alone. */
#include <stdio.h>

#include "fixture.h"

#define PEERS 256
/* The local driver keeps the FIFOs of this many peers open, to learn of their exits. */
#define WATCHED_PEERS 8
#define FRAMES "uroce0/frames"

struct peer {
	struct process child;
	struct ibv_qp *qp;
	struct endpoint_info info;
};

static unsigned int count_mappings(const char *name)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	unsigned int count = 0;
	char line[512];

	while (fgets(line, sizeof(line), maps) != NULL)
		if (strstr(line, name) != NULL)
			count++;
	fclose(maps);
	return count;
}

static void run_peer(struct process parent, void *unused)
{
	unsigned int mappings;
	struct endpoint ep;

	open_and_connect(parent, &ep, IBV_QPT_RC, 0);
	mappings = count_mappings(FRAMES);
	assert_true(mappings > 0);
	*(pid_t *)ep.buffer = getpid();
	notify(parent);
	await_notify(parent);
	assert_int_equal(count_mappings(FRAMES), mappings);
}

static void read_pid_of(struct endpoint *ep, const struct peer *peer)
{
	ep->qp = peer->qp;
	ep->peer = peer->info;
	assert_ok(ibv_req_notify_cq(ep->send_cq, false));
	post(ep, IBV_WR_RDMA_READ, 0, sizeof(pid_t));
	await_cq_event(ep, ep->send_cq);
	assert_succeeds(ep->send_cq);
	assert_int_equal(*(pid_t *)ep->buffer, peer->child.pid);
}

static void start_peer(struct endpoint *ep, struct peer *peer)
{
	peer->child = child_start(run_peer, NULL);
	ep->qp = NULL;
	endpoint_renew(ep, IBV_QPT_RC);
	connect_to_process(peer->child, ep);
	await_notify(peer->child);
	peer->qp = ep->qp;
	peer->info = ep->peer;
	read_pid_of(ep, peer);
}

static void end_peer(struct peer *peer, bool kills)
{
	if (kills) {
		child_kill(peer->child);
	} else {
		notify(peer->child);
		assert_ok(child_wait(peer->child));
	}
	assert_ok(ibv_destroy_qp(peer->qp));
}

static void await_descriptors(unsigned int most)
{
	for (uint64_t deadline = now() + TIMEOUT_NS; runner_descriptors() > most; usleep(1000))
		assert_true(now() < deadline);
}

static void processes_come_and_go_in_any_order(void **state)
{
	static struct peer peers[PEERS];
	unsigned int descriptors;
	uint64_t seed = 1;
	struct endpoint ep;

	endpoint_open(&ep, IBV_QPT_RC, 0);
	assert_ok(ibv_destroy_qp(ep.qp));
	descriptors = runner_descriptors();
	FOR_EACH (peer, peers)
		start_peer(&ep, peer);
	for (unsigned int i = 0; i < short_or_full(30, 2000); i++) {
		struct peer *peer = &peers[random_below(&seed, PEERS)];

		end_peer(peer, i % 2);
		start_peer(&ep, peer);
	}
	/* The test itself has a socket to each peer. */
	await_descriptors(descriptors + PEERS + WATCHED_PEERS);
	for (unsigned int i = 0; i < PEERS; i++) {
		/* A stride that is prime to PEERS visits each peer once. */
		read_pid_of(&ep, &peers[i * 101 % PEERS]);
		end_peer(&peers[i * 101 % PEERS], i % 2);
	}
	await_descriptors(descriptors);
}

TOPIC("many_processes", cmocka_unit_test(processes_come_and_go_in_any_order))
