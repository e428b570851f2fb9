/* SPDX-License-Identifier: BSD-3-Clause */
/* How each verb fails, what the device lacks, and what it says of its limits. */
#include <sys/mman.h>

#include "fixture.h"

static const union ibv_gid group = {.raw = {[10] = 0xff, 0xff, 239, 1, 2, 3}};

static void objects_in_use_are_busy(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;

	assert_int_equal(ibv_dealloc_pd(ep->pd), EBUSY);
	assert_int_equal(ibv_destroy_cq(ep->send_cq), EBUSY);
	assert_int_equal(ibv_destroy_comp_channel(ep->channel), EBUSY);
	assert_int_equal(ibv_attach_mcast(ep->qp, &group, 0), EINVAL);
	endpoint_renew(ep, IBV_QPT_UD);
	assert_int_equal(ibv_detach_mcast(ep->qp, &group, 0), EINVAL);
	assert_ok(ibv_attach_mcast(ep->qp, &group, 0));
	assert_int_equal(ibv_destroy_qp(ep->qp), EBUSY);
	assert_ok(ibv_detach_mcast(ep->qp, &group, 0));
}

static struct ibv_pd *parent_of(struct ibv_pd *pd, struct ibv_td *td)
{
	return ibv_alloc_parent_domain(pd->context,
				       &(struct ibv_parent_domain_init_attr){.pd = pd, .td = td});
}

static void parent_domain_and_its_parts_are_busy_while_in_use(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct ibv_td *td = ibv_alloc_td(ep->context, &(struct ibv_td_init_attr){0});
	struct ibv_pd *pd = ibv_alloc_pd(ep->context);
	struct ibv_pd *parent = parent_of(pd, td);
	struct ibv_cq_init_attr_ex init = {
		.cqe = 1, .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD, .parent_domain = pd};
	struct ibv_mr *mr = ibv_reg_mr(parent, ep->buffer, PAGE, 0);
	struct ibv_cq_ex *cq;

	assert_fails(parent_of(parent, NULL), NULL, EINVAL);
	assert_fails(ibv_create_cq_ex(ep->context, &init), NULL, EINVAL);
	assert_int_equal(ibv_dealloc_pd(parent), EBUSY);
	assert_ok(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_PD, ep->pd, NULL, 0, 0));
	init.parent_domain = parent;
	cq = ibv_create_cq_ex(ep->context, &init);
	assert_int_equal(ibv_dealloc_pd(parent), EBUSY);
	assert_ok(ibv_destroy_cq(ibv_cq_ex_to_cq(cq)));
	assert_int_equal(ibv_dealloc_pd(pd), EBUSY);
	assert_int_equal(ibv_dealloc_td(td), EBUSY);
	assert_ok(ibv_dealloc_pd(parent));
	assert_ok(ibv_dealloc_td(td));
	assert_ok(ibv_dealloc_pd(pd));
	assert_ok(ibv_dereg_mr(mr));
}

static void parent_domain_stands_for_its_protection_domain(void **state)
{
	struct pair *pair = *state;
	struct ibv_pd *parent = parent_of(pair->b.pd, NULL);
	struct ibv_mr *mr = ibv_reg_mr(parent, pair->b.buffer, PAGE, ALL_ACCESS);

	pair->a.peer.key = mr->rkey;
	post(&pair->a, IBV_WR_RDMA_WRITE, 0, 8);
	assert_succeeds(pair->a.send_cq);
	assert_true(has_pattern(pair->b.buffer, pair->a.seed, 0, 8));
	assert_ok(ibv_dereg_mr(mr));
	assert_ok(ibv_dealloc_pd(parent));
}

static void queries_refuse_what_is_not_there(void **state)
{
	struct ibv_context *context = ((struct pair *)*state)->a.context;
	struct ibv_gid_entry entries[8];
	struct ibv_port_attr port;
	union ibv_gid gid;

	assert_int_equal(ibv_query_port(context, 0, &port), EINVAL);
	assert_int_equal(ibv_query_port(context, 2, &port), EINVAL);
	assert_ok(ibv_query_port(context, 1, &port));
	assert_int_equal(ibv_query_gid(context, 1, port.gid_tbl_len, &gid), -1);
	assert_int_equal(ibv_query_gid(context, 1, -1, &gid), -1);
	assert_ok(ibv_query_gid(context, 1, port.gid_tbl_len - 1, &gid));
	assert_memory_equal(&gid, &(union ibv_gid){0}, sizeof(gid));
	assert_int_equal(ibv_query_gid_ex(context, 1, port.gid_tbl_len - 1, entries, 0), ENODATA);
	assert_int_equal(ibv_query_gid_table(context, entries, 1, 0), -EINVAL);
	assert_in_range(ibv_query_gid_table(context, entries, COUNT_OF(entries), 0), 2, 8);
	assert_int_equal(entries[GID_INDEX].gid_type, IBV_GID_TYPE_ROCE_V2);
	assert_int_equal(ibv_query_pkey(context, 1, 1, &(__be16){0}), -1);
}

static void advertised_limits_are_the_real_ones(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct ibv_qp_init_attr_ex init = qp_init_for(ep, IBV_QPT_RC);
	uint32_t *const caps[] = {&init.cap.max_send_wr, &init.cap.max_recv_wr,
				  &init.cap.max_send_sge, &init.cap.max_recv_sge};
	struct ibv_srq_init_attr srq = {.attr.max_sge = 1};
	struct ibv_device_attr device;

	assert_ok(ibv_query_device(ep->context, &device));
	FOR_EACH (cap, caps) {
		struct ibv_qp *qp;

		init = qp_init_for(ep, IBV_QPT_RC);
		**cap = (cap - caps < 2 ? device.max_qp_wr : device.max_sge) + 1;
		assert_fails(ibv_create_qp_ex(ep->context, &init), NULL, EINVAL);
		--**cap;
		assert_non_null(qp = ibv_create_qp_ex(ep->context, &init));
		assert_ok(ibv_destroy_qp(qp));
	}
	assert_fails(ibv_create_cq(ep->context, device.max_cqe + 1, NULL, NULL, 0), NULL, EINVAL);
	assert_fails(ibv_create_cq(ep->context, 0, NULL, NULL, 0), NULL, EINVAL);
	assert_fails(ibv_create_cq(ep->context, -1, NULL, NULL, 0), NULL, EINVAL);
	assert_fails(ibv_create_cq(ep->context, 1, NULL, NULL, ep->context->num_comp_vectors), NULL,
		     EINVAL);
	assert_fails(ibv_create_srq(ep->pd, &srq), NULL, EINVAL);
	srq.attr.max_wr = device.max_srq_wr + 1;
	assert_fails(ibv_create_srq(ep->pd, &srq), NULL, EINVAL);
}

static void queues_may_be_empty_or_full(void **state)
{
	struct pair *pair = *state;
	struct ibv_qp_init_attr_ex init = qp_init_for(&pair->b, IBV_QPT_RC);
	struct ibv_send_wr wr = {.opcode = IBV_WR_SEND};
	struct ibv_recv_wr receive = {0}, *bad;

	init.cap = (struct ibv_qp_cap){0};
	assert_ok(ibv_destroy_qp(pair->b.qp));
	assert_non_null(pair->b.qp = ibv_create_qp_ex(pair->b.context, &init));
	assert_int_equal(post_wr(pair->b.qp, &wr), EINVAL);
	assert_int_equal(ibv_post_recv(pair->b.qp, &receive, &bad), EINVAL);
	endpoint_renew(&pair->a, IBV_QPT_RC);
	endpoint_connect(&pair->a, endpoint_info(&pair->b));
	endpoint_connect(&pair->b, endpoint_info(&pair->a));
	assert_int_equal(post_wr(pair->b.qp, &wr), ENOMEM);
	for (unsigned int i = 0; i < DEPTH; i++) {
		assert_ok(post_wr(pair->a.qp, &wr));
		post_recv(&pair->a, 0, 8);
	}
	assert_int_equal(post_wr(pair->a.qp, &wr), ENOMEM);
	assert_int_equal(ibv_post_recv(pair->a.qp, &receive, &bad), ENOMEM);
	set_state(pair->a.qp, IBV_QPS_ERR);
	for (unsigned int i = 0; i < DEPTH; i++) {
		assert_completes(pair->a.send_cq, IBV_WC_WR_FLUSH_ERR);
		assert_completes(pair->a.recv_cq, IBV_WC_WR_FLUSH_ERR);
	}
}

static void bad_transition_changes_nothing(void **state)
{
	const int to_init = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
	struct pair *pair = *state;
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_RTS, .port_num = 2};
	struct ibv_qp *qp = pair->a.qp;

	set_state(qp, IBV_QPS_RESET);
	assert_int_equal(ibv_modify_qp(qp, &attr, IBV_QP_STATE), EINVAL);
	attr.qp_state = IBV_QPS_INIT;
	assert_int_equal(ibv_modify_qp(qp, &attr, to_init), EINVAL);
	attr.port_num = 1;
	assert_int_equal(ibv_modify_qp(qp, &attr, to_init & ~IBV_QP_PORT), EINVAL);
	assert_int_equal(ibv_modify_qp(qp, &attr, to_init | IBV_QP_QKEY), EINVAL);
	attr.qp_state = 256 + IBV_QPS_INIT;
	assert_int_equal(ibv_modify_qp(qp, &attr, to_init), EINVAL);
	assert_int_equal(qp->state, IBV_QPS_RESET);
	assert_int_equal(state_of(qp), IBV_QPS_RESET);

	struct ibv_ah_attr path = local_path(qp->context);

	endpoint_connect(&pair->a, endpoint_info(&pair->b));
	exchange(&pair->a, &pair->b);
	assert_ok(ibv_query_qp(qp, &attr, ~0, &(struct ibv_qp_init_attr){0}));
	assert_int_equal(attr.dest_qp_num, pair->b.qp->qp_num);
	assert_int_equal(attr.path_mtu, IBV_MTU_4096);
	assert_int_equal(attr.timeout, pair->a.timeout);
	assert_int_equal(attr.ah_attr.grh.sgid_index, GID_INDEX);
	assert_int_equal(attr.ah_attr.grh.hop_limit, path.grh.hop_limit);
	assert_memory_equal(attr.ah_attr.grh.dgid.raw, path.grh.dgid.raw, 16);
	assert_true(attr.ah_attr.is_global && attr.ah_attr.port_num == 1);
	assert_int_equal(attr.cap.max_send_wr, DEPTH);
}

static void roce_needs_a_global_route(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct ibv_ah_attr good = local_path(ep->context), paths[] = {good, good, good};

	paths[0].is_global = 0;
	paths[1].port_num = 2;
	paths[2].grh.sgid_index = UINT8_MAX;
	FOR_EACH (path, paths)
		assert_fails(ibv_create_ah(ep->pd, path), NULL, EINVAL);
}

static void what_the_device_lacks_is_not_supported(void **state)
{
	static const enum ibv_qp_type types[] = {IBV_QPT_RAW_PACKET, IBV_QPT_DRIVER};
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct ibv_context *context = ep->context;
	struct ibv_qp_init_attr_ex init = qp_init_for(ep, IBV_QPT_UD);

	init.send_ops_flags |= IBV_QP_EX_WITH_RDMA_READ;
	assert_fails(ibv_create_qp_ex(context, &init), NULL, EOPNOTSUPP);
	FOR_EACH (type, types) {
		init = qp_init_for(ep, *type);
		assert_fails(ibv_create_qp_ex(context, &init), NULL, EOPNOTSUPP);
	}
	assert_fails(ibv_alloc_dm(context, &(struct ibv_alloc_dm_attr){0}), NULL, EOPNOTSUPP);
	assert_fails(ibv_create_wq(context, &(struct ibv_wq_init_attr){0}), NULL, EOPNOTSUPP);
	assert_fails(ibv_create_flow(ep->qp, &(struct ibv_flow_attr){0}), NULL, EOPNOTSUPP);
	assert_fails(ibv_alloc_null_mr(ep->pd), NULL, EOPNOTSUPP);
	assert_fails(ibv_import_pd(context, ep->pd->handle), NULL, EOPNOTSUPP);
	assert_fails(ibv_reg_dmabuf_mr(ep->pd, 0, PAGE, 0, -1, 0), NULL, EOPNOTSUPP);
	assert_fails(ibv_create_cq_ex(context,
				      &(struct ibv_cq_init_attr_ex){
					      .cqe = 1, .wc_flags = IBV_WC_EX_WITH_CVLAN}),
		     NULL, EOPNOTSUPP);
	assert_int_equal(ibv_modify_cq(ep->send_cq, &(struct ibv_modify_cq_attr){0}), EOPNOTSUPP);
	assert_int_equal(ibv_query_ece(ep->qp, &(struct ibv_ece){0}), EOPNOTSUPP);
}

static void abandon_a_context(struct endpoint *peer)
{
	struct endpoint ep;

	endpoint_open(&ep, IBV_QPT_UD, 0);
	assert_ok(ibv_attach_mcast(ep.qp, &group, 0));
	assert_non_null(ibv_alloc_mw(ep.pd, IBV_MW_TYPE_2));
	ep.srq = ibv_create_srq(ep.pd, &(struct ibv_srq_init_attr){.attr = {8, 1, 0}});
	ep.qp = NULL;
	endpoint_renew(&ep, IBV_QPT_RC);
	endpoint_renew(peer, IBV_QPT_RC);
	endpoint_connect(&ep, endpoint_info(peer));
	endpoint_connect(peer, endpoint_info(&ep));
	assert_ok(ibv_req_notify_cq(ep.recv_cq, false));
	exchange(peer, &ep);
	post(&ep, IBV_WR_RDMA_READ, 0, BUFFER);
	assert_ok(ibv_close_device(ep.context));
	assert_ok(ibv_destroy_comp_channel(ep.channel));
	assert_ok(munmap(ep.buffer, BUFFER));
}

static void closing_a_context_destroys_what_is_left(void **state)
{
	struct endpoint *peer = &((struct pair *)*state)->a;
	size_t heap;

	peer->timeout = 8;
	abandon_a_context(peer);
	post(peer, IBV_WR_RDMA_WRITE, 0, 8);
	assert_completes(peer->send_cq, IBV_WC_RETRY_EXC_ERR);
	peer->timeout = 20;
	heap = runner_memory("VmData");
	for (unsigned int i = 0; i < 100; i++)
		abandon_a_context(peer);
	/* Each context takes more than 50 KiB, so a leak would show. */
	assert_true(runner_memory("VmData") <= heap + (1 << 20));
}

/* Python's garbage collector destroys objects in any order. */
static void objects_may_be_destroyed_after_their_context(void **state)
{
	struct ibv_mw *mw;
	struct endpoint ep;

	endpoint_open(&ep, IBV_QPT_UD, 0);
	endpoint_connect(&ep, endpoint_info(&ep));
	mw = ibv_alloc_mw(ep.pd, IBV_MW_TYPE_2);
	assert_ok(ibv_close_device(ep.context));
	assert_fails(ibv_reg_mr(ep.pd, ep.buffer, PAGE, 0), NULL, EIO);
	assert_int_equal(ibv_resize_cq(ep.send_cq, 1), EIO);
	assert_ok(ibv_dealloc_pd(ep.pd));
	assert_ok(ibv_destroy_cq(ep.send_cq));
	assert_ok(ibv_destroy_comp_channel(ep.channel));
	assert_ok(ibv_destroy_cq(ep.recv_cq));
	assert_ok(ibv_destroy_qp(ep.qp));
	assert_ok(ibv_destroy_ah(ep.ah));
	assert_ok(ibv_dereg_mr(ep.mr));
	assert_ok(ibv_dealloc_mw(mw));
}

TOPIC("objects", pair_test(objects_in_use_are_busy), pair_test(queries_refuse_what_is_not_there),
      pair_test(parent_domain_and_its_parts_are_busy_while_in_use),
      pair_test(parent_domain_stands_for_its_protection_domain),
      pair_test(advertised_limits_are_the_real_ones), pair_test(queues_may_be_empty_or_full),
      pair_test(bad_transition_changes_nothing), pair_test(roce_needs_a_global_route),
      pair_test(what_the_device_lacks_is_not_supported),
      pair_test(objects_may_be_destroyed_after_their_context),
      pair_test(closing_a_context_destroys_what_is_left))
