/* SPDX-License-Identifier: BSD-3-Clause */
/* The QP, CQs and SRQ that an id makes for the program. */
#include <rdma/rdma_verbs.h>
#include <string.h>

#include "verbs/cm/cma.h"

static void destroy_cq(struct ibv_cq **cq, struct ibv_comp_channel **channel)
{
	if (*cq != NULL)
		ibv_destroy_cq(*cq);
	if (*channel != NULL)
		ibv_destroy_comp_channel(*channel);
	*cq = NULL;
	*channel = NULL;
}

static void destroy_cqs(struct rdma_cm_id *id)
{
	/* A program may have put the same CQ or channel of its own in both places. */
	if (id->send_cq == id->recv_cq)
		id->send_cq = NULL;
	if (id->send_cq_channel == id->recv_cq_channel)
		id->send_cq_channel = NULL;
	destroy_cq(&id->send_cq, &id->send_cq_channel);
	destroy_cq(&id->recv_cq, &id->recv_cq_channel);
}

/* Where the program gives no CQ, its QP gets the id's CQ, which is created if need be. */
static int supply_cq(struct rdma_cm_id *id, struct ibv_cq **wanted, uint32_t depth,
		     struct ibv_cq **cq, struct ibv_comp_channel **channel)
{
	if (*wanted != NULL)
		return 0;
	if (*cq == NULL) {
		*channel = ibv_create_comp_channel(id->verbs);
		if (*channel == NULL)
			return -errno;
		*cq = ibv_create_cq(id->verbs, RTE_MAX(depth, 1U), id, *channel, 0);
	}
	*wanted = *cq;
	return *cq != NULL ? 0 : -errno;
}

static int make_qp(struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_qp *qp;
	int error = supply_cq(id, &attr->send_cq, attr->cap.max_send_wr, &id->send_cq,
			      &id->send_cq_channel);

	if (error == 0)
		error = supply_cq(id, &attr->recv_cq, attr->cap.max_recv_wr, &id->recv_cq,
				  &id->recv_cq_channel);
	if (error != 0)
		return error;
	if (attr->srq == NULL)
		attr->srq = id->srq;
	qp = ibv_create_qp_ex(id->verbs, attr);
	if (qp == NULL)
		return -errno;
	error = cma_qp_init(cma_id_of(id), qp);
	if (error != 0) {
		ibv_destroy_qp(qp);
		return error;
	}
	id->pd = qp->pd;
	id->qp = qp;
	return 0;
}

static bool differ(const struct ibv_cq *own, const struct ibv_cq *wanted)
{
	return own != NULL && wanted != NULL && own != wanted;
}

int rdma_create_qp_ex(struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *qp_init_attr)
{
	int error;

	if (!(qp_init_attr->comp_mask & IBV_QP_INIT_ATTR_PD) || qp_init_attr->pd == NULL)
		qp_init_attr->pd = id->pd;
	qp_init_attr->comp_mask |= IBV_QP_INIT_ATTR_PD;
	if (id->qp != NULL || id->verbs == NULL || qp_init_attr->pd == NULL ||
	    qp_init_attr->pd->context != id->verbs || differ(id->send_cq, qp_init_attr->send_cq) ||
	    differ(id->recv_cq, qp_init_attr->recv_cq))
		return fail_with_minus_one(-EINVAL);
	error = make_qp(id, qp_init_attr);
	if (error != 0)
		destroy_cqs(id);
	return fail_with_minus_one(error);
}

int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	struct ibv_qp_init_attr_ex extended = {0};
	int result;

	/* The padding of struct ibv_qp_init_attr overlaps comp_mask, so copy first. */
	memcpy(&extended, qp_init_attr, sizeof(*qp_init_attr));
	extended.comp_mask = IBV_QP_INIT_ATTR_PD;
	extended.pd = pd;
	result = rdma_create_qp_ex(id, &extended);
	if (result == 0)
		memcpy(qp_init_attr, &extended, sizeof(*qp_init_attr));
	return result;
}

void rdma_destroy_qp(struct rdma_cm_id *id)
{
	if (id->qp != NULL)
		ibv_destroy_qp(id->qp);
	id->qp = NULL;
	destroy_cqs(id);
}

int rdma_create_srq_ex(struct rdma_cm_id *id, struct ibv_srq_init_attr_ex *attr)
{
	struct ibv_srq *srq;

	if (!(attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE) || id->verbs == NULL)
		return fail_with_minus_one(-EINVAL);
	if (!(attr->comp_mask & IBV_SRQ_INIT_ATTR_PD) || attr->pd == NULL)
		attr->pd = id->pd;
	attr->comp_mask |= IBV_SRQ_INIT_ATTR_PD;
	srq = ibv_create_srq_ex(id->verbs, attr);
	if (srq == NULL)
		return -1;
	id->srq = srq;
	return 0;
}

int rdma_create_srq(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	struct ibv_srq_init_attr_ex extended = {
		.srq_context = attr->srq_context,
		.attr = attr->attr,
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD,
		.srq_type = IBV_SRQT_BASIC,
		.pd = pd,
	};
	int result = rdma_create_srq_ex(id, &extended);

	attr->attr = extended.attr;
	return result;
}

void rdma_destroy_srq(struct rdma_cm_id *id)
{
	if (id->srq != NULL)
		ibv_destroy_srq(id->srq);
	id->srq = NULL;
}
