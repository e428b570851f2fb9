/* SPDX-License-Identifier: BSD-3-Clause */
/* The side that listens: REQ in, REP out, RTU in. */
#include <errno.h>

#include "cm/cm.h"

#define FAILOVER_UNSUPPORTED (1 << 1)
/* The longest that we take to acknowledge: 17 ms, which covers a sleeping poll loop. */
#define ACK_DELAY 12

struct uroce_cm_listener *cm_find_listener(struct uroce_cm *cm, uint64_t service)
{
	struct uroce_cm_listener *listener;

	LIST_FOREACH (listener, &cm->listeners[service % CM_LISTENER_BUCKETS], link)
		if (listener->service == service)
			break;
	return listener;
}

int uroce_cm_listen_service(struct uroce_cm *cm, uint64_t service, bool datagrams,
			    uroce_cm_handler *handler, void *context,
			    struct uroce_cm_listener **result)
{
	struct uroce_cm_listener *listener;

	if (handler == NULL)
		return -EINVAL;
	if (cm_find_listener(cm, service) != NULL)
		return -EADDRINUSE;
	listener = host_alloc(cm->transport->allocator, sizeof(*listener));
	if (listener == NULL)
		return -ENOMEM;
	*listener = (struct uroce_cm_listener){
		.service = service,
		.datagrams = datagrams,
		.handler = handler,
		.context = context,
		.cm = cm,
	};
	LIST_INSERT_HEAD(&cm->listeners[service % CM_LISTENER_BUCKETS], listener, link);
	*result = listener;
	return 0;
}

int uroce_cm_listen(struct uroce_cm *cm, uint16_t port, uroce_cm_handler *handler, void *context,
		    struct uroce_cm_listener **listener)
{
	return uroce_cm_listen_service(cm, CM_SERVICE_TCP + port, false, handler, context,
				       listener);
}

int uroce_cm_listen_ud(struct uroce_cm *cm, uint16_t port, uroce_cm_handler *handler, void *context,
		       struct uroce_cm_listener **listener)
{
	return uroce_cm_listen_service(cm, CM_SERVICE_UDP + port, true, handler, context, listener);
}

void uroce_cm_unlisten(struct uroce_cm_listener *listener)
{
	LIST_REMOVE(listener, link);
	host_free(listener->cm->transport->allocator, listener);
}

static uint32_t requested_mtu(const struct cm_req *req)
{
	return roce_mtu_of_code(req->mtu_rnr_retry >> 4);
}

/* The reason to reject a request, or 0. */
static uint16_t objection(struct uroce_cm *cm, const struct cm_input *input)
{
	const struct cm_req *req = &input->mad->req;
	uint32_t mtu = requested_mtu(req);

	if (input->mad->local_id == 0)
		return UROCE_CM_REJECT_INVALID_COMM_ID;
	if (cm_requested_type(req) == 0)
		return UROCE_CM_REJECT_INVALID_TRANSPORT;
	if (memcmp(req->primary.local_gid, &input->route.peer, sizeof(struct uroce_addr)) != 0 ||
	    memcmp(req->primary.remote_gid, &input->route.source, sizeof(struct uroce_addr)) != 0)
		return UROCE_CM_REJECT_INVALID_GID;
	if (!roce_mtu_is_valid(mtu) || mtu > roce_mtu_for_link(cm->transport->net->mtu))
		return UROCE_CM_REJECT_INVALID_MTU;
	if (stale_end_connection(cm, &input->route.peer, rte_be_to_cpu_32(req->qpn_resources) >> 8))
		return UROCE_CM_REJECT_STALE;
	return 0;
}

static void read_req(struct uroce_cm_id *id, const struct cm_input *input)
{
	const struct cm_req *req = &input->mad->req;
	uint32_t qpn_resources = rte_be_to_cpu_32(req->qpn_resources);
	uint32_t psn_timeout_retry = rte_be_to_cpu_32(req->psn_timeout_retry);
	struct uroce_qp_attr *attr = &id->attr;

	id->type = cm_requested_type(req);
	id->exchange.timeout = RTE_MIN(psn_timeout_retry >> 3 & 31, (uint32_t)CM_LONGEST_TIMEOUT);
	id->exchange.retries_left = req->cm_retries >> 4;

	attr->flow_label = rte_be_to_cpu_32(req->primary.flow_label_rate) >> 12;
	attr->traffic_class = req->primary.traffic_class;
	attr->peer_qpn = qpn_resources >> 8;
	attr->mtu = requested_mtu(req);
	attr->sq_psn = psn_timeout_retry >> 8;
	attr->max_rd_atomic = qpn_resources & 0xff;
	attr->max_dest_rd_atomic = rte_be_to_cpu_32(req->initiator_depth) & 0xff;
	attr->timeout = req->primary.ack_timeout >> 3;
	attr->retry = psn_timeout_retry & 7;
	attr->rnr_retry = req->mtu_rnr_retry & 7;
}

int cm_admit(struct uroce_cm *cm, const struct uroce_cm_listener *listener,
	     const struct cm_input *input, struct uroce_cm_id **result)
{
	int error = input->mad->local_id != 0
			    ? cm_id_create(cm, &input->route.peer, input->mad->local_id, result)
			    : -EINVAL;
	struct uroce_cm_id *id = error == 0 ? *result : NULL;

	if (error != 0)
		return error;
	neighbour_hint(id->neighbour, input->route.mac);
	id->state = CM_REQ_RECEIVED;
	id->handler = listener->handler;
	id->context = listener->context;
	id->transaction = input->mad->transaction;
	id->attr.source = input->route.source;
	id->attr.traffic_class = input->route.traffic_class;
	return 0;
}

static void take_first_req(struct uroce_cm *cm, const struct cm_input *input)
{
	const struct cm_req *req = &input->mad->req;
	struct uroce_cm_listener *listener =
		cm_find_listener(cm, rte_be_to_cpu_64(req->service_id));
	uint16_t reason = listener != NULL && !listener->datagrams ? objection(cm, input)
								   : UROCE_CM_REJECT_NO_LISTENER;
	struct uroce_cm_id *id;
	int error;

	if (reason != 0) {
		cm_reject_input(cm, input, CM_ABOUT_REQ, reason);
		return;
	}
	error = cm_admit(cm, listener, input, &id);
	if (error != 0) {
		cm_reject_input(cm, input, CM_ABOUT_REQ,
				error == -ENETUNREACH || error == -EINVAL
					? UROCE_CM_REJECT_INVALID_GID
					: UROCE_CM_REJECT_NO_RESOURCES);
		return;
	}
	read_req(id, input);
	stale_remember(id);
	cm_notify(id, (struct uroce_cm_event){
			      .type = UROCE_CM_REQUEST,
			      .data = req->data,
			      .data_length = sizeof(req->data),
			      .peer_port = rte_be_to_cpu_16(req->ip.source_port),
			      .flow_control = rte_be_to_cpu_32(req->timeout_transport) &
					      CM_REQ_FLOW_CONTROL,
			      .srq = req->cm_retries & CM_REQ_SRQ,
		      });
}

void cm_take_req(struct uroce_cm *cm, struct uroce_cm_id *id, const struct cm_input *input)
{
	if (id == NULL)
		take_first_req(cm, input);
	else if (id->state == CM_REQ_RECEIVED)
		cm_send_mra(id, CM_ABOUT_REQ);
	else if (id->state == CM_TIME_WAIT)
		cm_reject_input(cm, input, CM_ABOUT_REQ, UROCE_CM_REJECT_STALE);
	else if (id->state == CM_REP_SENT || id->exchange.message.attribute == RTE_BE16(CM_REJ))
		cm_send(id, &id->exchange.message);
}

int uroce_cm_accept(struct uroce_cm_id *id, const struct uroce_cm_params *params)
{
	if (qp_type_info(id->type)->datagram)
		return sidr_answer(id, params, 0);
	if (id->state != CM_REQ_RECEIVED || !cm_params_are_valid(params, UROCE_CM_REPLY_DATA))
		return -EINVAL;
	id->state = CM_REP_SENT;
	id->qpn = params->qpn;
	id->exchange.message = cm_message(id, CM_REP);
	id->exchange.message.rep = (struct cm_rep){
		.qpn = rte_cpu_to_be_32(params->qpn << 8),
		.psn = rte_cpu_to_be_32(id->attr.rq_psn << 8),
		.responder_resources = params->responder_resources,
		.initiator_depth = params->initiator_depth,
		.ack_delay = ACK_DELAY << 3 | FAILOVER_UNSUPPORTED |
			     (params->flow_control ? CM_REP_FLOW_CONTROL : 0),
		.rnr_retry = params->rnr_retry << 5 | (params->srq ? CM_REP_SRQ : 0),
		.guid = id->cm->guid,
	};
	cm_put_data(id->exchange.message.rep.data, params->data, params->data_length);
	port_count(&id->cm->transport->port, CNT_RC_PASSIVE_OPENS,
		   qp_type_info(id->type)->reliable);
	exchange_begin(id);
	return 0;
}

static void become_established(struct uroce_cm_id *id, const void *data, uint32_t length)
{
	exchange_end(id);
	id->state = CM_ESTABLISHED;
	cm_notify(id, (struct uroce_cm_event){
			      .type = UROCE_CM_ESTABLISHED, .data = data, .data_length = length});
}

void cm_take_rtu(struct uroce_cm_id *id, const struct mad *mad)
{
	if (id->state == CM_REP_SENT)
		become_established(id, mad->data, sizeof(mad->data));
}

int uroce_cm_take_as_established(struct uroce_cm_id *id)
{
	if (id->state != CM_REP_SENT)
		return id->state == CM_ESTABLISHED ? -EISCONN : -EINVAL;
	become_established(id, NULL, 0);
	return 0;
}

void uroce_cm_ignore(struct uroce_cm_id *id)
{
	cm_id_free(id);
}
