/* SPDX-License-Identifier: BSD-3-Clause */
/* The side that connects: REQ out, REP in, RTU out. */
#include <errno.h>

#include "cm/cm.h"

#define PERMISSIVE_LID 0xffff
#define RATE_10_GBPS 3

static struct cm_path primary_path(const struct net *net, const struct uroce_qp_attr *attr)
{
	struct cm_path path = {
		.local_lid = RTE_BE16(PERMISSIVE_LID),
		.remote_lid = RTE_BE16(PERMISSIVE_LID),
		.flow_label_rate = rte_cpu_to_be_32(attr->flow_label << 12 | RATE_10_GBPS),
		.traffic_class = attr->traffic_class,
		.hop_limit = net_hop_limit(net, &attr->source, &attr->peer, NET_DEFAULT_TTL),
		.ack_timeout = attr->timeout << 3,
	};

	memcpy(path.local_gid, &attr->source, sizeof(path.local_gid));
	memcpy(path.remote_gid, &attr->peer, sizeof(path.remote_gid));
	return path;
}

struct cm_ip_header cm_ip_header(const struct uroce_cm_id *id)
{
	bool is_ipv4 = addr_is_ipv4(&id->attr.peer);
	size_t zeros = is_ipv4 ? 12 : 0;
	struct cm_ip_header header = {
		.ip_version = (is_ipv4 ? 4 : 6) << 4,
		.source_port = rte_cpu_to_be_16(id->source_port),
	};

	memcpy(header.source + zeros, id->attr.source.bytes + zeros, sizeof(header.source) - zeros);
	memcpy(header.destination + zeros, id->attr.peer.bytes + zeros,
	       sizeof(header.destination) - zeros);
	return header;
}

static void write_req(struct uroce_cm_id *id, const struct uroce_cm_params *params)
{
	const struct uroce_qp_attr *attr = &id->attr;

	id->exchange.message = cm_message(id, CM_REQ);
	id->exchange.message.req = (struct cm_req){
		.service_id = rte_cpu_to_be_64(id->service),
		.guid = id->cm->guid,
		.qpn_resources = rte_cpu_to_be_32(params->qpn << 8 | params->responder_resources),
		.initiator_depth = rte_cpu_to_be_32(params->initiator_depth),
		.timeout_transport = rte_cpu_to_be_32(
			CM_TIMEOUT << 3 | qp_type_info(id->type)->cm_service_type << 1 |
			(params->flow_control ? CM_REQ_FLOW_CONTROL : 0)),
		.psn_timeout_retry =
			rte_cpu_to_be_32(attr->rq_psn << 8 | CM_TIMEOUT << 3 | attr->retry),
		.pkey = RTE_BE16(PKEY_DEFAULT),
		.mtu_rnr_retry = roce_mtu_code(attr->mtu) << 4 | params->rnr_retry,
		.cm_retries = CM_RETRIES << 4 | (params->srq ? CM_REQ_SRQ : 0),
		.primary = primary_path(id->cm->transport->net, attr),
		.ip = cm_ip_header(id),
	};
	cm_put_data(id->exchange.message.req.data, params->data, params->data_length);
}

void cm_ask(struct uroce_cm_id *id)
{
	id->exchange.timeout = CM_TIMEOUT;
	id->exchange.retries_left = CM_RETRIES;
	exchange_queue(id);
}

static uint64_t service_of(const struct uroce_cm_path *path)
{
	if (path->space != 0)
		return uroce_cm_service(path->space, path->port);
	return (qp_type_info(path->type)->datagram ? CM_SERVICE_UDP : CM_SERVICE_TCP) + path->port;
}

static bool has_valid_source(const struct net *net, const struct uroce_cm_path *path)
{
	return uroce_addr_is_none(&path->source) ||
	       (net_has_addr(net, &path->source) &&
		addr_is_ipv4(&path->source) == addr_is_ipv4(&path->peer));
}

int uroce_cm_connect(struct uroce_cm *cm, const struct uroce_cm_path *path,
		     const struct uroce_cm_params *params, uroce_cm_handler *handler, void *context,
		     struct uroce_cm_id **result)
{
	const struct net *net = cm->transport->net;
	enum uroce_qp_type type = path->type ?: UROCE_QP_RC;
	uint32_t largest = roce_mtu_for_link(net->mtu);
	uint32_t mtu = path->mtu != 0 ? path->mtu : largest;
	struct uroce_cm_id *id;
	int error;

	if (handler == NULL ||
	    !cm_params_are_valid(params, qp_type_info(type)->datagram ? UROCE_CM_UD_REQUEST_DATA
								      : UROCE_CM_REQUEST_DATA) ||
	    !qp_type_is_valid(type) || !roce_mtu_is_valid(mtu) || mtu > largest ||
	    path->timeout > 31 || path->retry > 7)
		return -EINVAL;
	if (!has_valid_source(net, path))
		return -EADDRNOTAVAIL;
	error = cm_id_create(cm, &path->peer, 0, &id);
	if (error != 0)
		return error;
	id->state = CM_REQ_SENT;
	id->type = type;
	id->handler = handler;
	id->context = context;
	id->transaction = id->local_id;
	id->qpn = params->qpn;
	id->service = service_of(path);
	id->wait_for_listener = path->wait_for_listener;
	id->attr.source = uroce_addr_is_none(&path->source) ? *net_source_for(net, &path->peer)
							    : path->source;
	id->attr.flow_label = id->local_id % 0xfffff + 1;
	id->source_port = path->source_port ?: 0xc000 | id->attr.flow_label;
	id->attr.traffic_class = path->traffic_class;
	id->attr.mtu = mtu;
	id->attr.timeout = path->timeout;
	id->attr.retry = path->retry;
	if (qp_type_info(type)->datagram)
		sidr_write_req(id, params);
	else
		write_req(id, params);
	port_count(&cm->transport->port, CNT_RC_ACTIVE_OPENS, qp_type_info(type)->reliable);
	cm_seek_listener(id);
	*result = id;
	return 0;
}

static void take_first_rep(struct uroce_cm_id *id, const struct mad *mad)
{
	const struct cm_rep *rep = &mad->rep;

	exchange_end(id);
	id->state = CM_REP_RECEIVED;
	id->remote_id = mad->local_id;
	id->attr.peer_qpn = rte_be_to_cpu_32(rep->qpn) >> 8;
	/* A starting PSN is the one that its sender expects to receive. */
	id->attr.sq_psn = rte_be_to_cpu_32(rep->psn) >> 8;
	/* The peer has just shown that this QP is no longer in any old connection. */
	stale_end_connection(id->cm, &id->attr.peer, id->attr.peer_qpn);
	stale_remember(id);
	id->attr.max_rd_atomic = rep->responder_resources;
	id->attr.max_dest_rd_atomic = rep->initiator_depth;
	id->attr.rnr_retry = rep->rnr_retry >> 5;
	cm_notify(id, (struct uroce_cm_event){
			      .type = UROCE_CM_REPLY,
			      .data = rep->data,
			      .data_length = sizeof(rep->data),
			      .flow_control = rep->ack_delay & CM_REP_FLOW_CONTROL,
			      .srq = rep->rnr_retry & CM_REP_SRQ,
		      });
}

void cm_take_rep(struct uroce_cm *cm, struct uroce_cm_id *id, const struct cm_input *input)
{
	if (id == NULL || id->passive || cm_has_ended(id))
		cm_reject_input(cm, input, CM_ABOUT_REP, UROCE_CM_REJECT_INVALID_COMM_ID);
	else if (id->state == CM_REQ_SENT)
		take_first_rep(id, input->mad);
	else if (id->state == CM_REP_RECEIVED)
		cm_send_mra(id, CM_ABOUT_REP);
	else if (id->state == CM_ESTABLISHED)
		cm_send(id, &id->exchange.message);
}

int uroce_cm_establish(struct uroce_cm_id *id)
{
	if (id->state != CM_REP_RECEIVED)
		return -EINVAL;
	id->state = CM_ESTABLISHED;
	/* It is kept, to answer a REP that comes again. */
	id->exchange.message = cm_message(id, CM_RTU);
	cm_put_data(id->exchange.message.data, id->data, id->data_length);
	id->data_length = 0;
	cm_send(id, &id->exchange.message);
	return 0;
}
