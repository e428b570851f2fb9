/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens, connects and closes endpoints. */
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

unsigned int short_or_full(unsigned int brief, unsigned int full)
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

unsigned int own_device, peer_device;

static struct ibv_context *open_nth_device(unsigned int index)
{
	int count = 0;
	struct ibv_device **list = ibv_get_device_list(&count);
	struct ibv_context *context = (int)index < count ? ibv_open_device(list[index]) : NULL;

	assert_non_null(context);
	ibv_free_device_list(list);
	return context;
}

struct ibv_context *open_device(void)
{
	return open_nth_device(own_device);
}

struct ibv_ah_attr local_path(struct ibv_context *context)
{
	struct ibv_ah_attr path = {
		.grh = {.sgid_index = GID_INDEX, .hop_limit = 64}, .is_global = 1, .port_num = 1};

	assert_ok(ibv_query_gid(context, 1, GID_INDEX, &path.grh.dgid));
	return path;
}

struct ibv_qp_init_attr_ex qp_init_for(const struct endpoint *ep, enum ibv_qp_type type)
{
	uint64_t operations = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;

	if (type != IBV_QPT_UD)
		operations |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
			      IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_LOCAL_INV;
	if (type == IBV_QPT_RC || type == IBV_QPT_XRC_SEND)
		operations |= IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
			      IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_SEND_WITH_INV |
			      IBV_QP_EX_WITH_ATOMIC_WRITE;
	return (struct ibv_qp_init_attr_ex){
		.send_cq = ep->send_cq,
		.recv_cq = ep->recv_cq,
		.srq = ep->srq,
		.cap = {DEPTH, DEPTH, 4, 4, INLINE},
		.qp_type = type,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = ep->pd,
		.send_ops_flags = operations,
	};
}

void endpoint_renew(struct endpoint *ep, enum ibv_qp_type type)
{
	struct ibv_qp_init_attr_ex init = qp_init_for(ep, type);

	if (ep->qp != NULL)
		assert_ok(ibv_destroy_qp(ep->qp));
	assert_non_null(ep->qp = ibv_create_qp_ex(ep->context, &init));
}

void endpoint_open(struct endpoint *ep, enum ibv_qp_type type, uint8_t seed)
{
	struct ibv_context *context = open_device();
	struct ibv_ah_attr path = local_path(context);

	*ep = (struct endpoint){.context = context,
				.buffer = map_pages(BUFFER),
				.seed = seed,
				.timeout = LONG_TIMEOUT,
				.rnr_retry = 7};
	if (seed != 0)
		fill_pattern(ep->buffer, seed, BUFFER);
	assert_non_null(ep->pd = ibv_alloc_pd(context));
	assert_non_null(ep->channel = ibv_create_comp_channel(context));
	assert_non_null(ep->send_cq = ibv_create_cq(context, 4 * DEPTH, ep, ep->channel, 0));
	assert_non_null(ep->recv_cq = ibv_create_cq(context, 4 * DEPTH, ep, ep->channel, 0));
	assert_non_null(ep->mr = ibv_reg_mr(ep->pd, ep->buffer, BUFFER, ALL_ACCESS));
	assert_non_null(ep->ah = ibv_create_ah(ep->pd, &path));
	endpoint_renew(ep, type);
}

struct endpoint_info endpoint_info(const struct endpoint *ep)
{
	return (struct endpoint_info){(uintptr_t)ep->buffer, ep->mr->rkey, ep->qp->qp_num};
}

static struct ibv_ah_attr path_to_peer(const struct endpoint *ep)
{
	struct ibv_context *context;
	struct ibv_ah_attr path;

	if (peer_device == own_device)
		return local_path(ep->context);
	context = open_nth_device(peer_device);
	path = local_path(context);
	assert_ok(ibv_close_device(context));
	return path;
}

void endpoint_connect_by(struct endpoint *ep, struct endpoint_info peer, struct ibv_ah_attr path)
{
	enum ibv_qp_type type = ep->qp->qp_type;
	int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT,
		[IBV_QPS_RTR] = 0,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN,
	};
	struct ibv_qp_attr attr = {
		.path_mtu = IBV_MTU_4096,
		.qkey = QKEY,
		.rq_psn = 0xfffff0,
		.sq_psn = 0xfffff0,
		.dest_qp_num = peer.qpn,
		.qp_access_flags = IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS,
		.ah_attr = path,
		.max_rd_atomic = 16,
		.max_dest_rd_atomic = 16,
		.min_rnr_timer = 12,
		.port_num = 1,
		.timeout = ep->timeout,
		.retry_cnt = 7,
		.rnr_retry = ep->rnr_retry,
	};

	if (type == IBV_QPT_UD) {
		masks[IBV_QPS_INIT] |= IBV_QP_QKEY;
	} else {
		masks[IBV_QPS_INIT] |= IBV_QP_ACCESS_FLAGS;
		masks[IBV_QPS_RTR] |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	}
	if (type != IBV_QPT_UD && type != IBV_QPT_UC) {
		masks[IBV_QPS_RTR] |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
		masks[IBV_QPS_RTS] |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				      IBV_QP_MAX_QP_RD_ATOMIC;
	}
	ep->peer = peer;
	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		assert_ok(ibv_modify_qp(ep->qp, &attr, IBV_QP_STATE | masks[attr.qp_state]));
}

void endpoint_connect(struct endpoint *ep, struct endpoint_info peer)
{
	endpoint_connect_by(ep, peer, path_to_peer(ep));
}

void endpoint_close(struct endpoint *ep)
{
	assert_ok(ibv_destroy_qp(ep->qp));
	if (ep->srq != NULL)
		assert_ok(ibv_destroy_srq(ep->srq));
	assert_ok(ibv_destroy_ah(ep->ah));
	assert_ok(ibv_dereg_mr(ep->mr));
	assert_ok(ibv_destroy_cq(ep->send_cq));
	assert_ok(ibv_destroy_cq(ep->recv_cq));
	assert_ok(ibv_destroy_comp_channel(ep->channel));
	assert_ok(ibv_dealloc_pd(ep->pd));
	assert_ok(ibv_close_device(ep->context));
	munmap(ep->buffer, BUFFER);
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
	endpoint_renew(&pair->a, type);
	endpoint_renew(&pair->b, type);
	endpoint_connect(&pair->a, endpoint_info(&pair->b));
	endpoint_connect(&pair->b, endpoint_info(&pair->a));
	fill_pattern(pair->a.buffer, pair->a.seed, BUFFER);
	fill_pattern(pair->b.buffer, pair->b.seed, BUFFER);
}

int pair_setup(void **state)
{
	static struct pair pair;

	endpoint_open(&pair.a, IBV_QPT_RC, 1);
	endpoint_open(&pair.b, IBV_QPT_RC, 2);
	pair_reconnect(&pair, IBV_QPT_RC);
	*state = &pair;
	return 0;
}

int pair_teardown(void **state)
{
	struct pair *pair = *state;

	endpoint_close(&pair->a);
	endpoint_close(&pair->b);
	return 0;
}
