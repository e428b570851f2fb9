/* SPDX-License-Identifier: BSD-3-Clause */
/* The back end on libibverbs: QPs and the window. */
#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backend_verbs.h"
#include "verbs/ibv/newer_abi.h"

#define MOST_GIDS 8
/* rxe hands programs the kernel's value of this flag, which is not that of libibverbs. */
#define KERNEL_WC_WITH_INVALIDATE (1 << 2)

static struct ibv_mr *region;
static struct ibv_mw *window;

static struct ibv_srq *shared_queue(void)
{
	struct ibv_srq_init_attr init = {.attr = {PEER_QUEUE_DEPTH, PEER_PIECES, 0}};

	if (backend.srq == NULL)
		MUST_HOLD(backend.srq = ibv_create_srq(backend.pd, &init));
	return backend.srq;
}

struct qp *plan_qp(const struct qp_plan *plan, struct ibv_qp_init_attr_ex *init)
{
	struct qp *qp = calloc(1, sizeof(*qp));

	if (qp == NULL)
		fail("out of memory");
	qp->plan = *plan;
	for (int i = 0; i < QUEUE_COUNT; i++)
		MUST_HOLD(qp->cqs[i] = ibv_create_cq(backend.pd->context, PEER_QUEUE_DEPTH, NULL,
						     NULL, 0));
	*init = (struct ibv_qp_init_attr_ex){
		.send_cq = qp->cqs[SEND_QUEUE],
		.recv_cq = qp->cqs[RECV_QUEUE],
		.srq = plan->shared_receives ? shared_queue() : NULL,
		.cap = {PEER_QUEUE_DEPTH, PEER_QUEUE_DEPTH, PEER_PIECES, PEER_PIECES, 0},
		.qp_type = plan->type,
		.sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = backend.pd,
	};
	if (plan->atomic_write || plan->flush) {
		init->comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
		init->send_ops_flags = plan->flush ? QP_EX_WITH_FLUSH : IBV_QP_EX_WITH_ATOMIC_WRITE;
	}
	return qp;
}

static void modify_to(struct qp *qp, enum ibv_qp_state state, struct ibv_qp_attr *attr, int mask)
{
	attr->qp_state = state;
	MUST(ibv_modify_qp(qp->qp, attr, IBV_QP_STATE | mask));
}

struct qp *backend_create_qp(const struct qp_plan *plan)
{
	struct ibv_qp_attr attr = {
		.port_num = PORT_NUMBER,
		.qp_access_flags = access_of(plan),
		.qkey = PEER_QKEY,
	};
	struct ibv_qp_init_attr_ex init;
	struct qp *qp = plan_qp(plan, &init);
	bool datagrams = plan->type == IBV_QPT_UD;

	MUST_HOLD(qp->qp = ibv_create_qp_ex(backend.pd->context, &init));
	modify_to(qp, IBV_QPS_INIT, &attr,
		  IBV_QP_PKEY_INDEX | IBV_QP_PORT |
			  (datagrams ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS));
	if (datagrams) {
		modify_to(qp, IBV_QPS_RTR, &attr, 0);
		modify_to(qp, IBV_QPS_RTS, &attr, IBV_QP_SQ_PSN);
	}
	return qp;
}

uint32_t backend_qp_number(const struct qp *qp)
{
	return qp->qp->qp_num;
}

static struct ibv_gid_entry own_gid(void)
{
	const union ibv_gid gid = gid_of(backend.options->addr);
	struct ibv_gid_entry entry;

	for (uint32_t i = 0; i < MOST_GIDS; i++)
		if (ibv_query_gid_ex(backend.pd->context, PORT_NUMBER, i, &entry, 0) == 0 &&
		    memcmp(entry.gid.raw, gid.raw, sizeof(gid.raw)) == 0)
			return entry;
	fail("%s is not among the GIDs", backend.options->addr);
}

static struct ibv_ah_attr path_to(const struct qp *qp, union ibv_gid gid)
{
	return (struct ibv_ah_attr){
		.grh = {.dgid = gid,
			.sgid_index = own_gid().gid_index,
			.hop_limit = PEER_HOP_LIMIT,
			.traffic_class = qp->plan.traffic_class},
		.is_global = 1,
		.port_num = PORT_NUMBER,
	};
}

void backend_connect_qp(struct qp *qp, uint32_t peer_qpn)
{
	struct ibv_qp_attr attr = {
		.path_mtu = __builtin_ctz(backend_path_mtu() / 128),
		.ah_attr = path_to(qp, gid_of(backend.options->peer)),
		.dest_qp_num = peer_qpn,
		.rq_psn = PEER_FIRST_PSN,
		.sq_psn = PEER_FIRST_PSN,
		.max_rd_atomic = PEER_RD_ATOMIC,
		.max_dest_rd_atomic = PEER_RD_ATOMIC,
		.min_rnr_timer = PEER_RNR_TIMER,
		.timeout = backend.options->ack_timeout,
		.retry_cnt = PEER_RETRY,
		.rnr_retry = PEER_RETRY,
	};
	int to_receive = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	int to_send = IBV_QP_SQ_PSN;

	if (qp->plan.type == IBV_QPT_RC) {
		to_receive |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
		to_send |= IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
			   IBV_QP_RNR_RETRY;
	}
	modify_to(qp, IBV_QPS_RTR, &attr, to_receive);
	modify_to(qp, IBV_QPS_RTS, &attr, to_send);
}

void backend_set_destination(struct qp *qp, const struct destination *destination)
{
	struct ibv_ah_attr attr = path_to(qp, destination->gid);

	MUST_HOLD(qp->ah = ibv_create_ah(backend.pd, &attr));
	qp->destination = *destination;
}

/* rxe receives through Linux's IP, which takes only the groups that a socket has joined. */
void backend_attach(struct qp *qp, const char *group)
{
	const struct group_req request = {own_gid().ndev_ifindex, socket_address(group)};
	const union ibv_gid gid = gid_of(group);

	qp->membership = socket(request.gr_group.ss_family, SOCK_DGRAM, 0);
	MUST_HOLD(qp->membership >= 0);
	MUST_HOLD(setsockopt(qp->membership, is_ipv6(group) ? IPPROTO_IPV6 : IPPROTO_IP,
			     MCAST_JOIN_GROUP, &request, sizeof(request)) == 0);
	MUST(ibv_attach_mcast(qp->qp, &gid, 0));
}

void backend_detach(struct qp *qp, const char *group)
{
	const union ibv_gid gid = gid_of(group);

	MUST(ibv_detach_mcast(qp->qp, &gid, 0));
	close(qp->membership);
}

static void post_atomic_write(struct qp *qp, const struct ibv_send_wr *wr)
{
	struct ibv_qp_ex *extended = ibv_qp_to_qp_ex(qp->qp);

	ibv_wr_start(extended);
	extended->wr_id = wr->wr_id;
	extended->wr_flags = wr->send_flags;
	ibv_wr_atomic_write(extended, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr,
			    &wr->wr.atomic.swap);
	MUST(ibv_wr_complete(extended));
}

void backend_post_send(struct qp *qp, struct ibv_send_wr *wr)
{
	if (qp->ah != NULL) {
		wr->wr.ud.ah = qp->ah;
		wr->wr.ud.remote_qpn = qp->destination.qpn;
		wr->wr.ud.remote_qkey = qp->destination.qkey;
	}
	if (wr->opcode == IBV_WR_ATOMIC_WRITE)
		post_atomic_write(qp, wr);
	else
		MUST(ibv_post_send(qp->qp, wr, &wr));
}

void backend_post_flush(struct qp *qp, const struct region *target, const struct flush *flush)
{
	union qp_ex *extended = (union qp_ex *)ibv_qp_to_qp_ex(qp->qp);

	ibv_wr_start(&extended->ibv);
	extended->wr_flush(&extended->ibv, target->key, target->addr + flush->offset, flush->length,
			   flush->type, flush->level);
	MUST(ibv_wr_complete(&extended->ibv));
}

void backend_post_recv(struct qp *qp, struct ibv_recv_wr *wr)
{
	if (qp->plan.shared_receives)
		MUST(ibv_post_srq_recv(backend.srq, wr, &wr));
	else
		MUST(ibv_post_recv(qp->qp, wr, &wr));
}

bool backend_poll(struct qp *qp, enum queue queue, struct ibv_wc *wc)
{
	int count = ibv_poll_cq(qp->cqs[queue], 1, wc);

	MUST_HOLD(count >= 0);
	if (count == 1 && wc->wc_flags & KERNEL_WC_WITH_INVALIDATE)
		wc->wc_flags |= IBV_WC_WITH_INV;
	return count == 1;
}

void backend_destroy_qp(struct qp *qp)
{
	MUST(ibv_destroy_qp(qp->qp));
	for (int i = 0; i < QUEUE_COUNT; i++)
		MUST(ibv_destroy_cq(qp->cqs[i]));
	if (qp->ah != NULL)
		MUST(ibv_destroy_ah(qp->ah));
	free(qp);
}

uint32_t backend_register(void *memory, size_t length, uint64_t iova, unsigned int access)
{
	region = ibv_reg_mr_iova(backend.pd, memory, length, iova, access);
	MUST_HOLD(region != NULL || errno == EINVAL);
	return region != NULL ? region->rkey : 0;
}

void backend_deregister(void)
{
	MUST(ibv_dereg_mr(region));
}

void backend_create_window(enum ibv_mw_type type)
{
	MUST_HOLD(window = ibv_alloc_mw(backend.pd, type));
}

uint32_t backend_bind_window(struct qp *qp, uint64_t addr, uint64_t length, unsigned int access)
{
	const struct ibv_mw_bind_info range = {backend.mr, addr, length, access};
	struct ibv_send_wr wr = {
		.opcode = IBV_WR_BIND_MW,
		.bind_mw = {window, ibv_inc_rkey(window->rkey), range},
	};

	if (window->type == IBV_MW_TYPE_1) {
		MUST(ibv_bind_mw(qp->qp, window, &(struct ibv_mw_bind){.bind_info = range}));
	} else {
		backend_post_send(qp, &wr);
		window->rkey = wr.bind_mw.rkey;
	}
	return window->rkey;
}

void backend_destroy_window(void)
{
	MUST(ibv_dealloc_mw(window));
}
