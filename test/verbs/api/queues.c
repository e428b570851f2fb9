/* SPDX-License-Identifier: BSD-3-Clause */
/* What the verbs add to the transport's queues: batches, extended CQs, and naming a window. */
#include <time.h>

#include "fixture.h"

static int post_batch(struct endpoint *ep, unsigned int count, unsigned int flags)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(ep->qp);

	ibv_wr_start(qp);
	for (unsigned int i = 0; i < count; i++) {
		qp->wr_flags = flags;
		ibv_wr_rdma_write(qp, ep->peer.key, ep->peer.addr);
		ibv_wr_set_sge(qp, ep->mr->lkey, (uintptr_t)ep->buffer, 8);
	}
	return ibv_wr_complete(qp);
}

/* Fills a's send queue, and returns once all of that has completed on an extended CQ. */
static struct ibv_cq_ex *complete_a_full_queue(struct pair *pair)
{
	struct ibv_cq *old = pair->a.send_cq;
	struct ibv_cq_ex *cq = ibv_create_cq_ex(
		pair->a.context,
		&(struct ibv_cq_init_attr_ex){
			.cqe = DEPTH,
			.wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |
				    IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK});

	assert_non_null(cq);
	pair->a.send_cq = ibv_cq_ex_to_cq(cq);
	pair_reconnect(pair, IBV_QPT_RC);
	assert_ok(ibv_destroy_cq(old));
	assert_ok(post_batch(&pair->a, 2, 0));
	assert_ok(post_batch(&pair->a, DEPTH - 2, IBV_SEND_SIGNALED));
	/* The writes' ACKs arrive before the second of these messages. */
	exchange(&pair->b, &pair->a);
	exchange(&pair->b, &pair->a);
	return cq;
}

static void extended_poll_frees_slots_for_a_batch(void **state)
{
	struct pair *pair = *state;
	struct ibv_cq_ex *cq = complete_a_full_queue(pair);

	assert_int_equal(post_batch(&pair->a, 1, 0), ENOMEM);
	assert_ok(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}));
	assert_ok(ibv_next_poll(cq));
	ibv_end_poll(cq);
	assert_int_equal(post_batch(&pair->a, 5, 0), ENOMEM);
	assert_ok(post_batch(&pair->a, 4, 0));
	assert_int_equal(post_batch(&pair->a, 1, 0), ENOMEM);
}

static uint64_t unix_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_REALTIME, &time);
	return time.tv_sec * SECONDS + time.tv_nsec;
}

static void timestamps_stay_and_agree(void **state)
{
	uint64_t began = unix_ns();
	struct ibv_cq_ex *cq = complete_a_full_queue(*state);
	uint64_t ended = unix_ns();
	uint64_t offset = 0, previous = 0;

	for (unsigned int i = 0; i < DEPTH - 2; i++) {
		uint64_t device, wall;

		assert_ok(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}));
		device = ibv_wc_read_completion_ts(cq);
		wall = ibv_wc_read_completion_wallclock_ns(cq);
		for (unsigned int again = 0; again < 100; again++) {
			assert_int_equal(ibv_wc_read_completion_ts(cq), device);
			assert_int_equal(ibv_wc_read_completion_wallclock_ns(cq), wall);
		}
		ibv_end_poll(cq);
		if (i == 0)
			offset = wall - device;
		assert_int_equal(wall - device, offset);
		assert_true(device >= previous);
		assert_in_range(wall, began - MS, ended + MS);
		previous = device;
	}
}

enum bind_call {
	BY_POST_SEND,
	BY_WR_BIND_MW,
	BY_BIND_MW,
};

static void bind_with_key(struct endpoint *ep, enum bind_call call, struct ibv_mw *window,
			  uint32_t key)
{
	struct ibv_mw_bind_info info = {ep->mr, (uintptr_t)ep->buffer, PAGE,
					IBV_ACCESS_REMOTE_WRITE};
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(ep->qp);

	if (call == BY_POST_SEND) {
		assert_ok(post_wr(ep->qp, &(struct ibv_send_wr){.opcode = IBV_WR_BIND_MW,
								.send_flags = IBV_SEND_SIGNALED,
								.bind_mw = {window, key, info}}));
	} else if (call == BY_WR_BIND_MW) {
		ibv_wr_start(qp);
		qp->wr_flags = IBV_SEND_SIGNALED;
		ibv_wr_bind_mw(qp, window, key, &info);
		assert_ok(ibv_wr_complete(qp));
	} else {
		window->rkey = key - 1;
		assert_ok(ibv_bind_mw(ep->qp, window,
				      &(struct ibv_mw_bind){0, IBV_SEND_SIGNALED, info}));
	}
	assert_succeeds(ep->send_cq);
}

static enum ibv_wc_status write_through(struct endpoint *ep, uint32_t key)
{
	ep->peer.key = key;
	post(ep, IBV_WR_RDMA_WRITE, 0, 8);
	return next_completion(ep->send_cq).status;
}

static void bind_takes_only_the_low_byte_of_its_key(void **state)
{
	struct pair *pair = *state;

	for (enum bind_call call = BY_POST_SEND; call <= BY_BIND_MW; call++) {
		enum ibv_mw_type type = call == BY_BIND_MW ? IBV_MW_TYPE_1 : IBV_MW_TYPE_2;
		struct ibv_mw *window = ibv_alloc_mw(pair->b.pd, type);
		struct ibv_mw *other = ibv_alloc_mw(pair->b.pd, type);
		uint32_t own_key = (window->rkey & ~0xffU) | 17;
		uint32_t other_key = (other->rkey & ~0xffU) | 17;

		runner_case("call %d", call);
		pair_reconnect(pair, IBV_QPT_RC);
		bind_with_key(&pair->b, call, window, other_key);
		assert_int_equal(write_through(&pair->a, own_key), IBV_WC_SUCCESS);
		assert_true(has_pattern(pair->b.buffer, pair->a.seed, 0, 8));
		assert_int_equal(write_through(&pair->a, other_key), IBV_WC_REM_ACCESS_ERR);
		assert_ok(ibv_dealloc_mw(window));
		assert_ok(ibv_dealloc_mw(other));
	}
}

static void bind_without_a_window_is_refused(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(ep->qp);

	assert_int_equal(post_wr(ep->qp, &(struct ibv_send_wr){.opcode = IBV_WR_BIND_MW}), EINVAL);
	ibv_wr_start(qp);
	ibv_wr_bind_mw(qp, NULL, 0, &(struct ibv_mw_bind_info){0});
	assert_int_equal(ibv_wr_complete(qp), EINVAL);
}

TOPIC("queues", pair_test(extended_poll_frees_slots_for_a_batch),
      pair_test(timestamps_stay_and_agree), pair_test(bind_takes_only_the_low_byte_of_its_key),
      pair_test(bind_without_a_window_is_refused))
