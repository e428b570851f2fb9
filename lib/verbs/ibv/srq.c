/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared receive queues. */
#include <stdlib.h>

#include "verbs/ibv/objects.h"

static int release_srq(struct object *object)
{
	return uroce_srq_destroy(container_of(object, struct srq, object)->core);
}

/* `xrcd` and `cq` are NULL except for an XRC SRQ. */
static struct ibv_srq *create_srq(struct ibv_pd *ibv_pd, struct ibv_srq_init_attr *init,
				  struct xrcd *xrcd, struct cq *cq)
{
	struct uroce_srq_attr attr = {.max_wr = init->attr.max_wr,
				      .max_sge = RTE_MAX(init->attr.max_sge, 1U)};
	struct verbs_device *dev = pd_of(ibv_pd)->object.dev;
	struct srq *srq = device_calloc(dev, sizeof(*srq));
	struct uroce_pd *pd;
	int error;

	if (srq == NULL)
		return NULL;
	if (attr.max_wr > dev->caps[CAP_MAX_QP_WR] || attr.max_sge > dev->caps[CAP_MAX_SGE])
		return object_fail(srq, -EINVAL);
	error = pd_enter(ibv_pd, &pd);
	if (error != 0)
		return object_fail(srq, error);
	if (xrcd != NULL)
		error = uroce_xrc_srq_create(xrcd->core, pd, cq->core, &attr, srq, &srq->core);
	else
		error = uroce_srq_create(dev->engine, pd, &attr, srq, &srq->core);
	if (error == 0) {
		srq->cq = cq;
		srq->ibv = (struct ibv_srq){
			.context = ibv_pd->context,
			.srq_context = init->srq_context,
			.pd = ibv_pd,
			.handle = object_add(&srq->object, srq, ibv_pd->context, OBJECT_SRQ,
					     release_srq),
		};
		parent_domain_use(&srq->object, ibv_pd);
		if (xrcd != NULL)
			object_use(&srq->object, USED_XRCD, &xrcd->object);
		init->attr.max_sge = attr.max_sge;
	}
	device_leave(dev);
	return error == 0 ? &srq->ibv : object_fail(srq, error);
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init)
{
	return create_srq(pd, init, NULL, NULL);
}

static struct ibv_srq *create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *init)
{
	const uint32_t xrc_attrs = IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
	enum ibv_srq_type type =
		init->comp_mask & IBV_SRQ_INIT_ATTR_TYPE ? init->srq_type : IBV_SRQT_BASIC;

	if (type != IBV_SRQT_BASIC && type != IBV_SRQT_XRC)
		return fail_with_null(-EOPNOTSUPP);
	if (!(init->comp_mask & IBV_SRQ_INIT_ATTR_PD))
		return fail_with_null(-EINVAL);
	if (type == IBV_SRQT_BASIC)
		return ibv_create_srq(init->pd, (struct ibv_srq_init_attr *)init);
	if ((init->comp_mask & xrc_attrs) != xrc_attrs || init->xrcd == NULL || init->cq == NULL)
		return fail_with_null(-EINVAL);
	if (object_is_disassociated(&xrcd_of(init->xrcd)->object) ||
	    object_is_disassociated(&cq_of(init->cq)->object))
		return fail_with_null(-EIO);
	return create_srq(init->pd, (struct ibv_srq_init_attr *)init, xrcd_of(init->xrcd),
			  cq_of(init->cq));
}

static int get_srq_num(struct ibv_srq *ibv, uint32_t *number)
{
	struct srq *srq = srq_of(ibv);

	if (object_is_disassociated(&srq->object))
		return fail_with_errno(-EIO);
	if (srq->cq == NULL)
		return fail_with_errno(-EOPNOTSUPP);
	*number = uroce_srq_number(srq->core);
	return 0;
}

static int modify_srq(struct uroce_srq *srq, const struct ibv_srq_attr *attr, int mask)
{
	int error = 0;

	if ((mask & ~(IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT)) ||
	    (mask == (IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT) && attr->srq_limit > attr->max_wr))
		return -EINVAL;
	if (mask & IBV_SRQ_MAX_WR)
		error = uroce_srq_resize(srq, attr->max_wr);
	if (error == 0 && (mask & IBV_SRQ_LIMIT))
		error = uroce_srq_arm(srq, attr->srq_limit);
	return error;
}

int ibv_modify_srq(struct ibv_srq *ibv, struct ibv_srq_attr *attr, int mask)
{
	struct srq *srq = srq_of(ibv);
	int error = -EINVAL;

	if (!(mask & IBV_SRQ_MAX_WR) || attr->max_wr <= srq->object.dev->caps[CAP_MAX_QP_WR])
		error = object_enter(&srq->object);
	if (error == 0) {
		error = modify_srq(srq->core, attr, mask);
		device_leave(srq->object.dev);
	}
	return fail_with_errno(error);
}

int ibv_query_srq(struct ibv_srq *ibv, struct ibv_srq_attr *result)
{
	struct srq *srq = srq_of(ibv);
	struct uroce_srq_attr attr;
	int error = object_enter(&srq->object);

	if (error != 0)
		return fail_with_errno(error);
	uroce_srq_query(srq->core, &attr);
	device_leave(srq->object.dev);
	*result = (struct ibv_srq_attr){attr.max_wr, attr.max_sge, attr.limit};
	return 0;
}

int ibv_destroy_srq(struct ibv_srq *srq)
{
	return object_destroy(&srq_of(srq)->object);
}

void srq_add_ops(struct verbs_context *verbs)
{
	verbs->create_srq_ex = create_srq_ex;
	verbs->get_srq_num = get_srq_num;
}
