/* SPDX-License-Identifier: BSD-3-Clause */
/* The attributes that only a drained QP may change, and their effect. */
#include "sim.h"

#define AT_TOS (AT_IP + 1)
#define AT_TTL (AT_IP + 8)

static void new_path_takes_the_next_request(void **state)
{
	static const enum uroce_qp_type types[] = {UROCE_QP_RC, UROCE_QP_UC};

	FOR_EACH (type, types) {
		struct sim *sim =
			sim_restart(state, &(struct sim_config){.more_addrs[1] = {"192.0.2.3/24"}});
		struct uroce_qp_attr to_b, to_a;
		uint64_t id;

		sim_reconnect_as(sim, *type);
		to_b = sim_attr_to(sim->b->ep);
		to_a = sim_attr_to(sim->a->ep);
		to_b.peer = to_a.source = sim_parse("192.0.2.3");
		to_b.hop_limit = 9;
		to_b.traffic_class = 5 << 2;
		sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
		sim_settle(sim);
		assert_succeeds(sim->a->ep->send_cq, sim->last_wr_id);
		sim_set_state(sim->a->ep, UROCE_QP_SQD);
		sim_set_state(sim->b->ep, UROCE_QP_SQD);
		id = sim_post(sim->a->ep, UROCE_WR_WRITE, 8, 8);
		assert_survives_no_memory(
			sim->a, uroce_qp_modify(sim->a->ep->qp, &to_b, UROCE_QP_ATTR_PATH));
		assert_ok(uroce_qp_modify(sim->b->ep->qp, &to_a, UROCE_QP_ATTR_PATH));
		sim_set_state(sim->a->ep, UROCE_QP_RTS);
		sim_run(sim);
		assert_succeeds(sim->a->ep->send_cq, id);
		assert_landed(sim->b, 0, 16);
		assert_wire(sim, sim->a_to_b,
			    *type == UROCE_QP_RC ? "write:0 write:1" : "uc_write:0 uc_write:1");
		assert_int_equal(sim->a_to_b->log[1]->data[AT_TTL], 9);
		assert_int_equal(sim->a_to_b->log[1]->data[AT_TOS] >> 2, 5);
	}
}

static void refused_path_leaves_the_old_one(void **state)
{
	struct sim *sim = *state;
	struct sim_endpoint *a = sim->a->ep;
	struct uroce_qp_attr far = {.peer = sim_parse("203.0.113.1")};
	struct uroce_qp_attr alien = {.peer = sim_parse("192.0.2.9"), .source = far.peer};
	uint64_t id;

	sim_set_state(a, UROCE_QP_SQD);
	assert_int_equal(uroce_qp_modify(a->qp, &far, UROCE_QP_ATTR_PATH), -ENETUNREACH);
	assert_int_equal(uroce_qp_modify(a->qp, &alien, UROCE_QP_ATTR_PATH), -EADDRNOTAVAIL);
	sim_set_state(a, UROCE_QP_RTS);
	id = sim_post(a, UROCE_WR_READ, 0, 8);
	sim_settle(sim);
	assert_succeeds(a->send_cq, id);
}

static void changes_wait_for_the_drain(void **state)
{
	static const unsigned int masks[] = {UROCE_QP_ATTR_PATH, UROCE_QP_ATTR_MAX_DEST_RD_ATOMIC};
	struct sim *sim = *state;
	struct uroce_qp_attr attr = sim_attr_to(sim->b->ep);

	sim_post(sim->a->ep, UROCE_WR_WRITE, 0, 8);
	sim_step(sim->a);
	sim_set_state(sim->a->ep, UROCE_QP_SQD);
	FOR_EACH (mask, masks)
		assert_int_equal(uroce_qp_modify(sim->a->ep->qp, &attr, *mask), -EINVAL);
	sim_settle(sim);
	FOR_EACH (mask, masks)
		assert_ok(uroce_qp_modify(sim->a->ep->qp, &attr, *mask));
}

static int set_depth(struct sim_endpoint *ep, uint16_t depth)
{
	return uroce_qp_modify(ep->qp, &(struct uroce_qp_attr){.max_dest_rd_atomic = depth},
			       UROCE_QP_ATTR_MAX_DEST_RD_ATOMIC);
}

static void greater_responder_depth_keeps_the_old_answers_and_more(void **state)
{
	struct sim *sim = *state;
	uint64_t first;

	sim->attr.max_dest_rd_atomic = 2;
	sim_reconnect(sim);
	first = *sim_word(sim->b, 0);
	for (unsigned int i = 0; i < 3; i++) {
		sim_post(sim->a->ep, UROCE_WR_FETCH_ADD, 0, 8);
		sim_settle(sim);
	}
	sim_set_state(sim->b->ep, UROCE_QP_SQD);
	assert_survives_no_memory(sim->b, set_depth(sim->b->ep, 8));
	for (unsigned int i = 0; i < 6; i++)
		sim_post(sim->a->ep, UROCE_WR_FETCH_ADD, 0, 8);
	sim_settle(sim);
	assert_int_equal(sim->b_to_a->count, 9);
	for (unsigned int i = 1; i < 9; i++) {
		sim_redeliver(sim->a_to_b, i);
		sim_settle(sim);
		assert_int_equal(sim->b_to_a->count, 9 + i);
		assert_memory_equal(sim->b_to_a->log[8 + i]->data, sim->b_to_a->log[i]->data,
				    sim->b_to_a->log[i]->length);
	}
	assert_int_equal(*sim_word(sim->b, 0), first + 9);
}

static void smaller_responder_depth_is_enforced(void **state)
{
	struct sim *sim = *state;

	sim_set_state(sim->b->ep, UROCE_QP_SQD);
	assert_ok(set_depth(sim->b->ep, 1));
	sim_post(sim->a->ep, UROCE_WR_READ, 0, 8);
	sim_post(sim->a->ep, UROCE_WR_READ, 8, 8);
	sim_settle(sim);
	assert_succeeds(sim->a->ep->send_cq, 1);
	assert_completes(sim->a->ep->send_cq, 2, UROCE_WC_REM_INV_REQ_ERR);
}

static void queued_read_outlives_a_requester_depth_of_0(void **state)
{
	struct sim *sim = *state;
	struct sim_endpoint *a = sim->a->ep;
	uint64_t id;

	sim_set_state(a, UROCE_QP_SQD);
	id = sim_post(a, UROCE_WR_READ, 0, 8);
	assert_ok(uroce_qp_modify(a->qp, &(struct uroce_qp_attr){0}, UROCE_QP_ATTR_MAX_RD_ATOMIC));
	sim_set_state(a, UROCE_QP_RTS);
	sim_settle(sim);
	assert_succeeds(a->send_cq, id);
}

TOPIC("sqd", sim_test(new_path_takes_the_next_request), sim_test(refused_path_leaves_the_old_one),
      sim_test(changes_wait_for_the_drain),
      sim_test(greater_responder_depth_keeps_the_old_answers_and_more),
      sim_test(smaller_responder_depth_is_enforced),
      sim_test(queued_read_outlives_a_requester_depth_of_0))
