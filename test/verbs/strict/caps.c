/* SPDX-License-Identifier: BSD-3-Clause */
/* The limits of --cap, as test_strict.py sets them. Each is met, and then passed by one. */
#include "fixture.h"

#define MAX_SGE 2
#define MAX_INLINE 8
#define MAX_QP 3
#define MAX_QP_WR 100
#define MAX_MR 4
#define MAX_RD_ATOMIC 2

static struct endpoint ep;

static int setup(void **state)
{
	ep = (struct endpoint){.context = open_device(), .buffer = map_pages(PAGE)};
	assert_non_null(ep.pd = ibv_alloc_pd(ep.context));
	assert_non_null(ep.send_cq = ibv_create_cq(ep.context, 4, NULL, NULL, 0));
	return 0;
}

static int teardown(void **state)
{
	assert_ok(ibv_destroy_cq(ep.send_cq));
	assert_ok(ibv_dealloc_pd(ep.pd));
	return ibv_close_device(ep.context);
}

static struct ibv_qp_init_attr largest_qp(void)
{
	return (struct ibv_qp_init_attr){
		.send_cq = ep.send_cq,
		.recv_cq = ep.send_cq,
		.cap = {MAX_QP_WR, MAX_QP_WR, MAX_SGE, MAX_SGE, MAX_INLINE},
		.qp_type = IBV_QPT_RC,
	};
}

static void device_offers_the_limits(void **state)
{
	struct ibv_device_attr_ex attr;

	assert_ok(ibv_query_device_ex(ep.context, NULL, &attr));
	assert_int_equal(attr.orig_attr.max_sge, MAX_SGE);
	assert_int_equal(attr.orig_attr.max_sge_rd, MAX_SGE);
	assert_int_equal(attr.orig_attr.max_srq_sge, MAX_SGE);
	assert_int_equal(attr.orig_attr.max_qp, MAX_QP);
	assert_int_equal(attr.orig_attr.max_qp_wr, MAX_QP_WR);
	assert_int_equal(attr.orig_attr.max_srq_wr, MAX_QP_WR);
	assert_int_equal(attr.orig_attr.max_mr, MAX_MR);
	assert_int_equal(attr.orig_attr.max_qp_rd_atom, MAX_RD_ATOMIC);
	assert_int_equal(attr.orig_attr.max_qp_init_rd_atom, MAX_RD_ATOMIC);
	assert_int_equal(attr.orig_attr.atomic_cap, IBV_ATOMIC_NONE);
	assert_int_equal(attr.odp_caps.general_caps, 0);
}

static void queues_may_be_no_larger(void **state)
{
	struct ibv_qp_init_attr init = largest_qp();
	uint32_t *sizes[] = {&init.cap.max_send_wr, &init.cap.max_recv_wr, &init.cap.max_send_sge,
			     &init.cap.max_recv_sge, &init.cap.max_inline_data};
	struct ibv_srq_init_attr srq_init = {.attr = {MAX_QP_WR, MAX_SGE, 0}};
	struct ibv_srq *srq = ibv_create_srq(ep.pd, &srq_init);

	assert_non_null(ep.qp = ibv_create_qp(ep.pd, &init));
	assert_int_equal(init.cap.max_inline_data, MAX_INLINE);
	assert_ok(ibv_destroy_qp(ep.qp));
	FOR_EACH (size, sizes) {
		init = largest_qp();
		++**size;
		assert_fails(ibv_create_qp(ep.pd, &init), NULL, EINVAL);
	}
	assert_non_null(srq);
	srq_init.attr.max_wr++;
	assert_int_equal(ibv_modify_srq(srq, &srq_init.attr, IBV_SRQ_MAX_WR), EINVAL);
	assert_fails(ibv_create_srq(ep.pd, &srq_init), NULL, EINVAL);
	srq_init.attr = (struct ibv_srq_attr){1, MAX_SGE + 1, 0};
	assert_fails(ibv_create_srq(ep.pd, &srq_init), NULL, EINVAL);
	assert_ok(ibv_destroy_srq(srq));
}

static void objects_may_be_no_more_at_a_time(void **state)
{
	struct ibv_qp_init_attr init = largest_qp();
	struct ibv_qp *qps[MAX_QP];
	struct ibv_mr *mrs[MAX_MR];

	for (unsigned int round = 0; round < 2; round++) {
		FOR_EACH (qp, qps)
			assert_non_null(*qp = ibv_create_qp(ep.pd, &init));
		FOR_EACH (mr, mrs)
			assert_non_null(*mr = ibv_reg_mr(ep.pd, ep.buffer, PAGE, 0));
		assert_fails(ibv_create_qp(ep.pd, &init), NULL, ENOMEM);
		assert_fails(ibv_reg_mr(ep.pd, ep.buffer, PAGE, 0), NULL, ENOMEM);
		FOR_EACH (qp, qps)
			assert_ok(ibv_destroy_qp(*qp));
		FOR_EACH (mr, mrs)
			assert_ok(ibv_dereg_mr(*mr));
	}
}

static void reads_are_limited_and_atomics_and_paging_refused(void **state)
{
	struct ibv_qp_init_attr init = largest_qp();
	struct ibv_qp_init_attr_ex extended;
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT,
				   .port_num = 1,
				   .qp_access_flags = REMOTE_ACCESS,
				   .path_mtu = IBV_MTU_1024,
				   .ah_attr = local_path(ep.context)};
	const int rtr = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
			IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	const int rts = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
			IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
	struct ibv_send_wr wr;
	struct ibv_sge sge;

	assert_non_null(ep.qp = ibv_create_qp(ep.pd, &init));
	assert_ok(ibv_modify_qp(ep.qp, &attr,
				IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
					IBV_QP_ACCESS_FLAGS));
	attr.dest_qp_num = ep.qp->qp_num;
	for (attr.qp_state = IBV_QPS_RTR; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++) {
		int mask = attr.qp_state == IBV_QPS_RTR ? rtr : rts;

		attr.max_rd_atomic = attr.max_dest_rd_atomic = MAX_RD_ATOMIC + 1;
		assert_int_equal(ibv_modify_qp(ep.qp, &attr, mask), EINVAL);
		attr.max_rd_atomic = attr.max_dest_rd_atomic = MAX_RD_ATOMIC;
		assert_ok(ibv_modify_qp(ep.qp, &attr, mask));
	}
	assert_ok(ibv_query_qp(ep.qp, &attr, IBV_QP_ACCESS_FLAGS, &(struct ibv_qp_init_attr){0}));
	assert_int_equal(attr.qp_access_flags, IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ);
	assert_non_null(ep.mr = ibv_reg_mr(ep.pd, ep.buffer, PAGE, ALL_ACCESS));
	sge = sge_of(&ep, 0, 8);
	wr = wr_of(&ep, IBV_WR_ATOMIC_FETCH_AND_ADD, &sge);
	assert_int_equal(post_wr(ep.qp, &wr), EINVAL);
	ep.recv_cq = ep.send_cq;
	extended = qp_init_for(&ep, IBV_QPT_RC);
	extended.cap = init.cap;
	assert_fails(ibv_create_qp_ex(ep.context, &extended), NULL, EOPNOTSUPP);
	assert_fails(ibv_reg_mr(ep.pd, ep.buffer, PAGE, IBV_ACCESS_ON_DEMAND), NULL, EOPNOTSUPP);
	assert_ok(ibv_dereg_mr(ep.mr));
	assert_ok(ibv_destroy_qp(ep.qp));
}

TOPIC("caps", fixture_test(device_offers_the_limits), fixture_test(queues_may_be_no_larger),
      fixture_test(objects_may_be_no_more_at_a_time),
      fixture_test(reads_are_limited_and_atomics_and_paging_refused))
