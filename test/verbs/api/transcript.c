/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Runs seeded requests, each connection's last one a wrong one, and prints every completion, event
 * and buffer. test_direct.py compares what it prints with and without direct access.
 */
#include <fcntl.h>
#include <stdio.h>

#include "fixture.h"

#define CONNECTIONS 40
#define ROUNDS 12
/* Requests of one round use separate lanes of the buffer, so their order does not matter. */
#define LANES 16
#define LANE ((size_t)BUFFER / LANES)

enum mistake {
	WRONG_KEY,
	BEYOND_THE_REGION,
	REGION_WITHOUT_THE_RIGHT,
	WRONG_LOCAL_KEY,
	MISTAKES,
};

struct target {
	struct endpoint ep;
	struct ibv_mr *without_rights;
};

static uint64_t hash_of(const uint8_t *bytes)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < BUFFER; i++)
		hash = hash * 31 + bytes[i];
	return hash;
}

static void print_completion(const char *who, struct ibv_wc wc)
{
	printf("> %s %lu: %s", who, (unsigned long)wc.wr_id, ibv_wc_status_str(wc.status));
	if (wc.status == IBV_WC_SUCCESS)
		printf(", opcode %d, %u bytes, flags %#x", wc.opcode, wc.byte_len, wc.wc_flags);
	printf("\n");
}

static void target_begin(struct target *target)
{
	for (unsigned int i = 0; i < DEPTH; i++)
		post_recv(&target->ep, (LANES - 1) * LANE, LANE);
}

static void target_report(struct target *target)
{
	struct endpoint *ep = &target->ep;
	struct ibv_async_event event;
	struct ibv_qp_attr attr;
	struct ibv_wc wc;

	while (ibv_poll_cq(ep->recv_cq, 1, &wc) == 1)
		print_completion("receive", wc);
	assert_ok(fcntl(ep->context->async_fd, F_SETFL, O_NONBLOCK));
	while (ibv_get_async_event(ep->context, &event) == 0) {
		printf("> event: %s\n", ibv_event_type_str(event.event_type));
		ibv_ack_async_event(&event);
	}
	assert_ok(ibv_query_qp(ep->qp, &attr, IBV_QP_STATE, &(struct ibv_qp_init_attr){0}));
	printf("> target: state %d, PSN %u, bytes %lx\n", attr.qp_state, attr.rq_psn,
	       (unsigned long)hash_of(ep->buffer));
	fflush(stdout);
	endpoint_renew(ep, IBV_QPT_RC);
}

static void target_open(struct target *target)
{
	endpoint_open(&target->ep, IBV_QPT_RC, 2);
	target->without_rights = ibv_reg_mr(target->ep.pd, target->ep.buffer, BUFFER, 0);
	assert_non_null(target->without_rights);
}

static void be_target(struct process parent, void *unused)
{
	struct target target;

	target_open(&target);
	assert_int_equal(write(parent.socket, &target.without_rights->rkey, 4), 4);
	for (unsigned int i = 0; i < CONNECTIONS; i++) {
		connect_to_process(parent, &target.ep);
		target_begin(&target);
		notify(parent);
		await_notify(parent);
		target_report(&target);
		notify(parent);
	}
}

static void run_round(struct endpoint *ep, uint64_t *seed)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE,
		IBV_WR_RDMA_READ,  IBV_WR_RDMA_READ,  IBV_WR_ATOMIC_FETCH_AND_ADD,
	};
	unsigned int count = 1 + random_below(seed, 1U << random_below(seed, 4));

	for (unsigned int lane = 0; lane < count; lane++) {
		enum ibv_wr_opcode opcode = opcodes[random_below(seed, COUNT_OF(opcodes))];
		uint32_t length = random_below(seed, (1U << random_below(seed, 17)) + 1);
		uint32_t offset = random_below(seed, LANE - length + 1);

		fill_pattern(ep->buffer + lane * LANE, random_below(seed, 256), LANE);
		if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
			post(ep, opcode, lane * LANE, 8);
		else
			post(ep, opcode, lane * LANE + offset, length);
	}
	if (random_below(seed, 3) == 0) {
		post(ep, random_below(seed, 2) ? IBV_WR_SEND : IBV_WR_RDMA_WRITE_WITH_IMM,
		     (LANES - 2) * LANE, random_below(seed, LANE));
		count++;
	}
	while (count-- != 0)
		print_completion("request", assert_succeeds(ep->send_cq));
}

static void make_mistake(struct endpoint *ep, unsigned int connection, uint32_t key_without_rights)
{
	struct ibv_sge sge = sge_of(ep, 0, 100);
	struct ibv_send_wr wr =
		wr_of(ep, connection / MISTAKES % 2 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, &sge);

	if (connection % MISTAKES == WRONG_KEY)
		wr.wr.rdma.rkey ^= 1;
	else if (connection % MISTAKES == BEYOND_THE_REGION)
		wr.wr.rdma.remote_addr += BUFFER - sge.length + 1;
	else if (connection % MISTAKES == REGION_WITHOUT_THE_RIGHT)
		wr.wr.rdma.rkey = key_without_rights;
	else
		sge.lkey ^= 1;
	assert_ok(post_wr(ep->qp, &wr));
	print_completion("mistake", next_completion(ep->send_cq));
}

static void run_connection(struct endpoint *ep, unsigned int connection,
			   uint32_t key_without_rights)
{
	uint64_t seed = connection + 1;

	for (unsigned int round = 0; round < ROUNDS; round++)
		run_round(ep, &seed);
	make_mistake(ep, connection, key_without_rights);
	printf("> requester: state %d, bytes %lx\n", state_of(ep->qp),
	       (unsigned long)hash_of(ep->buffer));
	fflush(stdout);
	endpoint_renew(ep, IBV_QPT_RC);
}

static void between_processes(void **state)
{
	struct process child = child_start(be_target, NULL);
	struct endpoint ep;
	uint32_t key;

	endpoint_open(&ep, IBV_QPT_RC, 1);
	assert_int_equal(read(child.socket, &key, 4), 4);
	for (unsigned int i = 0; i < CONNECTIONS; i++) {
		connect_to_process(child, &ep);
		await_notify(child);
		run_connection(&ep, i, key);
		notify(child);
		await_notify(child);
	}
	assert_ok(child_wait(child));
	endpoint_close(&ep);
}

static void within_a_process(void **state)
{
	struct target target;
	struct endpoint ep;

	endpoint_open(&ep, IBV_QPT_RC, 1);
	target_open(&target);
	for (unsigned int i = 0; i < CONNECTIONS; i++) {
		endpoint_connect(&ep, endpoint_info(&target.ep));
		endpoint_connect(&target.ep, endpoint_info(&ep));
		target_begin(&target);
		run_connection(&ep, i, target.without_rights->rkey);
		target_report(&target);
	}
	assert_ok(ibv_dereg_mr(target.without_rights));
	endpoint_close(&target.ep);
	endpoint_close(&ep);
}

TOPIC("transcript", cmocka_unit_test(between_processes), cmocka_unit_test(within_a_process))
