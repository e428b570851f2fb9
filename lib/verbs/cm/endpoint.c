/* SPDX-License-Identifier: BSD-3-Clause */
/* Endpoints: synchronous ids that come bound or resolved, and with their QP. */
#include <rdma/rdma_verbs.h>
#include <stdlib.h>

#include "uroce_times.h"
#include "verbs/cm/cma.h"

/* The listener keeps `attr`, to create the QP of each id that rdma_get_request returns. */
static int make_passive(struct rdma_cm_id *id, const struct rdma_addrinfo *info, struct ibv_pd *pd,
			const struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr *kept;

	id->pd = pd;
	if (rdma_bind_addr(id, info->ai_src_addr) != 0)
		return -errno;
	if (attr == NULL)
		return 0;
	kept = device_calloc(cma_id_of(id)->dev, sizeof(*kept));
	if (kept == NULL)
		return -ENOMEM;
	*kept = *attr;
	kept->qp_type = id->qp_type;
	cma_id_of(id)->request_qp = kept;
	return 0;
}

static int make_active(struct rdma_cm_id *id, const struct rdma_addrinfo *info, struct ibv_pd *pd,
		       struct ibv_qp_init_attr *attr)
{
	if (rdma_resolve_addr(id, info->ai_src_addr, info->ai_dst_addr,
			      RDMA_CM_RESOLVE_TIMEOUT_MS) != 0 ||
	    rdma_resolve_route(id, RDMA_CM_RESOLVE_TIMEOUT_MS) != 0)
		return -errno;
	if (attr == NULL)
		return 0;
	attr->qp_type = id->qp_type;
	return rdma_create_qp(id, pd, attr) == 0 ? 0 : -errno;
}

int rdma_create_ep(struct rdma_cm_id **id, struct rdma_addrinfo *res, struct ibv_pd *pd,
		   struct ibv_qp_init_attr *qp_init_attr)
{
	struct rdma_cm_id *made;
	int error = cma_id_create(NULL, NULL, res->ai_port_space, res->ai_qp_type, &made);

	if (error != 0)
		return fail_with_minus_one(error);
	if (res->ai_flags & RAI_PASSIVE)
		error = make_passive(made, res, pd, qp_init_attr);
	else
		error = make_active(made, res, pd, qp_init_attr);
	if (error == 0)
		*id = made;
	else
		rdma_destroy_ep(made);
	return fail_with_minus_one(error);
}

void rdma_destroy_ep(struct rdma_cm_id *id)
{
	if (id->qp != NULL)
		rdma_destroy_qp(id);
	rdma_destroy_srq(id);
	rdma_destroy_id(id);
}

static int make_request_qp(const struct cma_id *listener, struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr;

	if (listener->request_qp == NULL)
		return 0;
	attr = *listener->request_qp;
	return rdma_create_qp(id, listener->public.pd, &attr) == 0 ? 0 : -errno;
}

int rdma_get_request(struct rdma_cm_id *listen, struct rdma_cm_id **id)
{
	struct cma_id *listener = cma_id_of(listen);
	struct rdma_cm_event *event;
	struct rdma_cm_id *request;
	int error;

	if (!listener->is_synchronous || listener->state != CMA_LISTENING)
		return fail_with_minus_one(-EINVAL);
	if (rdma_get_cm_event(listen->channel, &event) != 0)
		return -1;
	if (event->event != RDMA_CM_EVENT_CONNECT_REQUEST) {
		rdma_ack_cm_event(event);
		return fail_with_minus_one(-EINVAL);
	}
	/* The new id keeps the event, so the listener's destruction need not wait for an ack. */
	request = event->id;
	request->event = event;
	unacked_ack(&((struct cma_event *)event)->acked_on->unacked, 1);
	cma_expect_ack((struct cma_event *)event, cma_id_of(request));
	error = make_request_qp(listener, request);
	if (error == 0)
		*id = request;
	else
		rdma_destroy_id(request);
	return fail_with_minus_one(error);
}
