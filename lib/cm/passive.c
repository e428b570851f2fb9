/* SPDX-License-Identifier: BSD-3-Clause */
/* The passive side of a connection: handles the REQ, sends the REP, and handles the RTU. */
#include <errno.h>

#include "cm/cm.h"

#define FAILOVER_UNSUPPORTED (1 << 1)
/* The longest that we take to acknowledge: 17 ms, which covers a sleeping poll loop. */
#define TARGET_ACK_DELAY 12

static uint32_t requested_mtu(const struct cm_req *req)
{
	return roce_mtu_of_code(req->mtu_rnr_retry >> CM_MTU_SHIFT);
}

/* Returns the reason to reject a new REQ, or 0. */
static uint16_t check_req(const struct uroce_cm *cm, const struct uroce_cm_listener *listener,
			  const struct cm_input *input)
{
	const struct cm_req *req = &input->mad->req;
	enum uroce_qp_type type = cm_requested_type(req);
	uint32_t mtu = requested_mtu(req);

	/* The service ID must have a listener for connections. */
	if (listener == NULL || listener->is_sidr)
		return UROCE_CM_REJECT_NO_LISTENER;
	/* A communication ID of 0 stands for none. */
	if (input->mad->local_id == 0)
		return UROCE_CM_REJECT_INVALID_COMM_ID;
	/* The transport service type must be RC or UC, or outside TCP's port space also XRC. */
	if (type == 0 ||
	    (qp_type_info(type)->is_target && listener->service_id - CM_SERVICE_TCP <= UINT16_MAX))
		return UROCE_CM_REJECT_INVALID_TRANSPORT;
	/* The primary path's GIDs must be the addresses of the packet that brought the REQ. */
	if (memcmp(req->primary.local_gid, &input->path.peer, sizeof(struct uroce_addr)) != 0 ||
	    memcmp(req->primary.remote_gid, &input->path.source, sizeof(struct uroce_addr)) != 0)
		return UROCE_CM_REJECT_INVALID_GID;
	/* The path MTU must fit our link. */
	if (!roce_mtu_is_valid(mtu) || mtu > roce_mtu_for_link(cm->transport->net->mtu))
		return UROCE_CM_REJECT_INVALID_MTU;
	return 0;
}

static void parse_req(struct uroce_cm_id *id, const struct cm_req *req)
{
	uint32_t qpn_resources = rte_be_to_cpu_32(req->qpn_resources);
	uint32_t psn_timeout_retry = rte_be_to_cpu_32(req->psn_timeout_retry);
	uint8_t response_timeout = (psn_timeout_retry >> CM_TIMEOUT_SHIFT) & CM_TIMEOUT_MASK;
	struct uroce_qp_attr *attr = &id->attr;

	id->type = cm_requested_type(req);
	/* The REQ sets the timeout and the retries of our REP. */
	id->tx.timeout = RTE_MIN(response_timeout, CM_MAX_TIMEOUT);
	id->tx.retries_left = req->cm_retries >> CM_REQ_MAX_RETRIES_SHIFT;

	attr->flow_label = rte_be_to_cpu_32(req->primary.flow_label_rate) >> CM_FLOW_LABEL_SHIFT;
	attr->traffic_class = req->primary.traffic_class;
	attr->peer_qpn = qpn_resources >> CM_QPN_SHIFT;
	attr->mtu = requested_mtu(req);
	attr->sq_psn = psn_timeout_retry >> CM_PSN_SHIFT;
	/* The peer's responder resources are our initiator depth, and the other way round. */
	attr->max_rd_atomic = qpn_resources & UINT8_MAX;
	attr->max_dest_rd_atomic = rte_be_to_cpu_32(req->initiator_depth) & UINT8_MAX;
	attr->timeout = req->primary.ack_timeout >> CM_TIMEOUT_SHIFT;
	attr->retry = psn_timeout_retry & CM_RETRY_MASK;
	attr->rnr_retry = req->mtu_rnr_retry & CM_RETRY_MASK;
}

int cm_create_passive_id(struct uroce_cm *cm, const struct uroce_cm_listener *listener,
			 const struct cm_input *input, struct uroce_cm_id **result)
{
	struct uroce_cm_id *id;
	int error;

	if (input->mad->local_id == 0)
		return -EINVAL;
	error = cm_id_create(cm, &input->path.peer, input->mad->local_id, &id);
	if (error != 0)
		return error;
	neighbour_hint(id->neighbour, input->path.mac);
	id->state = CM_REQ_RCVD;
	id->user.handler = listener->handler;
	id->user.context = listener->context;
	id->tid = input->mad->transaction;
	id->attr.source = input->path.source;
	id->attr.traffic_class = input->path.traffic_class;
	*result = id;
	return 0;
}

/* Hands a new REQ to its listener. Returns the reason to reject the REQ instead, or 0. */
static uint16_t first_req_handler(struct uroce_cm *cm, const struct cm_input *input)
{
	const struct cm_req *req = &input->mad->req;
	uint32_t remote_qpn = rte_be_to_cpu_32(req->qpn_resources) >> CM_QPN_SHIFT;
	struct uroce_cm_listener *listener =
		cm_find_listener(cm, rte_be_to_cpu_64(req->service_id));
	uint16_t reason = check_req(cm, listener, input);
	struct uroce_cm_event event = {
		.type = UROCE_CM_REQUEST,
		.data = req->data,
		.data_length = sizeof(req->data),
		.peer_port = rte_be_to_cpu_16(req->ip.source_port),
		.flow_control = rte_be_to_cpu_32(req->timeout_transport) & CM_REQ_FLOW_CONTROL,
		.srq = req->cm_retries & CM_REQ_SRQ,
	};
	struct uroce_cm_id *id;
	int error;

	if (reason != 0)
		return reason;
	/* A REQ from a QP that is still connected draws a DREQ and a REJ, as in Linux. */
	if (cm_disconnect_stale(cm, &input->path.peer, remote_qpn))
		return UROCE_CM_REJECT_STALE;
	error = cm_create_passive_id(cm, listener, input, &id);
	if (error == -ENETUNREACH || error == -EINVAL)
		return UROCE_CM_REJECT_INVALID_GID;
	if (error != 0)
		return UROCE_CM_REJECT_NO_RESOURCES;
	parse_req(id, req);
	cm_insert_remote_qpn(id);
	cm_deliver_event(id, event);
	return 0;
}

static void dup_req_handler(struct uroce_cm_id *id, const struct cm_input *input)
{
	if (id->state == CM_REQ_RCVD) {
		/* The program has not answered yet. */
		cm_send_mra(id, CM_ABOUT_REQ);
	} else if (id->state == CM_TIMEWAIT) {
		/* The REQ has outlived its connection. */
		cm_issue_rej(id->cm, input, CM_ABOUT_REQ, UROCE_CM_REJECT_STALE);
	} else if (id->state == CM_REP_SENT || id->tx.mad.attribute == RTE_BE16(CM_REJ)) {
		/* Our REP or REJ was lost. */
		cm_send_once(id, &id->tx.mad);
	}
}

void cm_req_handler(struct uroce_cm *cm, struct uroce_cm_id *id, const struct cm_input *input)
{
	uint16_t reason;

	if (id != NULL) {
		dup_req_handler(id, input);
		return;
	}
	reason = first_req_handler(cm, input);
	if (reason == UROCE_CM_REJECT_NO_LISTENER)
		cm_report_no_listener(cm, input, rte_be_to_cpu_64(input->mad->req.service_id));
	if (reason != 0)
		cm_issue_rej(cm, input, CM_ABOUT_REQ, reason);
}

static void format_rep(struct uroce_cm_id *id, const struct uroce_cm_params *params)
{
	/* An XRC target makes no requests, and has only SRQs. */
	bool is_xrc = qp_type_info(id->type)->is_target;
	uint8_t flow_control = params->flow_control && !is_xrc ? CM_REP_FLOW_CONTROL : 0;
	uint8_t srq = params->srq || is_xrc ? CM_REP_SRQ : 0;
	rte_be32_t qpn = rte_cpu_to_be_32(params->qpn << CM_QPN_SHIFT);

	id->tx.mad = cm_format_mad(id, CM_REP);
	id->tx.mad.rep = (struct cm_rep){
		.qpn = is_xrc ? 0 : qpn,
		.target_qpn = is_xrc ? qpn : 0,
		.psn = rte_cpu_to_be_32(id->attr.rq_psn << CM_PSN_SHIFT),
		.responder_resources = params->responder_resources,
		.initiator_depth = is_xrc ? 0 : params->initiator_depth,
		.ack_delay =
			TARGET_ACK_DELAY << CM_TIMEOUT_SHIFT | FAILOVER_UNSUPPORTED | flow_control,
		.rnr_retry = params->rnr_retry << CM_REP_RNR_RETRY_SHIFT | srq,
		.guid = id->cm->guid,
	};
	cm_copy_private_data(id->tx.mad.rep.data, params->data, params->data_length);
}

int uroce_cm_accept(struct uroce_cm_id *id, const struct uroce_cm_params *params)
{
	if (qp_type_info(id->type)->datagram)
		return cm_send_sidr_rep(id, params, 0);
	if (id->state != CM_REQ_RCVD || !cm_params_are_valid(params, UROCE_CM_REPLY_DATA))
		return -EINVAL;
	id->state = CM_REP_SENT;
	id->qpn = params->qpn;
	format_rep(id, params);
	if (qp_type_info(id->type)->reliable)
		port_count(&id->cm->transport->port, CNT_RC_PASSIVE_OPENS, 1);
	cm_send_reply(id);
	return 0;
}

static void enter_established(struct uroce_cm_id *id, const void *data, uint32_t length)
{
	struct uroce_cm_event event = {
		.type = UROCE_CM_ESTABLISHED,
		.data = data,
		.data_length = length,
	};

	cm_cancel_send(id);
	id->state = CM_ESTABLISHED;
	cm_deliver_event(id, event);
}

void cm_rtu_handler(struct uroce_cm_id *id, const struct mad *mad)
{
	if (id->state == CM_REP_SENT)
		enter_established(id, mad->data, sizeof(mad->data));
}

int uroce_cm_notify_established(struct uroce_cm_id *id)
{
	if (id->state == CM_ESTABLISHED)
		return -EISCONN;
	if (id->state != CM_REP_SENT)
		return -EINVAL;
	enter_established(id, NULL, 0);
	return 0;
}

void uroce_cm_ignore(struct uroce_cm_id *id)
{
	cm_id_free(id);
}
