/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening, connecting and closing. */
#include <sys/mman.h>
#include <time.h>

#include "fixture.h"

/* Four seconds for each try, so that a loaded machine causes no retry. */
#define LONG_TIMEOUT 20

uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * SECONDS + time.tv_nsec;
}

unsigned int scaled(unsigned int brief, unsigned int full)
{
	return getenv("FULL") != NULL ? full : brief;
}

void *map_pages(size_t length)
{
	void *pages =
		mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_true(pages != MAP_FAILED);
	return pages;
}

struct ibv_context *open_device(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *context = list != NULL && *list != NULL ? ibv_open_device(*list) : NULL;

	assert_non_null(context);
	ibv_free_device_list(list);
	return context;
}

struct ibv_ah_attr path_here(struct ibv_context *context)
{
	struct ibv_ah_attr path = {
		.grh = {.sgid_index = GID_INDEX, .hop_limit = 64}, .is_global = 1, .port_num = 1};

	assert_ok(ibv_query_gid(context, 1, GID_INDEX, &path.grh.dgid));
	return path;
}

struct ibv_qp_init_attr_ex qp_init_for(const struct end *end, enum ibv_qp_type type)
{
	uint64_t operations = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;

	if (type != IBV_QPT_UD)
		operations |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
			      IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_LOCAL_INV;
	if (type == IBV_QPT_RC)
		operations |= IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
			      IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_SEND_WITH_INV |
			      IBV_QP_EX_WITH_ATOMIC_WRITE;
	return (struct ibv_qp_init_attr_ex){
		.send_cq = end->send_cq,
		.recv_cq = end->recv_cq,
		.srq = end->srq,
		.cap = {DEPTH, DEPTH, 4, 4, INLINE},
		.qp_type = type,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = end->pd,
		.send_ops_flags = operations,
	};
}

void end_renew(struct end *end, enum ibv_qp_type type)
{
	struct ibv_qp_init_attr_ex init = qp_init_for(end, type);

	if (end->qp != NULL)
		assert_ok(ibv_destroy_qp(end->qp));
	assert_non_null(end->qp = ibv_create_qp_ex(end->context, &init));
}

void end_open(struct end *end, enum ibv_qp_type type, uint8_t seed)
{
	struct ibv_context *context = open_device();
	struct ibv_ah_attr path = path_here(context);

	*end = (struct end){.context = context,
			    .buffer = map_pages(BUFFER),
			    .seed = seed,
			    .timeout = LONG_TIMEOUT};
	if (seed != 0)
		fill_pattern(end->buffer, seed, BUFFER);
	assert_non_null(end->pd = ibv_alloc_pd(context));
	assert_non_null(end->channel = ibv_create_comp_channel(context));
	assert_non_null(end->send_cq = ibv_create_cq(context, 4 * DEPTH, end, end->channel, 0));
	assert_non_null(end->recv_cq = ibv_create_cq(context, 4 * DEPTH, end, end->channel, 0));
	assert_non_null(end->mr = ibv_reg_mr(end->pd, end->buffer, BUFFER, ALL_ACCESS));
	assert_non_null(end->ah = ibv_create_ah(end->pd, &path));
	end_renew(end, type);
}

struct card end_card(const struct end *end)
{
	return (struct card){(uintptr_t)end->buffer, end->mr->rkey, end->qp->qp_num};
}

void end_connect(struct end *end, struct card peer)
{
	enum ibv_qp_type type = end->qp->qp_type;
	const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT |
				 (type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS),
		[IBV_QPS_RTR] =
			(type != IBV_QPT_UD
				 ? IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN
				 : 0) |
			(type == IBV_QPT_RC ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0),
		[IBV_QPS_RTS] =
			IBV_QP_SQ_PSN |
			(type == IBV_QPT_RC ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
						      IBV_QP_MAX_QP_RD_ATOMIC
					    : 0),
	};
	struct ibv_qp_attr attr = {
		.path_mtu = IBV_MTU_4096,
		.qkey = QKEY,
		.rq_psn = 0xfffff0,
		.sq_psn = 0xfffff0,
		.dest_qp_num = peer.qpn,
		.qp_access_flags = IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS,
		.ah_attr = path_here(end->context),
		.max_rd_atomic = 16,
		.max_dest_rd_atomic = 16,
		.min_rnr_timer = 12,
		.port_num = 1,
		.timeout = end->timeout,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};

	end->peer = peer;
	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		assert_ok(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | masks[attr.qp_state]));
}

void end_close(struct end *end)
{
	assert_ok(ibv_destroy_qp(end->qp));
	if (end->srq != NULL)
		assert_ok(ibv_destroy_srq(end->srq));
	assert_ok(ibv_destroy_ah(end->ah));
	assert_ok(ibv_dereg_mr(end->mr));
	assert_ok(ibv_destroy_cq(end->send_cq));
	assert_ok(ibv_destroy_cq(end->recv_cq));
	assert_ok(ibv_destroy_comp_channel(end->channel));
	assert_ok(ibv_dealloc_pd(end->pd));
	assert_ok(ibv_close_device(end->context));
	munmap(end->buffer, BUFFER);
}

enum ibv_qp_state state_of(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr;

	assert_ok(ibv_query_qp(qp, &attr, IBV_QP_STATE, &(struct ibv_qp_init_attr){0}));
	return attr.qp_state;
}

void set_state(struct ibv_qp *qp, enum ibv_qp_state state)
{
	assert_ok(ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = state}, IBV_QP_STATE));
}

void pair_reconnect(struct pair *pair, enum ibv_qp_type type)
{
	end_renew(&pair->a, type);
	end_renew(&pair->b, type);
	end_connect(&pair->a, end_card(&pair->b));
	end_connect(&pair->b, end_card(&pair->a));
	fill_pattern(pair->a.buffer, pair->a.seed, BUFFER);
	fill_pattern(pair->b.buffer, pair->b.seed, BUFFER);
}

int pair_setup(void **state)
{
	static struct pair pair;

	end_open(&pair.a, IBV_QPT_RC, 1);
	end_open(&pair.b, IBV_QPT_RC, 2);
	pair_reconnect(&pair, IBV_QPT_RC);
	*state = &pair;
	return 0;
}

int pair_teardown(void **state)
{
	struct pair *pair = *state;

	end_close(&pair->a);
	end_close(&pair->b);
	return 0;
}
