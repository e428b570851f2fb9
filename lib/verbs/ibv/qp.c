/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating and destroying QPs, and attaching them to multicast groups. */
#include <stdlib.h>
#include <string.h>

#include "base/barrier.h"
#include "verbs/ibv/newer_abi.h"
#include "verbs/ibv/objects.h"

#define KNOWN_INIT_ATTRS                                                                           \
	(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD | IBV_QP_INIT_ATTR_CREATE_FLAGS |             \
	 IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)

static int release_qp(struct object *object)
{
	struct qp *qp = container_of(object, struct qp, object);

	uroce_qp_destroy(qp->core);
	object->dev->qp_count--;
	free(qp->batch);
	free(qp->strict);
	return 0;
}

static int check_init_attr(const uint32_t *caps, const struct ibv_qp_init_attr_ex *init)
{
	if (!(init->comp_mask & IBV_QP_INIT_ATTR_PD) || init->pd == NULL || init->send_cq == NULL ||
	    init->recv_cq == NULL || init->cap.max_send_wr > caps[CAP_MAX_QP_WR] ||
	    init->cap.max_send_sge > caps[CAP_MAX_SGE] ||
	    init->cap.max_inline_data > caps[CAP_MAX_INLINE])
		return -EINVAL;
	if (init->srq == NULL && (init->cap.max_recv_wr > caps[CAP_MAX_QP_WR] ||
				  init->cap.max_recv_sge > caps[CAP_MAX_SGE]))
		return -EINVAL;
	if (object_is_disassociated(&cq_of(init->send_cq)->object) ||
	    object_is_disassociated(&cq_of(init->recv_cq)->object) ||
	    (init->srq != NULL && object_is_disassociated(&srq_of(init->srq)->object)))
		return -EIO;
	return 0;
}

/*
 * Inline data shares the scatter/gather list's room, so a QP gets that much without asking. Some
 * programs rely on getting a little.
 */
static struct ibv_qp_cap granted_cap(const uint32_t *caps, const struct ibv_qp_init_attr_ex *init)
{
	struct ibv_qp_cap cap = init->cap;

	cap.max_send_sge = RTE_MAX(cap.max_send_sge, 1U);
	cap.max_inline_data =
		RTE_MAX(cap.max_inline_data, cap.max_send_sge * (uint32_t)sizeof(struct ibv_sge));
	cap.max_inline_data = RTE_MIN(cap.max_inline_data, caps[CAP_MAX_INLINE]);
	cap.max_recv_sge = RTE_MAX(cap.max_recv_sge, 1U);
	if (init->srq != NULL || init->qp_type == IBV_QPT_XRC_SEND) {
		cap.max_recv_sge = 0;
		cap.max_recv_wr = 0;
	}
	return cap;
}

static int create_core_qp(struct qp *qp, struct uroce_pd *pd,
			  const struct ibv_qp_init_attr_ex *init)
{
	struct ibv_context *context = init->pd->context;
	int error =
		uroce_qp_create(pd,
				&(struct uroce_qp_init){
					.send_cq = cq_of(init->send_cq)->core,
					.recv_cq = cq_of(init->recv_cq)->core,
					.srq = init->srq != NULL ? srq_of(init->srq)->core : NULL,
					.type = (enum uroce_qp_type)init->qp_type,
					.max_send_wr = qp->cap.max_send_wr,
					.max_recv_wr = qp->cap.max_recv_wr,
					.max_send_sge = qp->cap.max_send_sge,
					.max_recv_sge = qp->cap.max_recv_sge,
					.max_inline = qp->cap.max_inline_data,
					.signal_all = init->sq_sig_all,
					.context = &qp->ibv,
				},
				&qp->core);

	if (error != 0)
		return error;
	qp->sq_sig_all = init->sq_sig_all;
	qp->ibv = (struct ibv_qp){
		.context = context,
		.qp_context = init->qp_context,
		.pd = init->pd,
		.send_cq = init->send_cq,
		.recv_cq = init->qp_type != IBV_QPT_XRC_SEND ? init->recv_cq : NULL,
		.srq = init->srq,
		.handle = object_add(&qp->object, qp, context,
				     qp_type_info(init->qp_type)->datagram ? OBJECT_UD_QP
									   : OBJECT_CONNECTED_QP,
				     release_qp),
		.qp_num = uroce_qp_number(qp->core),
		.qp_type = init->qp_type,
	};
	parent_domain_use(&qp->object, init->pd);
	return 0;
}

/* For every type but an XRC target. */
static struct ibv_qp *create_qp_with_queues(struct ibv_context *context,
					    struct ibv_qp_init_attr_ex *init)
{
	bool is_extended = init->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	size_t ibv_size = is_extended ? sizeof(union qp_ex) : sizeof(struct ibv_qp);
	struct verbs_device *dev = device_of(context);
	struct qp *qp = device_calloc(dev, offsetof(struct qp, ibv) + ibv_size);
	struct uroce_pd *core_pd;
	int error;

	if (qp == NULL)
		return NULL;
	error = check_init_attr(dev->caps, init);
	if (error != 0)
		goto fail;
	qp->cap = granted_cap(dev->caps, init);
	if (dev->strict.options.is_on) {
		qp->strict = strict_qp_create(dev, qp);
		error = qp->strict != NULL ? 0 : -ENOMEM;
		if (error != 0)
			goto fail;
	}
	if (is_extended) {
		error = wr_batch_create(dev, qp, init->qp_type, init->send_ops_flags);
		if (error != 0)
			goto fail;
	}
	error = pd_enter(init->pd, &core_pd);
	if (error != 0)
		goto fail;
	error = device_check_cap(dev, CAP_MAX_QP, dev->qp_count);
	if (error == 0)
		error = create_core_qp(qp, core_pd, init);
	if (error == 0)
		dev->qp_count++;
	device_leave(dev);
	if (error != 0)
		goto fail;
	init->cap = qp->cap;
	return &qp->ibv;

fail:
	free(qp->batch);
	free(qp->strict);
	return object_fail(qp, error);
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *init)
{
	struct ibv_qp_init_attr_ex used = {0};
	struct ibv_qp *qp;

	if ((init->comp_mask & ~KNOWN_INIT_ATTRS) ||
	    ((init->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) && init->create_flags != 0) ||
	    !qp_type_is_valid(init->qp_type))
		return fail_with_null(-EOPNOTSUPP);
	if (init->qp_type == IBV_QPT_XRC_RECV)
		return xrc_create_target(init);
	if (init->qp_type != IBV_QPT_XRC_SEND)
		return create_qp_with_queues(context, init);
	/* An initiator ignores what is for receiving. An older program's struct is shorter. */
	memcpy(&used, init, offsetof(struct ibv_qp_init_attr_ex, xrcd));
	if (init->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
		used.send_ops_flags = init->send_ops_flags;
	used.recv_cq = init->send_cq;
	used.srq = NULL;
	used.cap.max_recv_wr = 0;
	used.cap.max_recv_sge = 0;
	qp = create_qp_with_queues(context, &used);
	if (qp != NULL)
		init->cap = used.cap;
	return qp;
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
	struct ibv_qp *qp = create_qp_ex(pd->context, &extended);

	init->cap = extended.cap;
	return qp;
}

static bool is_attached(struct qp *qp)
{
	struct uroce_qp_status status;

	if (!qp_type_info(qp->ibv.qp_type)->datagram || object_enter(&qp->object) != 0)
		return false;
	uroce_qp_query(qp->core, &status);
	device_leave(qp->object.dev);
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

/*
 * Each packet is stored before the next, and its bytes in rising order. Without STORES_KEEP_ORDER,
 * only a message's last word is sure to come last.
 */
int ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint32_t flags)
{
	/* These flags and results came with rdma-core 46 and later. */
	enum {
		RETURN_CAPS = 1,
		DEVICE_ONLY = 2
	};
	enum {
		WHOLE_MESSAGE = 1,
		ALIGNED_128_BYTES = 2
	};

	if (!STORES_KEEP_ORDER || (flags & ~(RETURN_CAPS | DEVICE_ONLY)))
		return 0;
	return flags & RETURN_CAPS ? WHOLE_MESSAGE | ALIGNED_128_BYTES : 1;
}

static int change_membership(struct ibv_qp *ibv, const union ibv_gid *gid,
			     int (*change)(struct uroce_qp *qp, const struct uroce_addr *group))
{
	struct qp *qp = qp_of(ibv);
	struct uroce_addr group;
	int error = object_enter(&qp->object);

	memcpy(&group, gid, sizeof(group));
	if (error == 0) {
		error = change(qp->core, &group);
		device_leave(qp->object.dev);
	}
	return fail_with_errno(error == -ENOSPC ? -ENOMEM : error);
}

int ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	return change_membership(qp, gid, uroce_qp_attach);
}

int ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	return change_membership(qp, gid, uroce_qp_detach);
}

void qp_add_ops(struct verbs_context *verbs)
{
	verbs->create_qp_ex = create_qp_ex;
	verbs->modify_qp_rate_limit = qp_limit_rate;
}
