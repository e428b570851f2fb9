/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns the events of lib/cm into those that Linux gives. */
#include <stdlib.h>

#include "base/addr.h"
#include "verbs/cm/cma.h"

/* A refused request for a datagram service has one of these as its status. */
enum {
	SIDR_UNSUPPORTED = 1,
	SIDR_REJECTED = 2,
	SIDR_NO_QP = 3,
};

/* Both kinds of parameters begin with the private data. */
static struct rdma_cm_event *post_with_data(struct cma_id *id, enum rdma_cm_event_type type,
					    int status, const struct uroce_cm_event *cause)
{
	struct cma_event *event = cma_post(id, type, status);

	if (event == NULL || cause->data_length == 0)
		return (struct rdma_cm_event *)event;
	event->public.param.conn.private_data =
		memcpy(event->data, cause->data, cause->data_length);
	event->public.param.conn.private_data_len = cause->data_length;
	return &event->public;
}

/* The depths are from our side: the peer's initiator depth is what we must respond to. */
static void describe_offer(struct rdma_conn_param *param, const struct uroce_cm_event *cause,
			   const struct uroce_qp_attr *attr)
{
	param->responder_resources = attr->max_dest_rd_atomic;
	param->initiator_depth = attr->max_rd_atomic;
	param->flow_control = cause->flow_control;
	param->retry_count = cause->type == UROCE_CM_REQUEST ? attr->retry : 0;
	param->rnr_retry_count = attr->rnr_retry;
	param->srq = cause->srq;
	param->qp_num = attr->peer_qpn;
}

static void adopt(struct cma_id *id, struct cma_id *listener, const struct uroce_cm_event *request,
		  const struct uroce_qp_attr *attr)
{
	struct rdma_addr *ends = &id->public.route.addr;
	int family = addr_is_ipv4(&attr->peer) ? AF_INET : AF_INET6;

	cma_id_start(id, CMA_CONNECTING);
	id->wire = request->id;
	uroce_cm_set_context(id->wire, id);
	id->listener = listener;
	TAILQ_INSERT_TAIL(&listener->requests, id, request);
	listener->room--;
	id->tos = listener->tos;
	cma_address_set(&ends->src_addr, family, &attr->source,
			cma_address_port(&listener->public.route.addr.src_addr));
	cma_address_set(&ends->dst_addr, family, &attr->peer, request->peer_port);
	cma_describe_ends(id);
	if (cma_is_datagram(id))
		return;
	cma_describe_path(id, attr->traffic_class, roce_mtu_code(attr->mtu), attr->timeout);
	id->knows_peer_qp = true;
	id->grants_reads = attr->max_dest_rd_atomic != 0;
}

void cma_forget_listener(struct cma_id *id)
{
	TAILQ_REMOVE(&id->listener->requests, id, request);
	id->listener->room++;
	id->listener = NULL;
}

/* False if it has to ask again later. */
static bool admit(struct cma_id *listener, const struct uroce_cm_event *request,
		  const struct uroce_qp_attr *attr)
{
	const struct rdma_cm_id *parent = &listener->public;
	struct rdma_cm_event *event;
	struct cma_id *id;

	if (listener->room == 0) {
		uroce_device_count_limit_refusal(runtime.device);
		return false;
	}
	id = cma_id_new(parent->channel, parent->context, parent->ps, parent->qp_type);
	if (id == NULL)
		return false;
	event = post_with_data(id, RDMA_CM_EVENT_CONNECT_REQUEST, 0, request);
	if (event == NULL) {
		rdma_destroy_id(&id->public);
		return false;
	}
	adopt(id, listener, request, attr);
	event->listen_id = &listener->public;
	if (!cma_is_datagram(id))
		describe_offer(&event->param.conn, request, attr);
	return true;
}

static void take_request(const struct uroce_cm_event *request)
{
	struct uroce_qp_attr attr;
	struct cma_id *listener;

	uroce_cm_qp_attr(request->id, &attr);
	listener = cma_port_find_listener(request->context, &attr.source);
	if (listener == NULL || (int)listener->public.qp_type != (int)request->qp_type) {
		uroce_cm_reject_for(request->id, UROCE_CM_REJECT_NO_LISTENER, NULL, 0);
		uroce_cm_destroy(request->id);
	} else if (!admit(listener, request, &attr)) {
		uroce_cm_ignore(request->id);
	}
}

static void take_reply(struct cma_id *id, const struct uroce_cm_event *reply)
{
	struct rdma_cm_event *event = post_with_data(
		id,
		cma_is_datagram(id) ? RDMA_CM_EVENT_ESTABLISHED : RDMA_CM_EVENT_CONNECT_RESPONSE, 0,
		reply);
	struct uroce_qp_attr attr;

	if (event == NULL)
		return;
	uroce_cm_qp_attr(id->wire, &attr);
	if (cma_is_datagram(id)) {
		id->state = CMA_CLOSED;
		event->param.ud.ah_attr = cma_ah_attr(&attr.source, &attr.peer, attr.traffic_class);
		event->param.ud.qp_num = attr.peer_qpn;
		event->param.ud.qkey = attr.qkey;
		return;
	}
	id->knows_peer_qp = true;
	id->grants_reads = attr.max_dest_rd_atomic != 0;
	describe_offer(&event->param.conn, reply, &attr);
}

static void take_rejection(struct cma_id *id, const struct uroce_cm_event *rejection)
{
	uint16_t reason = rejection->reject_reason;

	id->state = CMA_CLOSED;
	if (!cma_is_datagram(id))
		post_with_data(id, RDMA_CM_EVENT_REJECTED, reason, rejection);
	else
		post_with_data(id, RDMA_CM_EVENT_UNREACHABLE,
			       reason == UROCE_CM_REJECT_NO_LISTENER ? SIDR_UNSUPPORTED
			       : reason == UROCE_CM_REJECT_CONSUMER  ? SIDR_REJECTED
								     : SIDR_NO_QP,
			       rejection);
}

void cma_handle(const struct uroce_cm_event *event)
{
	struct cma_id *id = event->context;

	switch (event->type) {
	case UROCE_CM_REQUEST:
		take_request(event);
		break;
	case UROCE_CM_REPLY:
		take_reply(id, event);
		break;
	case UROCE_CM_ESTABLISHED:
		cma_post(id, RDMA_CM_EVENT_ESTABLISHED, 0);
		break;
	case UROCE_CM_REJECTED:
		take_rejection(id, event);
		break;
	case UROCE_CM_UNREACHABLE:
		id->state = CMA_CLOSED;
		cma_post(id, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
		break;
	case UROCE_CM_DISCONNECTED:
		id->state = CMA_DISCONNECTED;
		cma_post(id, RDMA_CM_EVENT_DISCONNECTED, 0);
		break;
	case UROCE_CM_TIME_WAIT_EXIT:
		/* On Linux, time-wait begins only when the program has disconnected its side. */
		id->left_time_wait = true;
		if (id->called_disconnect)
			cma_post(id, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);
		break;
	}
}
