/* SPDX-License-Identifier: BSD-3-Clause */
/* The back end on uroce's public API: QPs and the window. */
#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "backend_uroce.h"

static struct uroce_mr *region;
static struct uroce_mw *window;

static struct uroce_srq *shared_queue(void)
{
	const struct uroce_srq_attr attr = {.max_wr = PEER_QUEUE_DEPTH, .max_sge = PEER_PIECES};

	if (backend.srq == NULL)
		MUST(uroce_srq_create(backend.engine, backend.pd, &attr, NULL, &backend.srq));
	return backend.srq;
}

struct qp *backend_create_qp(const struct qp_plan *plan)
{
	const struct uroce_qp_attr attr = {
		.state = UROCE_QP_INIT,
		.access = access_of(plan),
		.qkey = PEER_QKEY,
	};
	struct uroce_qp_init init = {
		.srq = plan->shared_receives ? shared_queue() : NULL,
		.type = (enum uroce_qp_type)plan->type,
		.max_send_wr = PEER_QUEUE_DEPTH,
		.max_recv_wr = PEER_QUEUE_DEPTH,
		.max_send_sge = PEER_PIECES,
		.max_recv_sge = PEER_PIECES,
		.signal_all = true,
	};
	struct qp *qp = calloc(1, sizeof(*qp));

	if (qp == NULL)
		fail("out of memory");
	qp->plan = *plan;
	for (int i = 0; i < QUEUE_COUNT; i++)
		MUST(uroce_cq_create(backend.engine, PEER_QUEUE_DEPTH, &qp->cqs[i]));
	init.send_cq = qp->cqs[SEND_QUEUE];
	init.recv_cq = qp->cqs[RECV_QUEUE];
	MUST(uroce_qp_create(backend.pd, &init, &qp->qp));
	if (plan->type == IBV_QPT_UD)
		MUST(uroce_qp_connect(qp->qp, &attr));
	else
		MUST(uroce_qp_modify(qp->qp, &attr, UROCE_QP_ATTR_STATE | UROCE_QP_ATTR_ACCESS));
	return qp;
}

uint32_t backend_qp_number(const struct qp *qp)
{
	return uroce_qp_number(qp->qp);
}

static struct uroce_addr address_of(const char *text)
{
	struct uroce_addr addr;

	MUST(uroce_addr_parse(text, &addr));
	return addr;
}

void backend_connect_qp(struct qp *qp, uint32_t peer_qpn)
{
	const struct uroce_qp_attr attr = {
		.access = access_of(&qp->plan),
		.peer = address_of(backend.options->peer),
		.traffic_class = qp->plan.traffic_class,
		.peer_qpn = peer_qpn,
		.mtu = backend_path_mtu(),
		.rq_psn = PEER_FIRST_PSN,
		.sq_psn = PEER_FIRST_PSN,
		.max_rd_atomic = PEER_RD_ATOMIC,
		.max_dest_rd_atomic = PEER_RD_ATOMIC,
		.min_rnr_timer = PEER_RNR_TIMER,
		.timeout = backend.options->ack_timeout,
		.retry = PEER_RETRY,
		.rnr_retry = PEER_RETRY,
	};

	MUST(uroce_qp_connect(qp->qp, &attr));
}

void backend_set_destination(struct qp *qp, const struct destination *destination)
{
	struct uroce_ah_attr attr = {.traffic_class = qp->plan.traffic_class};

	memcpy(&attr.peer, &destination->gid, sizeof(attr.peer));
	MUST(uroce_ah_create(backend.device, backend.pd, &attr, &qp->ah));
	qp->destination = *destination;
}

void backend_attach(struct qp *qp, const char *group)
{
	const struct uroce_addr addr = address_of(group);

	MUST(uroce_qp_attach(qp->qp, &addr));
}

void backend_detach(struct qp *qp, const char *group)
{
	const struct uroce_addr addr = address_of(group);

	MUST(uroce_qp_detach(qp->qp, &addr));
}

static const struct uroce_sge *convert_sges(const struct ibv_sge *from, int count,
					    struct uroce_sge *to)
{
	for (int i = 0; i < count; i++)
		to[i] = (struct uroce_sge){from[i].addr, from[i].length, from[i].lkey};
	return to;
}

/* Opcodes, flags and statuses pass as they are: uroce promises the values of libibverbs. */
void backend_post_send(struct qp *qp, struct ibv_send_wr *wr)
{
	struct uroce_sge sges[PEER_PIECES];
	struct uroce_send_wr ours = {
		.wr_id = wr->wr_id,
		.sges = convert_sges(wr->sg_list, wr->num_sge, sges),
		.sge_count = wr->num_sge,
		.opcode = (enum uroce_wr_opcode)wr->opcode,
		.flags = wr->send_flags,
		.imm = be32toh(wr->imm_data),
		.remote_addr = wr->wr.rdma.remote_addr,
		.remote_key = wr->wr.rdma.rkey,
	};

	if (ours.opcode == UROCE_WR_CMP_SWAP || ours.opcode == UROCE_WR_FETCH_ADD ||
	    ours.opcode == UROCE_WR_ATOMIC_WRITE) {
		ours.remote_addr = wr->wr.atomic.remote_addr;
		ours.remote_key = wr->wr.atomic.rkey;
		ours.compare_add = wr->wr.atomic.compare_add;
		ours.swap = wr->wr.atomic.swap;
	}
	if (ours.opcode == UROCE_WR_SEND_WITH_INV || ours.opcode == UROCE_WR_LOCAL_INV)
		ours.imm = wr->invalidate_rkey;
	if (qp->ah != NULL) {
		ours.ah = qp->ah;
		ours.remote_qpn = qp->destination.qpn;
		ours.remote_key = qp->destination.qkey;
	}
	MUST(uroce_post_send(qp->qp, &ours));
}

void backend_post_flush(struct qp *qp, const struct region *target, const struct flush *flush)
{
	const struct uroce_send_wr wr = {
		.opcode = UROCE_WR_FLUSH,
		.remote_addr = target->addr + flush->offset,
		.remote_key = target->key,
		.flush = {flush->length, flush->type, flush->level},
	};

	MUST(uroce_post_send(qp->qp, &wr));
}

void backend_post_recv(struct qp *qp, struct ibv_recv_wr *wr)
{
	struct uroce_sge sges[PEER_PIECES];
	const struct uroce_recv_wr ours = {
		.wr_id = wr->wr_id,
		.sges = convert_sges(wr->sg_list, wr->num_sge, sges),
		.sge_count = wr->num_sge,
	};

	if (qp->plan.shared_receives)
		MUST(uroce_post_srq_recv(backend.srq, &ours));
	else
		MUST(uroce_post_recv(qp->qp, &ours));
}

bool backend_poll(struct qp *qp, enum queue queue, struct ibv_wc *wc)
{
	struct uroce_wc ours;
	int count = uroce_cq_poll(qp->cqs[queue], &ours, 1);

	if (count <= 0) {
		must(count, "uroce_cq_poll");
		return false;
	}
	*wc = (struct ibv_wc){
		.wr_id = ours.wr_id,
		.status = ours.status,
		.opcode = ours.opcode,
		.byte_len = ours.byte_len,
		.imm_data = ours.flags & UROCE_WC_WITH_INV ? ours.imm : htobe32(ours.imm),
		.qp_num = ours.qpn,
		.src_qp = ours.source_qpn,
		.wc_flags = ours.flags,
	};
	return true;
}

void backend_destroy_qp(struct qp *qp)
{
	uroce_qp_destroy(qp->qp);
	for (int i = 0; i < QUEUE_COUNT; i++)
		MUST(uroce_cq_destroy(qp->cqs[i]));
	if (qp->ah != NULL)
		uroce_ah_destroy(qp->ah);
	free(qp);
}

uint32_t backend_register(void *memory, size_t length, uint64_t iova, unsigned int access)
{
	int error = uroce_mr_register(backend.pd, memory, length, iova, access, &region);

	if (error == -EINVAL)
		return 0;
	must(error, "uroce_mr_register");
	return uroce_mr_key(region);
}

void backend_deregister(void)
{
	MUST(uroce_mr_deregister(region));
}

void backend_create_window(enum ibv_mw_type type)
{
	MUST(uroce_mw_create(backend.pd, (enum uroce_mw_type)type, &window));
}

uint32_t backend_bind_window(struct qp *qp, uint64_t addr, uint64_t length, unsigned int access)
{
	const struct uroce_mw_binding binding = {
		.key = ibv_inc_rkey(uroce_mw_key(window)),
		.region_key = uroce_mr_key(backend.mr),
		.addr = addr,
		.length = length,
		.access = access,
	};
	const struct uroce_send_wr wr = {.opcode = UROCE_WR_BIND_MW, .binding = &binding};

	MUST(uroce_post_send(qp->qp, &wr));
	return binding.key;
}

void backend_destroy_window(void)
{
	uroce_mw_destroy(window);
}
