/* SPDX-License-Identifier: BSD-3-Clause */
/* Keys, ranges, domains and access rights, at both QPs. */
#include "sim.h"

#define START 4096
#define LENGTH 4096
#define KEYS 4096

enum flaw {
	WRONG_KEY,
	DEAD_KEY,
	OTHER_DOMAIN,
	BEFORE,
	PAST,
	WRAPS,
	NO_RIGHT,
	FLAWS
};

struct target {
	struct uroce_pd *other_pd;
	struct uroce_mr *mr;
	struct uroce_sge sge;
};

/* A small region within the node's buffer, and a reference to it that has one flaw. */
static struct target make_target(struct sim_node *node, enum flaw flaw, unsigned int right,
				 uint32_t length)
{
	struct target target = {.sge = {node->iova + START, length, 0}};
	unsigned int access = SIM_ALL_ACCESS;

	if (flaw == NO_RIGHT)
		access = right == UROCE_ACCESS_LOCAL_WRITE ? 0 : access & ~right;
	assert_ok(uroce_pd_create(node->device, &target.other_pd));
	assert_ok(uroce_mr_register(flaw == OTHER_DOMAIN ? target.other_pd : node->pd,
				    node->buffer + START, LENGTH, node->iova + START, access,
				    &target.mr));
	target.sge.key = uroce_mr_key(target.mr) ^ (flaw == WRONG_KEY);
	if (flaw == BEFORE)
		target.sge.addr -= 8;
	if (flaw == PAST)
		target.sge.addr += LENGTH - length + 8;
	if (flaw == WRAPS)
		target.sge.addr = UINT64_MAX - 7;
	if (flaw == DEAD_KEY) {
		uroce_mr_deregister(target.mr);
		target.mr = NULL;
	}
	return target;
}

static void release_target(struct target *target)
{
	if (target->mr != NULL)
		uroce_mr_deregister(target->mr);
	assert_ok(uroce_pd_destroy(target->other_pd));
}

static const struct op {
	enum uroce_wr_opcode opcode;
	uint32_t length;
	unsigned int remote_right, local_right;
} ops[] = {
	{UROCE_WR_WRITE, 16, UROCE_ACCESS_REMOTE_WRITE, 0},
	{UROCE_WR_WRITE, 3000, UROCE_ACCESS_REMOTE_WRITE, 0},
	{UROCE_WR_READ, 3000, UROCE_ACCESS_REMOTE_READ, UROCE_ACCESS_LOCAL_WRITE},
	{UROCE_WR_FETCH_ADD, 8, UROCE_ACCESS_REMOTE_ATOMIC, UROCE_ACCESS_LOCAL_WRITE},
	{UROCE_WR_CMP_SWAP, 8, UROCE_ACCESS_REMOTE_ATOMIC, UROCE_ACCESS_LOCAL_WRITE},
};

static uint64_t run_against(struct sim *sim, const struct op *op, struct uroce_sge remote)
{
	struct uroce_sge sge = sim_sge(sim->a, START, remote.length);
	struct uroce_send_wr wr = sim_wr(sim->a, op->opcode, &sge, 0);

	wr.remote_addr = remote.addr;
	wr.remote_key = remote.key;
	assert_ok(uroce_post_send(sim->a->ep->qp, &wr));
	sim_settle(sim);
	return wr.wr_id;
}

static void flawed_remote_reference_is_an_access_error(void **state)
{
	struct sim *sim = *state;

	FOR_EACH (op, ops)
		for (enum flaw flaw = 0; flaw < FLAWS; flaw++) {
			runner_case("opcode %d, %u bytes, flaw %d", op->opcode, op->length, flaw);
			sim_reconnect(sim);

			struct target target =
				make_target(sim->b, flaw, op->remote_right, op->length);
			uint64_t id = run_against(sim, op, target.sge);

			release_target(&target);
			assert_wire(sim, sim->b_to_a, "nak_access:0");
			assert_completes(sim->a->ep->send_cq, id, UROCE_WC_REM_ACCESS_ERR);
			assert_state(sim->a->ep, UROCE_QP_ERROR);
			assert_state(sim->b->ep, UROCE_QP_ERROR);
			assert_untouched(sim->a);
			assert_untouched(sim->b);
			assert_counters(sim->a, "req_cqe_error=1 req_remote_access_errors=1");
			assert_counters(sim->b, "resp_remote_access_errors=1 drop_qp_state=%u",
					sim->a_to_b->count - 1);
		}
}

static void last_bytes_of_a_region_are_within_it(void **state)
{
	struct sim *sim = *state;

	FOR_EACH (op, ops) {
		struct uroce_sge last = sim_sge(sim->b, SIM_BUFFER - op->length, op->length);

		assert_succeeds(sim->a->ep->send_cq, run_against(sim, op, last));
	}
}

static void operation_that_the_qp_forbids_is_an_invalid_request(void **state)
{
	struct sim *sim = *state;

	FOR_EACH (op, ops) {
		runner_case("opcode %d", op->opcode);
		sim->attr.access = SIM_ALL_REMOTE & ~op->remote_right;
		sim_reconnect(sim);

		uint64_t id = run_against(sim, op, sim_sge(sim->b, START, op->length));

		assert_wire(sim, sim->b_to_a, "nak_invalid:0");
		assert_completes(sim->a->ep->send_cq, id, UROCE_WC_REM_INV_REQ_ERR);
		assert_untouched(sim->a);
		assert_untouched(sim->b);
	}
}

static void empty_write_and_read_need_no_key(void **state)
{
	struct sim *sim = *state;

	FOR_EACH (op, ops)
		if (op->length != 8)
			assert_succeeds(sim->a->ep->send_cq,
					run_against(sim, op, (struct uroce_sge){0}));
}

static void empty_read_has_key_0_in_every_second_retry(void **state)
{
	struct sim *sim = *state;
	const uint32_t key = sim->b->key;
	const uint32_t keys[] = {key, key, 0, key, 0, key, 0, key};

	sim->b_to_a->cut = true;
	sim_post(sim->a->ep, UROCE_WR_READ, 0, 0);
	sim_run(sim);
	assert_int_equal(sim->a_to_b->count, COUNT_OF(keys));
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		assert_int_equal(sim->a_to_b->log[i]->packet.opcode, READ_REQUEST);
		assert_int_equal(sim->a_to_b->log[i]->packet.key, keys[i]);
	}
}

static void fail_locally(struct sim *sim, const struct op *op, enum flaw flaw)
{
	runner_case("opcode %d, %u bytes, flaw %d", op->opcode, op->length, flaw);
	sim_reconnect(sim);

	struct target target = make_target(sim->a, flaw, op->local_right, op->length);
	uint64_t before = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	struct uroce_send_wr wr = sim_wr(sim->a, op->opcode, &target.sge, START);

	/* An error completes even a request that is not signalled. */
	wr.flags = 0;
	assert_ok(uroce_post_send(sim->a->ep->qp, &wr));

	uint64_t after = sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);

	sim_settle(sim);
	release_target(&target);
	assert_succeeds(sim->a->ep->send_cq, before);
	assert_completes(sim->a->ep->send_cq, wr.wr_id, UROCE_WC_LOC_PROT_ERR);
	assert_completes(sim->a->ep->send_cq, after, UROCE_WC_WR_FLUSH_ERR);
	assert_state(sim->a->ep, UROCE_QP_ERROR);
	assert_state(sim->b->ep, UROCE_QP_RTS);
	assert_memory_equal(sim->a->buffer, sim->a->original, START);
	assert_memory_equal(sim->a->buffer + START + LENGTH, sim->a->original + START + LENGTH, 64);
	if (flaw != PAST)
		assert_untouched(sim->a);
	assert_int_equal(sim_counter(sim->a, "req_cqe_error"), 2);
	assert_int_equal(sim_counter(sim->a, "req_cqe_flush_error"), 1);
}

static void flawed_local_reference_is_a_protection_error(void **state)
{
	FOR_EACH (op, ops)
		for (enum flaw flaw = 0; flaw < FLAWS; flaw++)
			if (flaw != NO_RIGHT || op->local_right != 0)
				fail_locally(*state, op, flaw);
}

static void flawed_receive_is_a_remote_operation_error(void **state)
{
	struct sim *sim = *state;

	for (enum flaw flaw = 0; flaw < FLAWS; flaw++) {
		runner_case("flaw %d", flaw);
		sim_reconnect(sim);

		struct target target = make_target(sim->b, flaw, UROCE_ACCESS_LOCAL_WRITE, 64);
		uint64_t id = sim_post(sim->a->ep, UROCE_WR_SEND, 0, 64);

		assert_ok(uroce_post_recv(sim->b->ep->qp,
					  &(struct uroce_recv_wr){77, &target.sge, 1}));
		sim_settle(sim);
		release_target(&target);
		assert_wire(sim, sim->b_to_a, "nak_operation:0");
		assert_completes(sim->b->ep->recv_cq, 77, UROCE_WC_LOC_PROT_ERR);
		assert_completes(sim->a->ep->send_cq, id, UROCE_WC_REM_OP_ERR);
		assert_untouched(sim->b);
		assert_counters(sim->a, "req_cqe_error=1");
		assert_counters(sim->b, "resp_cqe_error=1");
	}
}

static void deregister_in_mid_message(struct sim *sim, enum uroce_wr_opcode opcode,
				      struct sim_node *sender)
{
	uint64_t id = sim_post(sim->a->ep, opcode, 0, 3000);

	sender->port.room = 1;
	sim_settle(sim);
	uroce_mr_deregister(sim->b->mr);
	sim->b->mr = NULL;
	sender->port.room = SIM_UNLIMITED;
	sim_settle(sim);
	assert_completes(sim->a->ep->send_cq, id, UROCE_WC_REM_ACCESS_ERR);
	assert_landed(sender->peer, 0, SIM_MTU);
}

static void write_stops_when_its_region_goes(void **state)
{
	struct sim *sim = *state;

	deregister_in_mid_message(sim, UROCE_WR_WRITE, sim->a);
	assert_int_equal(sim_counter(sim->b, "resp_remote_access_errors"), 1);
}

static void read_stops_when_its_region_goes(void **state)
{
	struct sim *sim = *state;

	deregister_in_mid_message(sim, UROCE_WR_READ, sim->b);
	assert_wire(sim, sim->b_to_a, "data_first:0 nak_access:1");
}

static void read_before_a_refused_request_is_still_answered(void **state)
{
	struct sim *sim = *state;
	uint64_t read = sim_post(sim->a->ep, UROCE_WR_READ, 0, 2000);
	uint64_t bad = run_against(sim, &ops[0], sim_sge(sim->b, SIM_BUFFER, 8));

	assert_wire(sim, sim->b_to_a, "data_first:0 data_last:1 nak_access:2");
	assert_succeeds(sim->a->ep->send_cq, read);
	assert_completes(sim->a->ep->send_cq, bad, UROCE_WC_REM_ACCESS_ERR);
}

static void fatal_nak_survives_back_pressure(void **state)
{
	struct sim *sim = *state;

	sim->b->port.room = 0;

	uint64_t id = run_against(sim, &ops[0], sim_sge(sim->b, SIM_BUFFER, 8));

	sim->b->port.room = SIM_UNLIMITED;
	sim_run(sim);
	assert_completes(sim->a->ep->send_cq, id, UROCE_WC_REM_ACCESS_ERR);
}

/* A fair bit leaves these bounds, eight standard deviations away, once in 10^15 runs. */
static void each_bit_of_a_key_is_random(void **state)
{
	struct sim_node *node = ((struct sim *)*state)->a;
	unsigned int changes[32] = {0};
	uint32_t last = node->key;

	for (unsigned int i = 0; i < KEYS; i++) {
		struct uroce_mr *mr;

		assert_ok(uroce_mr_register(node->pd, node->buffer, 8, 0, SIM_ALL_ACCESS, &mr));
		for (unsigned int bit = 0; bit < 32; bit++)
			changes[bit] += (uroce_mr_key(mr) ^ last) >> bit & 1;
		last = uroce_mr_key(mr);
		assert_ok(uroce_mr_deregister(mr));
	}
	FOR_EACH (count, changes)
		assert_in_range(*count, KEYS / 2 - 256, KEYS / 2 + 256);
}

TOPIC("protection", sim_test(flawed_remote_reference_is_an_access_error),
      sim_test(last_bytes_of_a_region_are_within_it),
      sim_test(operation_that_the_qp_forbids_is_an_invalid_request),
      sim_test(empty_write_and_read_need_no_key),
      sim_test(empty_read_has_key_0_in_every_second_retry),
      sim_test(flawed_local_reference_is_a_protection_error),
      sim_test(flawed_receive_is_a_remote_operation_error),
      sim_test(write_stops_when_its_region_goes), sim_test(read_stops_when_its_region_goes),
      sim_test(read_before_a_refused_request_is_still_answered),
      sim_test(fatal_nak_survives_back_pressure), sim_test(each_bit_of_a_key_is_random))
