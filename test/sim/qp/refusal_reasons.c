/* SPDX-License-Identifier: BSD-3-Clause */
/* The reasons and details of both QPs when a request is refused, with the longest numbers. */
#include "events.h"

#define LONG_KEY 0xfedcba98
#define LONG_ADDR UINT64_C(0xfedcba9876543210)
#define LONGEST_MESSAGE 0x80000000

static struct sim *restart(void **state)
{
	return sim_restart_long(state, (struct sim_config){0});
}

static void unknown_key_is_named_at_both_qps(void **state)
{
	static const enum uroce_wr_opcode opcodes[] = {UROCE_WR_WRITE, UROCE_WR_READ,
						       UROCE_WR_FETCH_ADD};

	FOR_EACH (opcode, opcodes) {
		struct sim *sim = restart(state);

		sim->b->key = LONG_KEY;
		sim_post(sim->a->ep, *opcode, 0, 8);
		sim_run(sim);
		assert_failed(sim->a->ep, "remote_access", LONG_B, "0xfedcba98");
		assert_failed(sim->b->ep, "access_denied", LONG_A, "0xfedcba98 names no region");
	}
}

/* Reads 2 GiB through the key of a small region. */
static void assert_denied(struct sim *sim, struct uroce_pd *pd, unsigned int access,
			  const char *why)
{
	struct uroce_mr *mr;
	uint32_t key;

	assert_ok(uroce_mr_register(pd, sim->b->buffer, 8, LONG_ADDR, access, &mr));
	key = uroce_mr_key(mr);
	sim_impersonate(sim->a);
	sim_inject(sim->b, READ_REQUEST, .va = LONG_ADDR, .key = key,
		   .dma_length = LONGEST_MESSAGE);
	uroce_mr_deregister(mr);
	/* The detail would still fit if the key had eight digits. */
	assert_true(strlen(sim_status(sim->b->ep).detail) + 8 - snprintf(NULL, 0, "%x", key) <
		    UROCE_DETAIL_LENGTH);
	assert_failed(sim->b->ep, "access_denied", "2147483648", "0xfedcba9876543210", why);
}

static void range_right_and_domain_have_their_own_details(void **state)
{
	struct sim *sim = restart(state);
	struct uroce_pd *other;

	assert_denied(sim, sim->b->pd, SIM_ALL_ACCESS, "does not cover this range");
	sim = restart(state);
	assert_denied(sim, sim->b->pd, 0, "does not allow this access");
	sim = restart(state);
	assert_ok(uroce_pd_create(sim->b->device, &other));
	assert_denied(sim, other, SIM_ALL_ACCESS, "belongs to another protection domain");
	assert_ok(uroce_pd_destroy(other));
}

static void bad_local_key_is_reported_only_at_the_requester(void **state)
{
	struct sim *sim = restart(state);

	sim->a->key = LONG_KEY;
	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_run(sim);
	assert_failed(sim->a->ep, "local_protection", "request", "0xfedcba98 names no region");
	assert_no_event(sim->b);
}

static void bad_key_of_a_receive_buffer_is_named(void **state)
{
	struct sim *sim = restart(state);

	sim->b->key = LONG_KEY;
	sim_post_recv(sim->b->ep, 0, 8);
	sim_post(sim->a->ep, UROCE_WR_SEND, 0, 8);
	sim_run(sim);
	assert_failed(sim->a->ep, "remote_operation", LONG_B, "receive buffers");
	assert_failed(sim->b->ep, "local_protection", "receive", "0xfedcba98 names no region");
}

static void short_receive_gives_receive_too_small(void **state)
{
	struct sim *sim = restart(state);
	struct uroce_sge sges[] = {sim_sge(sim->a, 0, SIM_BUFFER),
				   sim_sge(sim->a, 0, LONGEST_MESSAGE - SIM_BUFFER)};
	struct uroce_send_wr wr = sim_wr(sim->a, UROCE_WR_SEND, sges, 0);

	/* The peer refuses the message long before the part that we don't have is needed. */
	wr.sge_count = 2;
	sim_post_recv(sim->b->ep, 0, 1000);
	assert_ok(uroce_post_send(sim->a->ep->qp, &wr));
	sim_run(sim);
	assert_failed(sim->a->ep, "remote_invalid_request", LONG_B, "2147483648", "receive size");
	assert_failed(sim->b->ep, "receive_too_small", LONG_A, "1000 bytes");
}

static void forbidden_operation_points_at_the_access_flags(void **state)
{
	struct sim *sim = restart(state);

	sim->attr.access = UROCE_ACCESS_REMOTE_WRITE;
	sim_reconnect(sim);
	sim_post(sim->a->ep, UROCE_WR_READ, 0, 8);
	sim_run(sim);
	assert_failed(sim->a->ep, "remote_invalid_request", LONG_B, "access flags");
	assert_failed(sim->b->ep, "invalid_request", LONG_A, "access flags");
}

static void too_many_reads_point_at_max_dest_rd_atomic(void **state)
{
	struct sim *sim = restart(state);

	sim->attr.max_dest_rd_atomic = 1;
	sim_reconnect(sim);
	sim_post(sim->a->ep, UROCE_WR_READ, 0, 8);
	sim_post(sim->a->ep, UROCE_WR_READ, 0, 8);
	sim_run(sim);
	assert_failed(sim->a->ep, "remote_invalid_request", LONG_B, "max_dest_rd_atomic");
	assert_failed(sim->b->ep, "invalid_request", LONG_A, "max_dest_rd_atomic");
}

static void full_cq_gives_cq_overrun(void **state)
{
	struct sim *sim = restart(state);

	sim->cq_depth = 1;
	sim_reconnect(sim);
	for (unsigned int i = 0; i < 4; i++)
		sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_run(sim);
	assert_failed(sim->a->ep, "cq_overrun", "completion queue");
}

TOPIC("refusal_reasons", sim_test(unknown_key_is_named_at_both_qps),
      sim_test(range_right_and_domain_have_their_own_details),
      sim_test(bad_local_key_is_reported_only_at_the_requester),
      sim_test(bad_key_of_a_receive_buffer_is_named),
      sim_test(short_receive_gives_receive_too_small),
      sim_test(forbidden_operation_points_at_the_access_flags),
      sim_test(too_many_reads_point_at_max_dest_rd_atomic), sim_test(full_cq_gives_cq_overrun))
