/* SPDX-License-Identifier: BSD-3-Clause */
/* Each limit that ibv_query_device states is reached, and one more is refused. */
#include <sys/mman.h>

#include "fixture.h"

static struct ibv_device_attr limits_of(const struct endpoint *ep)
{
	struct ibv_device_attr attr;

	assert_ok(ibv_query_device(ep->context, &attr));
	return attr;
}

static struct ibv_qp *create_qp(struct endpoint *ep, struct ibv_cq *cq, enum ibv_qp_type type,
				struct ibv_qp_cap cap)
{
	return ibv_create_qp(
		ep->pd,
		&(struct ibv_qp_init_attr){
			.send_cq = cq, .recv_cq = cq, .srq = ep->srq, .cap = cap, .qp_type = type});
}

static struct ibv_qp *create_failed_qp(struct endpoint *ep, struct ibv_cq *cq, uint32_t receives)
{
	struct ibv_qp *qp =
		create_qp(ep, cq, IBV_QPT_UD, (struct ibv_qp_cap){.max_recv_wr = receives});

	assert_non_null(qp);
	assert_ok(ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_INIT, .port_num = 1},
				IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY));
	set_state(qp, IBV_QPS_ERR);
	return qp;
}

/* Each QP has an unread event, which must not make destroying the others slow. */
static void qps_are_limited(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	int count = limits_of(ep).max_qp - 2; /* beside the pair's */
	struct ibv_qp **objects = calloc(count, sizeof(void *));
	struct ibv_qp_cap cap = {0};

	ep->srq = ibv_create_srq(ep->pd, &(struct ibv_srq_init_attr){.attr = {1, 1, 0}});
	for (int i = 0; i < count; i++)
		objects[i] = create_failed_qp(ep, ep->send_cq, 1);
	assert_fails(create_qp(ep, ep->send_cq, IBV_QPT_RC, cap), NULL, ENOMEM);
	assert_true(is_readable(ep->context->async_fd, 0));
	while (count > 0)
		assert_ok(ibv_destroy_qp(objects[--count]));
	assert_false(is_readable(ep->context->async_fd, 0));
	assert_ok(ibv_destroy_srq(ep->srq));
	ep->srq = NULL;
	endpoint_renew(ep, IBV_QPT_RC);
	free(objects);
}

static void regions_and_windows_share_a_limit(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	int count = limits_of(ep).max_mr - 2;
	struct ibv_mr **objects = calloc(count, sizeof(void *));

	for (int i = 0; i < count; i++)
		assert_non_null(objects[i] = ibv_reg_mr(ep->pd, ep->buffer, 8, 0));
	assert_fails(ibv_reg_mr(ep->pd, ep->buffer, 8, 0), NULL, ENOMEM);
	assert_fails(ibv_alloc_mw(ep->pd, IBV_MW_TYPE_2), NULL, ENOMEM);
	assert_ok(ibv_dereg_mr(objects[5]));
	assert_non_null(objects[5] = ibv_reg_mr(ep->pd, ep->buffer, 8, 0));
	while (count > 0)
		assert_ok(ibv_dereg_mr(objects[--count]));
	free(objects);
}

static union ibv_gid gid_of(uint32_t ipv4)
{
	return (union ibv_gid){.global.interface_id = htobe64(UINT64_C(0xffff) << 32 | ipv4)};
}

static void multicast_attachments_are_limited(void **state)
{
	struct endpoint ep;
	int most;

	endpoint_open(&ep, IBV_QPT_UD, 0);
	most = limits_of(&ep).max_total_mcast_qp_attach;
	for (int i = 0; i <= most; i++) {
		union ibv_gid group = gid_of(0xef000000 + i);

		assert_int_equal(ibv_attach_mcast(ep.qp, &group, 0), i < most ? 0 : ENOMEM);
	}
	assert_ok(ibv_close_device(ep.context));
}

/* On the local device, every address is a neighbour. The endpoint's own handle takes one. */
static void neighbours_are_limited(void **state)
{
	struct ibv_ah_attr path;
	struct endpoint ep;

	endpoint_open(&ep, IBV_QPT_UD, 0);
	path = local_path(ep.context);
	for (uint32_t i = 1; i < 131072; i++) {
		path.grh.dgid = gid_of(0x0a000000 + i);
		assert_non_null(ibv_create_ah(ep.pd, &path));
	}
	path.grh.dgid = gid_of(0x0b000001);
	assert_fails(ibv_create_ah(ep.pd, &path), NULL, ENOBUFS);
	assert_ok(ibv_close_device(ep.context));
}

/* Closing the context destroys all these objects. */
static void only_memory_limits_cqs_domains_and_handles(void **state)
{
	struct endpoint ep;
	struct ibv_device_attr limits;
	struct ibv_ah_attr path;

	endpoint_open(&ep, IBV_QPT_UD, 0);
	limits = limits_of(&ep);
	path = local_path(ep.context);
	for (unsigned int i = short_or_full(limits.max_qp, limits.max_cq); i > 0; i--) {
		assert_non_null(ibv_create_cq(ep.context, 1, NULL, NULL, 0));
		assert_non_null(ibv_alloc_pd(ep.context));
		assert_non_null(ibv_create_ah(ep.pd, &path));
		assert_non_null(
			ibv_create_srq(ep.pd, &(struct ibv_srq_init_attr){.attr = {1, 1, 0}}));
	}
	assert_ok(ibv_close_device(ep.context));
}

static void queues_are_as_deep_as_stated(void **state)
{
	struct pair *pair = *state;
	struct endpoint *ep = &pair->a;
	struct ibv_device_attr limits = limits_of(ep);
	uint32_t depth = limits.max_qp_wr;
	struct ibv_cq *cq = ibv_create_cq(ep->context, limits.max_cqe, NULL, NULL, 0);
	struct ibv_send_wr send = {.opcode = IBV_WR_SEND};
	struct ibv_recv_wr receive = {0}, *bad;

	assert_non_null(cq);
	assert_fails(ibv_create_cq(ep->context, limits.max_cqe + 1, NULL, NULL, 0), NULL, EINVAL);
	assert_fails(create_qp(ep, cq, IBV_QPT_RC, (struct ibv_qp_cap){.max_send_wr = depth + 1}),
		     NULL, EINVAL);
	assert_fails(create_qp(ep, cq, IBV_QPT_RC, (struct ibv_qp_cap){.max_recv_wr = depth + 1}),
		     NULL, EINVAL);
	assert_ok(ibv_destroy_qp(ep->qp));
	ep->qp = create_qp(ep, cq, IBV_QPT_RC, (struct ibv_qp_cap){depth, depth, 1, 1, 0});
	endpoint_renew(&pair->b, IBV_QPT_RC);
	endpoint_connect(ep, endpoint_info(&pair->b));
	/* The peer is not connected, so nothing completes. */
	for (uint32_t i = 0; i <= depth; i++) {
		assert_int_equal(post_wr(ep->qp, &send), i < depth ? 0 : ENOMEM);
		assert_int_equal(ibv_post_recv(ep->qp, &receive, &bad), i < depth ? 0 : ENOMEM);
	}
	endpoint_renew(ep, IBV_QPT_RC);
	assert_ok(ibv_destroy_cq(cq));
}

/* Every entry of both lists names the same memory, so that little is needed. */
static void the_longest_message_arrives(void **state)
{
	struct pair *pair = *state;
	struct ibv_sge sges[2][32];
	struct ibv_send_wr send = {.sg_list = sges[0],
				   .num_sge = COUNT_OF(*sges),
				   .opcode = IBV_WR_SEND,
				   .send_flags = IBV_SEND_SIGNALED};
	struct ibv_recv_wr receive = {.sg_list = sges[1], .num_sge = COUNT_OF(*sges)}, *bad;
	struct ibv_qp_cap cap = {1, 1, COUNT_OF(*sges), COUNT_OF(*sges), 0};
	struct endpoint *endpoints[] = {&pair->a, &pair->b};
	struct ibv_port_attr port;
	struct ibv_mr *mrs[2];
	uint32_t part;

	assert_ok(ibv_query_port(pair->a.context, 1, &port));
	assert_int_equal(limits_of(&pair->a).max_sge, COUNT_OF(*sges));
	part = port.max_msg_sz / COUNT_OF(*sges);
	for (unsigned int i = 0; i < 2; i++) {
		assert_non_null(
			mrs[i] = ibv_reg_mr(endpoints[i]->pd, map_pages(part), part, ALL_ACCESS));
		FOR_EACH (sge, sges[i])
			*sge = (struct ibv_sge){(uintptr_t)mrs[i]->addr, part, mrs[i]->lkey};
		assert_ok(ibv_destroy_qp(endpoints[i]->qp));
		endpoints[i]->qp = create_qp(endpoints[i], endpoints[i]->send_cq, IBV_QPT_RC, cap);
	}
	endpoint_connect(&pair->a, endpoint_info(&pair->b));
	endpoint_connect(&pair->b, endpoint_info(&pair->a));
	fill_pattern((uint8_t *)mrs[0]->addr + part - PAGE, 3, PAGE);
	assert_ok(ibv_post_recv(pair->b.qp, &receive, &bad));
	sges[0][0].length++;
	assert_int_equal(post_wr(pair->a.qp, &send), EINVAL);
	sges[0][0].length--;
	assert_ok(post_wr(pair->a.qp, &send));
	assert_int_equal(assert_succeeds(pair->b.send_cq).byte_len, UINT32_C(1) << 31);
	assert_memory_equal(mrs[0]->addr, mrs[1]->addr, part);
	FOR_EACH (mr, mrs) {
		munmap((*mr)->addr, part);
		assert_ok(ibv_dereg_mr(*mr));
	}
}

/* A walk of the CQ for each QP, or of the QPs for each handle, would take minutes. */
static void many_qps_go_with_their_completions_unread(void **state)
{
	enum {
		QPS = 16384,
		RECEIVES = 32,
		HANDLES = 65536
	};
	static struct ibv_qp *objects[QPS];
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct ibv_cq *cq = ibv_create_cq(ep->context, QPS * RECEIVES, NULL, NULL, 0);
	struct ibv_ah_attr path = local_path(ep->context);
	struct ibv_recv_wr receive = {0}, *bad;

	FOR_EACH (qp, objects) {
		*qp = create_failed_qp(ep, cq, RECEIVES);
		for (unsigned int i = 0; i < RECEIVES; i++)
			assert_ok(ibv_post_recv(*qp, &receive, &bad));
	}
	for (unsigned int i = 0; i < HANDLES; i++)
		assert_ok(ibv_destroy_ah(ibv_create_ah(ep->pd, &path)));
	FOR_EACH (qp, objects) {
		assert_int_equal(assert_completes(cq, IBV_WC_WR_FLUSH_ERR).qp_num, (*qp)->qp_num);
		assert_ok(ibv_destroy_qp(*qp));
	}
	assert_empty(cq);
	assert_ok(ibv_destroy_cq(cq));
}

TOPIC("limits", pair_test(qps_are_limited), pair_test(regions_and_windows_share_a_limit),
      cmocka_unit_test(multicast_attachments_are_limited), cmocka_unit_test(neighbours_are_limited),
      cmocka_unit_test(only_memory_limits_cqs_domains_and_handles),
      pair_test(queues_are_as_deep_as_stated), pair_test(the_longest_message_arrives),
      pair_test(many_qps_go_with_their_completions_unread))
