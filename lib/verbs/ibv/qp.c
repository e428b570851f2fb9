/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating and destroying QPs, and their groups. */
#include <stdlib.h>
#include <string.h>

#include "verbs/ibv/objects.h"

#define KNOWN_INIT_ATTRS                                                                           \
	(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)

static int release(struct object *object)
{
	struct qp *qp = container_of(object, struct qp, object);

	uroce_qp_destroy(qp->qp);
	free(qp->batch);
	return 0;
}

static int check(const struct ibv_qp_init_attr_ex *init)
{
	if ((init->comp_mask & ~KNOWN_INIT_ATTRS) ||
	    ((init->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) && init->create_flags != 0) ||
	    init->qp_type < IBV_QPT_RC || init->qp_type > IBV_QPT_UD)
		return -EOPNOTSUPP;
	if (!(init->comp_mask & IBV_QP_INIT_ATTR_PD) || init->pd == NULL || init->send_cq == NULL ||
	    init->recv_cq == NULL || init->cap.max_send_wr > MAX_QUEUE_DEPTH ||
	    init->cap.max_send_sge > MAX_SGE || init->cap.max_inline_data > MAX_INLINE)
		return -EINVAL;
	if (object_is_inherited(&((struct cq *)init->send_cq)->object) ||
	    object_is_inherited(&((struct cq *)init->recv_cq)->object) ||
	    (init->srq != NULL && object_is_inherited(&((struct srq *)init->srq)->object)))
		return -EIO;
	return 0;
}

/* Inline data lies where the list would, so that much is free, and programs count on some. */
static struct ibv_qp_cap grant(const struct ibv_qp_init_attr_ex *init)
{
	struct ibv_qp_cap cap = init->cap;

	cap.max_send_sge = RTE_MAX(cap.max_send_sge, 1U);
	cap.max_inline_data =
		RTE_MAX(cap.max_inline_data, cap.max_send_sge * (uint32_t)sizeof(struct ibv_sge));
	cap.max_recv_sge = init->srq != NULL ? 0 : RTE_MAX(cap.max_recv_sge, 1U);
	cap.max_recv_wr = init->srq != NULL ? 0 : cap.max_recv_wr;
	return cap;
}

static int create_inner(struct qp *qp, struct uroce_pd *pd, const struct ibv_qp_init_attr_ex *init)
{
	struct ibv_context *context = init->pd->context;
	int error = uroce_qp_create(
		pd,
		&(struct uroce_qp_init){
			.send_cq = ((struct cq *)init->send_cq)->cq,
			.recv_cq = ((struct cq *)init->recv_cq)->cq,
			.srq = init->srq != NULL ? ((struct srq *)init->srq)->srq : NULL,
			.type = (enum uroce_qp_type)init->qp_type,
			.max_send_wr = qp->cap.max_send_wr,
			.max_recv_wr = qp->cap.max_recv_wr,
			.max_send_sge = qp->cap.max_send_sge,
			.max_recv_sge = qp->cap.max_recv_sge,
			.max_inline = qp->cap.max_inline_data,
			.signal_all = init->sq_sig_all,
			.context = &qp->ibv,
		},
		&qp->qp);

	if (error != 0)
		return error;
	qp->signals_all = init->sq_sig_all;
	qp->ibv = (struct ibv_qp){
		.context = context,
		.qp_context = init->qp_context,
		.pd = init->pd,
		.send_cq = init->send_cq,
		.recv_cq = init->recv_cq,
		.srq = init->srq,
		.handle = object_add(
			&qp->object, qp, context,
			init->qp_type == IBV_QPT_UD ? OBJECT_UD_QP : OBJECT_CONNECTED_QP, release),
		.qp_num = uroce_qp_number(qp->qp),
		.qp_type = init->qp_type,
	};
	parent_domain_use(&qp->object, init->pd);
	return 0;
}

static struct ibv_qp *create(struct ibv_context *context, struct ibv_qp_init_attr_ex *init)
{
	bool is_extended = init->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	struct qp *qp = runtime_alloc(
		is_extended ? offsetof(struct qp, ibv) + sizeof(struct ibv_qp_ex) : sizeof(*qp));
	int error = qp != NULL ? check(init) : -ENOMEM;
	struct uroce_pd *pd;

	if (error != 0)
		return object_or_null(qp, error);
	qp->cap = grant(init);
	if (is_extended)
		error = batch_create(qp, init->qp_type, init->send_ops_flags);
	error = error ?: pd_enter(init->pd, &pd);
	if (error == 0) {
		error = create_inner(qp, pd, init);
		runtime_leave();
	}
	if (error != 0) {
		free(qp->batch);
		return object_or_null(qp, error);
	}
	init->cap = qp->cap;
	return &qp->ibv;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *init)
{
	struct ibv_qp_init_attr_ex extended = {
		.qp_context = init->qp_context,
		.send_cq = init->send_cq,
		.recv_cq = init->recv_cq,
		.srq = init->srq,
		.cap = init->cap,
		.qp_type = init->qp_type,
		.sq_sig_all = init->sq_sig_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = pd,
	};
	struct ibv_qp *qp = create(pd->context, &extended);

	init->cap = extended.cap;
	return qp;
}

static bool is_attached(struct qp *qp)
{
	struct uroce_qp_status status;

	if (qp->ibv.qp_type != IBV_QPT_UD || object_enter(&qp->object) != 0)
		return false;
	uroce_qp_query(qp->qp, &status);
	runtime_leave();
	return status.groups != 0;
}

int ibv_destroy_qp(struct ibv_qp *ibv)
{
	struct qp *qp = qp_of(ibv);

	return is_attached(qp) ? fail_with_errno(-EBUSY) : object_destroy(&qp->object);
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *ibv)
{
	struct qp *qp = qp_of(ibv);

	return qp->batch != NULL ? (struct ibv_qp_ex *)ibv : fail_with_null(-EOPNOTSUPP);
}

/* Each packet is stored before the next, and its bytes in rising order. */
int ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint32_t flags)
{
	/* These came with rdma-core 46 and later. */
	enum {
		RETURN_CAPS = 1,
		DEVICE_ONLY = 2
	};
	enum {
		WHOLE_MESSAGE = 1,
		ALIGNED_128_BYTES = 2
	};

	if (flags & ~(RETURN_CAPS | DEVICE_ONLY))
		return 0;
	return flags & RETURN_CAPS ? WHOLE_MESSAGE | ALIGNED_128_BYTES : 1;
}

static int change_group(struct ibv_qp *ibv, const union ibv_gid *gid,
			int (*change)(struct uroce_qp *qp, const struct uroce_addr *group))
{
	struct qp *qp = qp_of(ibv);
	struct uroce_addr group;
	int error = object_enter(&qp->object);

	memcpy(&group, gid, sizeof(group));
	if (error == 0) {
		error = change(qp->qp, &group);
		runtime_leave();
	}
	return fail_with_errno(error == -ENOSPC ? -ENOMEM : error);
}

int ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	return change_group(qp, gid, uroce_qp_attach);
}

int ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	return change_group(qp, gid, uroce_qp_detach);
}

void qp_add_ops(struct verbs_context *verbs)
{
	verbs->create_qp_ex = create;
	verbs->modify_qp_rate_limit = qp_limit_rate;
}
