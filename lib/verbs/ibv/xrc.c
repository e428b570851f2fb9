/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC domains, and the handles of XRC targets. */
#include <fcntl.h>
#include <stdlib.h>

#include "transport/qp/qp.h"
#include "verbs/ibv/objects.h"

#define XRCD_ATTRS (IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS)
#define OPEN_ATTRS (IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE)

static int release_xrcd(struct object *object)
{
	return uroce_xrcd_close(container_of(object, struct xrcd, object)->core);
}

static struct ibv_xrcd *open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
	struct verbs_device *dev = device_of(context);
	struct xrcd *xrcd;
	int error;

	if (attr->comp_mask != XRCD_ATTRS)
		return fail_with_null(attr->comp_mask > XRCD_ATTRS ? -EOPNOTSUPP : -EINVAL);
	xrcd = device_calloc(dev, sizeof(*xrcd));
	if (xrcd == NULL)
		return NULL;
	error = device_start_and_enter(dev);
	if (error != 0)
		return object_fail(xrcd, error);
	error = uroce_xrcd_open(dev->core, attr->fd, attr->oflags & (O_CREAT | O_EXCL),
				&xrcd->core);
	if (error == 0) {
		xrcd->ibv.context = context;
		object_add(&xrcd->object, xrcd, context, OBJECT_XRCD, release_xrcd);
	}
	device_leave(dev);
	/* These are Linux's errors. */
	if (error == -ENOENT || error == -EEXIST)
		error = error == -ENOENT ? -EAGAIN : -EINVAL;
	return error == 0 ? &xrcd->ibv : object_fail(xrcd, error);
}

static int close_xrcd(struct ibv_xrcd *xrcd)
{
	return object_destroy(&xrcd_of(xrcd)->object);
}

static int release_handle(struct object *object)
{
	struct qp *qp = container_of(object, struct qp, object);
	struct qp *before = qp;

	while (before->next_handle != qp)
		before = before->next_handle;
	before->next_handle = qp->next_handle;
	qp->core->context = &before->ibv;
	uroce_qp_destroy(qp->core);
	object->dev->qp_count--;
	return 0;
}

/* With the engine lock. The core's context is the first handle that it got. */
static void add_handle(struct qp *qp, struct xrcd *xrcd, void *qp_context)
{
	struct qp *first = qp_of(qp->core->context);
	struct ibv_context *context = xrcd->ibv.context;

	qp->next_handle = first->next_handle ?: qp;
	first->next_handle = qp;
	qp->ibv = (struct ibv_qp){
		.context = context,
		.qp_context = qp_context,
		.handle = object_add(&qp->object, qp, context, OBJECT_CONNECTED_QP, release_handle),
		.qp_num = uroce_qp_number(qp->core),
		.state = (enum ibv_qp_state)qp->core->attr.state,
		.qp_type = IBV_QPT_XRC_RECV,
	};
	object_use(&qp->object, USED_XRCD, &xrcd->object);
	qp->object.dev->qp_count++;
}

/* Opens target `*qpn`, or for NULL creates one. */
static struct ibv_qp *get_target(struct xrcd *xrcd, const uint32_t *qpn, void *qp_context)
{
	struct verbs_device *dev = xrcd->object.dev;
	struct qp *qp = device_calloc(dev, sizeof(*qp));
	int error;

	if (qp == NULL)
		return NULL;
	error = object_enter(&xrcd->object);
	if (error != 0)
		return object_fail(qp, error);
	error = device_check_cap(dev, CAP_MAX_QP, dev->qp_count);
	if (error == 0 && qpn != NULL)
		error = uroce_xrc_qp_open(dev->engine, xrcd->core, *qpn, &qp->ibv, &qp->core);
	else if (error == 0)
		error = uroce_xrc_qp_create(dev->engine, xrcd->core, &qp->ibv, &qp->core);
	if (error == 0)
		add_handle(qp, xrcd, qp_context);
	device_leave(dev);
	return error == 0 ? &qp->ibv : object_fail(qp, error == -ENOENT ? -EINVAL : error);
}

/* As in Linux, the PD, the CQs and the sizes mean nothing for a target. */
struct ibv_qp *xrc_create_target(const struct ibv_qp_init_attr_ex *init)
{
	struct ibv_qp *qp;

	if (!(init->comp_mask & IBV_QP_INIT_ATTR_XRCD) || init->xrcd == NULL)
		return fail_with_null(-EINVAL);
	qp = get_target(xrcd_of(init->xrcd), NULL, init->qp_context);
	/* librdmacm takes the PD back from here, for the id's SRQ. */
	if (qp != NULL && (init->comp_mask & IBV_QP_INIT_ATTR_PD))
		qp->pd = init->pd;
	return qp;
}

static struct ibv_qp *open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
	if (attr->comp_mask >= IBV_QP_OPEN_ATTR_RESERVED)
		return fail_with_null(-EOPNOTSUPP);
	if ((attr->comp_mask & OPEN_ATTRS) != OPEN_ATTRS || attr->xrcd == NULL ||
	    attr->qp_type != IBV_QPT_XRC_RECV)
		return fail_with_null(-EINVAL);
	return get_target(xrcd_of(attr->xrcd), &attr->qp_num,
			  attr->comp_mask & IBV_QP_OPEN_ATTR_CONTEXT ? attr->qp_context : NULL);
}

void xrc_add_ops(struct verbs_context *verbs)
{
	verbs->open_xrcd = open_xrcd;
	verbs->close_xrcd = close_xrcd;
	verbs->open_qp = open_qp;
}
