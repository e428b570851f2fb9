/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP that is reset takes its completions out of a CQ that others share, however long that is. */
#include "sim.h"

#define QPS 40
#define DEPTH 1500
#define STEPS 6000

struct shared_cq {
	struct uroce_cq *cq;
	struct uroce_qp *qps[QPS];
	uint64_t last_id;
	/* What the CQ must hold, oldest first. An id's remainder is its QP's index. */
	uint64_t ids[DEPTH];
	unsigned int count;
};

static void reset_and_fail(struct uroce_qp *qp)
{
	static const enum uroce_qp_state states[] = {UROCE_QP_RESET, UROCE_QP_INIT, UROCE_QP_ERROR};

	FOR_EACH (state, states)
		assert_ok(uroce_qp_modify(
			qp, &(struct uroce_qp_attr){.state = *state},
			UROCE_QP_ATTR_STATE |
				(*state == UROCE_QP_INIT ? UROCE_QP_ATTR_ACCESS : 0)));
}

/* A receive for a QP in the error state completes at once. */
static void add_completion(struct shared_cq *shared, unsigned int index)
{
	uint64_t id = ++shared->last_id * QPS + index;

	assert_ok(uroce_post_recv(shared->qps[index], &(struct uroce_recv_wr){.wr_id = id}));
	shared->ids[shared->count++] = id;
}

static void reset_qp(struct shared_cq *shared, unsigned int index)
{
	unsigned int kept = 0;

	reset_and_fail(shared->qps[index]);
	for (unsigned int i = 0; i < shared->count; i++)
		if (shared->ids[i] % QPS != index)
			shared->ids[kept++] = shared->ids[i];
	shared->count = kept;
}

static void poll_some(struct shared_cq *shared, unsigned int max)
{
	static struct uroce_wc wcs[DEPTH];
	unsigned int count = max < shared->count ? max : shared->count;

	assert_int_equal(uroce_cq_poll(shared->cq, wcs, max), count);
	for (unsigned int i = 0; i < count; i++)
		assert_int_equal(wcs[i].wr_id, shared->ids[i]);
	shared->count -= count;
	memmove(shared->ids, shared->ids + count, shared->count * sizeof(*shared->ids));
}

static void run_step(struct sim_node *node, struct shared_cq *shared, uint64_t *seed)
{
	unsigned int choice = random_below(seed, 100);

	if (choice < 45) {
		for (unsigned int n = random_below(seed, 100); n != 0 && shared->count < DEPTH; n--)
			add_completion(shared, random_below(seed, QPS));
	} else if (choice < 70) {
		node->heap.fail_at = choice == 45 ? node->heap.allocations + 1 : 0;
		reset_qp(shared, random_below(seed, QPS));
		node->heap.fail_at = 0;
	} else if (choice < 71) {
		FOR_EACH (qp, shared->qps)
			reset_qp(shared, qp - shared->qps);
	} else if (choice < 72) {
		assert_ok(uroce_cq_resize(shared->cq, shared->count ?: 1));
		assert_ok(uroce_cq_resize(shared->cq, DEPTH));
	} else {
		poll_some(shared, random_below(seed, choice == 99 ? DEPTH : 30));
	}
	assert_int_equal(uroce_cq_has(shared->cq, false), shared->count != 0);
}

static void reset_purges_only_its_own_completions_and_frees_their_room(void **state)
{
	struct sim_node *a = ((struct sim *)*state)->a;
	struct shared_cq shared = {0};
	uint64_t seed = 1;

	assert_ok(uroce_cq_create(uroce_device_engine(a->device, 0), DEPTH, &shared.cq));
	FOR_EACH (qp, shared.qps) {
		assert_ok(uroce_qp_create(
			a->pd, &(struct uroce_qp_init){shared.cq, shared.cq, .max_recv_wr = DEPTH},
			qp));
		reset_and_fail(*qp);
	}
	for (unsigned int step = 0; step < STEPS; step++) {
		runner_case("step %u", step);
		run_step(a, &shared, &seed);
	}
	FOR_EACH (qp, shared.qps)
		uroce_qp_destroy(*qp);
	assert_empty(shared.cq);
	assert_ok(uroce_cq_destroy(shared.cq));
}

TOPIC("cq_purge", sim_test(reset_purges_only_its_own_completions_and_frees_their_room))
