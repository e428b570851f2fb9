/* SPDX-License-Identifier: BSD-3-Clause */
/* A slot of a work queue is free when its completion, or a later one of that queue, is polled. */
#include "sim.h"

#define DEPTH 4
/* More entries than a CQ searches at once when it purges a QP. */
#define LONG_CQ 400

static const enum uroce_qp_type types[] = {UROCE_QP_RC, UROCE_QP_UC, UROCE_QP_UD};

static struct sim *reconnect_shallow(void **state, enum uroce_qp_type type)
{
	struct sim *sim = *state;

	sim->init.max_send_wr = sim->init.max_recv_wr = DEPTH;
	sim_reconnect_as(sim, type);
	return sim;
}

static struct uroce_send_wr empty_send(const struct sim_endpoint *ep, unsigned int flags)
{
	return (struct uroce_send_wr){.opcode = UROCE_WR_SEND,
				      .flags = flags,
				      .ah = ep->ah,
				      .remote_qpn = ep->peer_qpn,
				      .remote_key = SIM_QKEY};
}

/* These two post until the queue refuses, and return how many it took. */
static unsigned int fill_sends(struct sim_endpoint *ep, unsigned int flags)
{
	struct uroce_send_wr wr = empty_send(ep, flags);
	unsigned int count = 0;
	int error;

	while ((error = uroce_post_send(ep->qp, &wr)) == 0)
		assert_true(++count <= LONG_CQ);
	assert_int_equal(error, -ENOMEM);
	return count;
}

static unsigned int fill_receives(struct sim_endpoint *ep)
{
	struct uroce_sge sge = sim_sge(ep->node, 0, 2 * SIM_MTU);
	struct uroce_recv_wr wr = {0, &sge, 1};
	struct uroce_srq *srq = ep->node->srq;
	unsigned int count = 0;
	int error;

	while ((error = srq ? uroce_post_srq_recv(srq, &wr) : uroce_post_recv(ep->qp, &wr)) == 0)
		assert_true(++count <= LONG_CQ);
	assert_int_equal(error, -ENOMEM);
	return count;
}

static void poll_exactly(struct uroce_cq *cq, unsigned int count)
{
	static struct uroce_wc wcs[LONG_CQ];

	assert_int_equal(uroce_cq_poll(cq, wcs, count), count);
}

static void each_poll_frees_one_slot(void **state)
{
	FOR_EACH (type, types) {
		struct sim *sim = reconnect_shallow(state, *type);
		struct sim_endpoint *a = sim->a->ep, *b = sim->b->ep;

		runner_case("%s", uroce_qp_type_name(*type));
		assert_int_equal(fill_receives(b), DEPTH);
		assert_int_equal(fill_sends(a, UROCE_SEND_SIGNALED), DEPTH);
		for (unsigned int count = 0; count <= DEPTH; count++) {
			sim_settle(sim);
			poll_exactly(a->send_cq, count);
			poll_exactly(b->recv_cq, count);
			assert_int_equal(fill_receives(b), count);
			assert_int_equal(fill_sends(a, UROCE_SEND_SIGNALED), count);
		}
	}
}

static void completion_frees_the_unsignalled_requests_before_it_only(void **state)
{
	FOR_EACH (type, types) {
		struct sim *sim = reconnect_shallow(state, *type);
		struct sim_endpoint *a = sim->a->ep;
		struct uroce_send_wr wrs[] = {empty_send(a, 0), empty_send(a, 0),
					      empty_send(a, UROCE_SEND_SIGNALED), empty_send(a, 0)};

		runner_case("%s", uroce_qp_type_name(*type));
		fill_receives(sim->b->ep);
		assert_ok(uroce_post_sends(a->qp, wrs, DEPTH));
		sim_settle(sim);
		assert_int_equal(sim_status(a).sends_queued, 0);
		assert_int_equal(fill_sends(a, 0), 0);
		poll_exactly(a->send_cq, 1);
		assert_int_equal(uroce_post_sends(a->qp, wrs, DEPTH), -ENOMEM);
		assert_int_equal(fill_sends(a, 0), DEPTH - 1);
	}
}

static void flushed_work_keeps_its_slots_until_polled(void **state)
{
	struct sim *sim = reconnect_shallow(state, UROCE_QP_RC);
	struct sim_endpoint *a = sim->a->ep;

	sim_set_state(a, UROCE_QP_ERROR);
	assert_int_equal(fill_sends(a, 0), DEPTH);
	assert_int_equal(fill_receives(a), DEPTH);
	poll_exactly(a->send_cq, 1);
	poll_exactly(a->recv_cq, 3);
	assert_int_equal(fill_sends(a, 0), 1);
	assert_int_equal(fill_receives(a), 3);
}

/* A QP in the error state, whose work completes at once on `cq`. */
static struct sim_endpoint failed_endpoint(struct sim_node *node, struct uroce_cq *cq,
					   uint32_t depth)
{
	struct uroce_qp_init init = {cq, cq, .max_send_wr = depth, .max_recv_wr = depth,
				     .max_recv_sge = 1};
	struct uroce_qp_attr attr = sim_attr_to(node->peer->ep);
	struct sim_endpoint ep = {.node = node};

	assert_ok(uroce_qp_create(node->pd, &init, &ep.qp));
	assert_ok(uroce_qp_connect(ep.qp, &attr));
	sim_set_state(&ep, UROCE_QP_ERROR);
	return ep;
}

static void shared_and_resized_cq_frees_the_right_queue(void **state)
{
	struct sim_node *a = ((struct sim *)*state)->a;
	struct uroce_cq *cq = a->ep->send_cq;
	struct sim_endpoint one = failed_endpoint(a, cq, DEPTH),
			    other = failed_endpoint(a, cq, DEPTH);

	fill_sends(&one, 0);
	fill_receives(&one);
	fill_sends(&other, 0);
	poll_exactly(cq, 1);
	assert_ok(uroce_cq_resize(cq, 6 * DEPTH));
	poll_exactly(cq, DEPTH);
	assert_int_equal(fill_sends(&other, 0), 0);
	assert_int_equal(fill_receives(&one), 1);
	assert_int_equal(fill_sends(&one, 0), DEPTH);
	uroce_qp_destroy(one.qp);
	poll_exactly(cq, 2);
	assert_int_equal(fill_sends(&other, 0), 2);
	uroce_qp_destroy(other.qp);
}

static void reset_frees_all_slots_and_old_completions_free_no_more(void **state)
{
	struct sim *sim = *state;
	static const uint32_t depths[] = {DEPTH, LONG_CQ};

	assert_ok(uroce_cq_resize(sim->a->ep->send_cq, 4 * LONG_CQ));
	FOR_EACH (depth, depths) {
		struct sim_endpoint ep = failed_endpoint(sim->a, sim->a->ep->send_cq, *depth);
		struct uroce_qp_attr attr = sim_attr_to(sim->b->ep);

		fill_sends(&ep, 0);
		fill_receives(&ep);
		sim_set_state(&ep, UROCE_QP_RESET);
		assert_ok(uroce_qp_connect(ep.qp, &attr));
		assert_int_equal(fill_sends(&ep, 0), *depth);
		assert_int_equal(fill_receives(&ep), *depth);
		assert_empty(sim->a->ep->send_cq);
		assert_int_equal(fill_sends(&ep, 0) + fill_receives(&ep), 0);
		uroce_qp_destroy(ep.qp);
	}
}

/* All of b's shared receives have completed, and none is polled. */
static struct sim *use_up_srq(void **state, uint32_t depth)
{
	struct sim *sim = sim_restart(state, &(struct sim_config){0});

	assert_ok(uroce_srq_create(uroce_device_engine(sim->b->device, 0), sim->b->pd,
				   &(struct uroce_srq_attr){depth, 1, 0}, NULL, &sim->b->srq));
	sim->init.max_send_wr = sim->cq_depth = depth;
	sim_reconnect(sim);
	assert_int_equal(fill_receives(sim->b->ep), depth);
	fill_sends(sim->a->ep, UROCE_SEND_SIGNALED);
	sim_run(sim);
	poll_exactly(sim->a->ep->send_cq, depth);
	assert_int_equal(fill_receives(sim->b->ep), 0);
	return sim;
}

static void shared_receive_keeps_its_slot_through_a_resize(void **state)
{
	struct sim *sim = use_up_srq(state, DEPTH);

	assert_int_equal(uroce_srq_resize(sim->b->srq, DEPTH - 1), -EINVAL);
	assert_ok(uroce_srq_resize(sim->b->srq, DEPTH + 2));
	assert_int_equal(fill_receives(sim->b->ep), 2);
	poll_exactly(sim->b->ep->recv_cq, 3);
	assert_int_equal(fill_receives(sim->b->ep), 3);
}

static void reset_or_destroyed_qp_frees_its_srq_slots_once(void **state)
{
	static const uint32_t depths[] = {DEPTH, LONG_CQ};

	FOR_EACH (depth, depths)
		for (int destroys = 0; destroys <= 1; destroys++) {
			struct sim *sim = use_up_srq(state, *depth);
			struct sim_endpoint *b = sim->b->ep;

			runner_case("depth %u, %s", *depth, destroys ? "destroyed" : "reset");
			poll_exactly(b->recv_cq, 1);
			assert_int_equal(fill_receives(b), 1);
			/* This SEND takes a receive, and never completes it. */
			sim_impersonate(sim->a);
			sim_inject(sim->b, SEND_FIRST, .psn = *depth, .length = SIM_MTU);
			if (destroys) {
				uroce_qp_destroy(b->qp);
				b->qp = NULL;
			} else {
				sim_set_state(b, UROCE_QP_RESET);
			}
			assert_int_equal(fill_receives(b), *depth);
			assert_empty(b->recv_cq);
			assert_int_equal(fill_receives(b), 0);
		}
}

TOPIC("queue_slots", sim_test(each_poll_frees_one_slot),
      sim_test(completion_frees_the_unsignalled_requests_before_it_only),
      sim_test(flushed_work_keeps_its_slots_until_polled),
      sim_test(shared_and_resized_cq_frees_the_right_queue),
      sim_test(reset_frees_all_slots_and_old_completions_free_no_more),
      sim_test(shared_receive_keeps_its_slot_through_a_resize),
      sim_test(reset_or_destroyed_qp_frees_its_srq_slots_once))
