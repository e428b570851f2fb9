/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns the events of lib/cm into those that Linux gives. */
#include <stdlib.h>

#include "base/addr.h"
#include "verbs/cm/cma.h"

/* The status of a SIDR reply that refuses the request. */
enum {
	SIDR_UNSUPPORTED = 1,
	SIDR_REJECTED = 2,
	SIDR_NO_QP = 3,
};

/* Returns NULL if there is no memory. */
static struct rdma_ucm_event_resp *queue_with_data(struct cma_id *id, enum cma_event_type type,
						   int status, const struct uroce_cm_event *cause)
{
	struct cma_event *event = cma_queue_event(id, type, status);
	struct rdma_ucm_event_resp *response;

	if (event == NULL)
		return NULL;
	response = &event->response;
	if (cause->data_length == 0)
		return response;
	if (cma_is_datagram(id)) {
		memcpy(response->param.ud.private_data, cause->data, cause->data_length);
		response->param.ud.private_data_len = cause->data_length;
	} else {
		memcpy(response->param.conn.private_data, cause->data, cause->data_length);
		response->param.conn.private_data_len = cause->data_length;
	}
	return response;
}

/* As on Linux, a request that the program has not accepted gets no events. Its accept fails. */
static void report(struct cma_id *id, enum cma_event_type type, int status)
{
	if (id->uid != 0)
		cma_queue_event(id, type, status);
}

/* The depths are from our side: the peer's initiator depth is what we must respond to. */
static void fill_conn_param(struct rdma_ucm_conn_param *param, const struct uroce_cm_event *cause,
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

static void init_new_id(struct cma_id *id, struct cma_id *listener,
			const struct uroce_cm_event *request, const struct uroce_qp_attr *attr)
{
	int family = addr_is_ipv4(&attr->peer) ? AF_INET : AF_INET6;

	cma_id_activate(id, CMA_CONNECTING);
	id->core = request->id;
	uroce_cm_set_context(id->core, id);
	id->listener = listener;
	TAILQ_INSERT_TAIL(&listener->requests, id, request_link);
	listener->backlog_left--;
	id->tos = listener->tos;
	cma_address_set(id->dev, &id->source.any, family, &attr->source,
			cma_address_port(&listener->source.any));
	cma_address_set(id->dev, &id->peer.any, family, &attr->peer, request->peer_port);
	id->has_device = true;
	if (cma_is_datagram(id))
		return;
	id->path.mtu = roce_mtu_code(attr->mtu);
	id->path.traffic_class = attr->traffic_class;
	id->path.timeout = attr->timeout;
	id->knows_peer_qp = true;
	id->grants_reads = attr->max_dest_rd_atomic != 0;
}

void cma_leave_backlog(struct cma_id *id)
{
	TAILQ_REMOVE(&id->listener->requests, id, request_link);
	id->listener->backlog_left++;
	id->listener = NULL;
}

/* Returns false if there is no room. The peer then repeats its request. */
static bool queue_request(struct cma_id *listener, const struct uroce_cm_event *request,
			  const struct uroce_qp_attr *attr)
{
	struct rdma_ucm_event_resp *event = NULL;
	struct cma_id *id;

	if (listener->backlog_left == 0) {
		uroce_device_count_limit_refusal(listener->dev->core);
		return false;
	}
	id = cma_id_alloc(listener->dev, listener->channel, listener->space, listener->qp_type);
	if (id == NULL)
		return false;
	if (cma_handle_add(CMA_ID_HANDLE, id, &id->handle) == 0)
		event = queue_with_data(id, CMA_EVENT_CONNECT_REQUEST, 0, request);
	if (event == NULL) {
		cma_handle_remove(CMA_ID_HANDLE, id->handle);
		cma_id_put(id);
		return false;
	}
	init_new_id(id, listener, request, attr);
	event->uid = (listener->hidden_for ?: listener)->uid;
	if (!cma_is_datagram(id))
		fill_conn_param(&event->param.conn, request, attr);
	return true;
}

static void handle_request(const struct uroce_cm_event *request)
{
	struct uroce_qp_attr attr;
	struct cma_id *listener;

	uroce_cm_qp_attr(request->id, &attr);
	listener = cma_port_find_listener(request->context, &attr.source);
	if (listener == NULL || listener->qp_type != request->qp_type) {
		uroce_cm_reject_for(request->id, UROCE_CM_REJECT_NO_LISTENER, NULL, 0);
		uroce_cm_destroy(request->id);
	} else if (!queue_request(listener, request, &attr)) {
		uroce_cm_ignore(request->id);
	}
}

static void handle_reply(struct cma_id *id, const struct uroce_cm_event *reply)
{
	enum cma_event_type type =
		cma_is_datagram(id) ? CMA_EVENT_ESTABLISHED : CMA_EVENT_CONNECT_RESPONSE;
	struct rdma_ucm_event_resp *event = queue_with_data(id, type, 0, reply);
	struct uroce_qp_attr attr;

	if (event == NULL)
		return;
	uroce_cm_qp_attr(id->core, &attr);
	if (cma_is_datagram(id)) {
		id->state = CMA_CLOSED;
		event->param.ud.ah_attr =
			cma_ah_attr(id->dev, &attr.source, &attr.peer, attr.traffic_class);
		event->param.ud.qp_num = attr.peer_qpn;
		event->param.ud.qkey = attr.qkey;
		return;
	}
	id->knows_peer_qp = true;
	id->grants_reads = attr.max_dest_rd_atomic != 0;
	fill_conn_param(&event->param.conn, reply, &attr);
}

static int sidr_status(uint16_t reject_reason)
{
	if (reject_reason == UROCE_CM_REJECT_NO_LISTENER)
		return SIDR_UNSUPPORTED;
	return reject_reason == UROCE_CM_REJECT_CONSUMER ? SIDR_REJECTED : SIDR_NO_QP;
}

static void handle_reject(struct cma_id *id, const struct uroce_cm_event *rejection)
{
	uint16_t reason = rejection->reject_reason;

	id->state = CMA_CLOSED;
	if (id->uid == 0)
		return;
	if (cma_is_datagram(id))
		queue_with_data(id, CMA_EVENT_UNREACHABLE, sidr_status(reason), rejection);
	else
		queue_with_data(id, CMA_EVENT_REJECTED, reason, rejection);
}

void cma_handle_event(const struct uroce_cm_event *event)
{
	struct cma_id *id = event->context;

	switch (event->type) {
	case UROCE_CM_REQUEST:
		handle_request(event);
		break;
	case UROCE_CM_REPLY:
		handle_reply(id, event);
		break;
	case UROCE_CM_ESTABLISHED:
		report(id, CMA_EVENT_ESTABLISHED, 0);
		break;
	case UROCE_CM_REJECTED:
		handle_reject(id, event);
		break;
	case UROCE_CM_UNREACHABLE:
		id->state = CMA_CLOSED;
		report(id, CMA_EVENT_UNREACHABLE, -ETIMEDOUT);
		break;
	case UROCE_CM_DISCONNECTED:
		id->state = CMA_DISCONNECTED;
		report(id, CMA_EVENT_DISCONNECTED, 0);
		break;
	case UROCE_CM_TIME_WAIT_EXIT:
		/* On Linux, time-wait begins only when the program has disconnected its side. */
		id->left_time_wait = true;
		if (id->called_disconnect)
			report(id, CMA_EVENT_TIMEWAIT_EXIT, 0);
		break;
	}
}
