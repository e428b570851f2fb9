/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A process is stopped or killed at random moments, in the middle of traffic in both directions.
 * Its peer, this process, must go on with a third, and find only bytes that were really written.
 */
#include <signal.h>
#include <sys/mman.h>

#include "fixture.h"

/* Each end has the same pattern up to here, so any write or read among them leaves it as it is. */
#define PATTERNED (BUFFER / 4)
#define PATTERN_SEED 9
#define IN_FLIGHT 12
#define KILL_ONE_IN 10

struct traffic {
	struct endpoint *ep;
	uint64_t seed;
	unsigned int in_flight;
};

static void post_random(struct traffic *traffic)
{
	static const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE,
						     IBV_WR_RDMA_READ, IBV_WR_SEND};
	enum ibv_wr_opcode opcode = opcodes[random_below(&traffic->seed, COUNT_OF(opcodes))];
	uint32_t length = random_below(&traffic->seed, 1U << random_below(&traffic->seed, 18));

	if (opcode == IBV_WR_SEND)
		post(traffic->ep, opcode, 0, length);
	else
		post(traffic->ep, opcode, random_below(&traffic->seed, PATTERNED - length), length);
	traffic->in_flight++;
}

/* Takes the completions that there are, and returns the first failure's status. */
static enum ibv_wc_status reap(struct traffic *traffic)
{
	struct endpoint *ep = traffic->ep;
	struct ibv_wc wc;

	while (ibv_poll_cq(ep->recv_cq, 1, &wc) == 1 && wc.status == IBV_WC_SUCCESS)
		post_recv(ep, 0, PATTERNED);
	for (; ibv_poll_cq(ep->send_cq, 1, &wc) == 1; traffic->in_flight--)
		if (wc.status != IBV_WC_SUCCESS)
			return wc.status;
	return IBV_WC_SUCCESS;
}

/* Lone requests and runs of them take different ways, and an armed CQ a third. */
static void make_traffic(struct traffic *traffic)
{
	unsigned int depth = random_below(&traffic->seed, 2) != 0 ? 1 : IN_FLIGHT;

	if (random_below(&traffic->seed, 8) == 0) {
		assert_ok(ibv_req_notify_cq(traffic->ep->recv_cq, false));
		if (is_readable(traffic->ep->channel->fd, 0))
			await_cq_event(traffic->ep, traffic->ep->recv_cq);
	}
	while (traffic->in_flight < depth)
		post_random(traffic);
	assert_int_equal(reap(traffic), IBV_WC_SUCCESS);
}

static void connect_for_traffic(struct process other, struct traffic *traffic)
{
	traffic->ep->timeout = 1;
	traffic->in_flight = 0;
	endpoint_renew(traffic->ep, IBV_QPT_RC);
	connect_to_process(other, traffic->ep);
	for (unsigned int i = 0; i < DEPTH; i++)
		post_recv(traffic->ep, 0, PATTERNED);
}

static void open_patterned(struct endpoint *ep)
{
	endpoint_open(ep, IBV_QPT_RC, 0);
	fill_pattern(ep->buffer, PATTERN_SEED, PATTERNED);
}

static void assert_intact(const struct endpoint *ep)
{
	assert_true(has_pattern(ep->buffer, PATTERN_SEED, 0, PATTERNED));
	assert_int_equal(ep->buffer[PATTERNED], 0);
	assert_memory_equal(ep->buffer + PATTERNED, ep->buffer + PATTERNED + 1, PAGE);
}

static void be_victim(struct process parent, void *seed)
{
	struct endpoint ep;
	struct traffic traffic = {.ep = &ep, .seed = *(uint64_t *)seed};

	open_patterned(&ep);
	connect_for_traffic(parent, &traffic);
	for (unsigned int i = 1;; i++) {
		make_traffic(&traffic);
		if (i % 64 == 0)
			assert_ok(ibv_dereg_mr(ibv_reg_mr(ep.pd, ep.buffer, PAGE, ALL_ACCESS)));
		if (i % 1024 == 0)
			assert_intact(&ep);
	}
}

/* Each of these calls has to wait for peers' accesses, but never for a stopped peer. */
static void assert_others_go_on(struct endpoint *towards_victim, struct endpoint *bystander)
{
	struct ibv_mr *mr =
		ibv_reg_mr(towards_victim->pd, towards_victim->buffer, BUFFER, ALL_ACCESS);

	assert_non_null(mr);
	assert_ok(ibv_dereg_mr(mr));
	post(bystander, IBV_WR_RDMA_READ, 0, PAGE);
	post(bystander, IBV_WR_ATOMIC_FETCH_AND_ADD, PAGE, 8);
	assert_succeeds(bystander->send_cq);
	assert_succeeds(bystander->send_cq);
	assert_true(has_pattern(bystander->buffer, PASSIVE_SEED, 0, PAGE));
	assert_intact(towards_victim);
}

static void drain(struct traffic *traffic)
{
	for (uint64_t deadline = now() + TIMEOUT_NS; traffic->in_flight != 0;) {
		assert_int_equal(reap(traffic), IBV_WC_SUCCESS);
		assert_true(now() < deadline);
	}
}

static void stopped_or_killed_peer_blocks_and_corrupts_no_other(void **state)
{
	struct endpoint *bystander = &((struct pair *)*state)->a;
	struct process third = start_passive(bystander, IBV_QPT_RC);
	struct endpoint ep;
	struct traffic traffic = {.ep = &ep, .seed = 1};
	struct process victim = {0};

	open_patterned(&ep);
	for (unsigned int moment = 0; moment < short_or_full(300, 10000); moment++) {
		runner_case("moment %u", moment);
		if (victim.pid == 0) {
			victim = child_start(be_victim, &traffic.seed);
			connect_for_traffic(victim, &traffic);
		}
		for (uint64_t until = now() + random_below(&traffic.seed, 500 * US); now() < until;)
			make_traffic(&traffic);
		if (random_below(&traffic.seed, KILL_ONE_IN) == 0) {
			child_kill(victim);
			victim.pid = 0;
			assert_others_go_on(&ep, bystander);
			continue;
		}
		child_stop(victim);
		for (unsigned int i = 0; i < 8; i++)
			make_traffic(&traffic);
		assert_others_go_on(&ep, bystander);
		child_continue(victim);
		drain(&traffic);
	}
	if (victim.pid != 0)
		child_kill(victim);
	child_end(third);
	endpoint_close(&ep);
}

TOPIC("interruptions", pair_test(stopped_or_killed_peer_blocks_and_corrupts_no_other))
