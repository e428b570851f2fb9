/* SPDX-License-Identifier: BSD-3-Clause */
/* The active side of a connection: sends the REQ, handles the REP, and sends the RTU. */
#include <errno.h>

#include "cm/cm.h"

#define PERMISSIVE_LID 0xffff
#define RATE_10_GBPS 3
#define SOURCE_PORT_BITS 0x3fffU
#define MAX_FLOW_LABEL 0xfffff
#define FIRST_DYNAMIC_PORT 0xc000
#define IP_VERSION_SHIFT 4

static struct cm_path format_primary_path(const struct net *net, const struct uroce_qp_attr *attr)
{
	struct cm_path path = {
		.local_lid = RTE_BE16(PERMISSIVE_LID),
		.remote_lid = RTE_BE16(PERMISSIVE_LID),
		.flow_label_rate =
			rte_cpu_to_be_32(attr->flow_label << CM_FLOW_LABEL_SHIFT | RATE_10_GBPS),
		.traffic_class = attr->traffic_class,
		.hop_limit = net_hop_limit(net, &attr->source, &attr->peer, NET_DEFAULT_TTL),
		.ack_timeout = attr->timeout << CM_TIMEOUT_SHIFT,
	};

	memcpy(path.local_gid, &attr->source, sizeof(path.local_gid));
	memcpy(path.remote_gid, &attr->peer, sizeof(path.remote_gid));
	return path;
}

/* rdma_cm's header has zeros before an IPv4 address, where a GID has ::ffff. */
struct cm_ip_header cm_format_ip_header(const struct uroce_cm_id *id)
{
	bool is_ipv4 = addr_is_ipv4(&id->attr.peer);
	size_t zeros = is_ipv4 ? ADDR_IPV4_OFFSET : 0;
	struct cm_ip_header header = {
		.ip_version = (is_ipv4 ? 4 : 6) << IP_VERSION_SHIFT,
		.source_port = rte_cpu_to_be_16(id->source_port),
	};

	memcpy(header.source + zeros, id->attr.source.bytes + zeros, sizeof(header.source) - zeros);
	memcpy(header.destination + zeros, id->attr.peer.bytes + zeros,
	       sizeof(header.destination) - zeros);
	return header;
}

static void format_req(struct uroce_cm_id *id, const struct uroce_cm_params *params)
{
	const struct uroce_qp_attr *attr = &id->attr;
	/* An XRC initiator never responds, so the fields about the peer's requests are zeros. */
	bool is_xrc = qp_type_info(id->type)->is_initiator;
	uint8_t responder_resources = is_xrc ? 0 : params->responder_resources;
	uint8_t retry = is_xrc ? 0 : attr->retry;
	uint8_t rnr_retry = is_xrc ? 0 : params->rnr_retry;
	const uint32_t response_timeout = CM_TIMEOUT << CM_TIMEOUT_SHIFT;
	uint32_t transport_type = qp_type_info(id->type)->cm_service_type << CM_REQ_TRANSPORT_SHIFT;
	uint32_t flow_control = params->flow_control ? CM_REQ_FLOW_CONTROL : 0;
	uint8_t srq = params->srq ? CM_REQ_SRQ : 0;

	id->tx.mad = cm_format_mad(id, CM_REQ);
	id->tx.mad.req = (struct cm_req){
		.service_id = rte_cpu_to_be_64(id->service_id),
		.guid = id->cm->guid,
		.qpn_resources =
			rte_cpu_to_be_32(params->qpn << CM_QPN_SHIFT | responder_resources),
		.initiator_depth = rte_cpu_to_be_32(params->initiator_depth),
		.timeout_transport =
			rte_cpu_to_be_32(response_timeout | transport_type | flow_control),
		.psn_timeout_retry =
			rte_cpu_to_be_32(attr->rq_psn << CM_PSN_SHIFT | response_timeout | retry),
		.pkey = RTE_BE16(PKEY_DEFAULT),
		.mtu_rnr_retry = roce_mtu_code(attr->mtu) << CM_MTU_SHIFT | rnr_retry,
		.cm_retries = CM_RETRIES << CM_REQ_MAX_RETRIES_SHIFT | (is_xrc ? CM_REQ_XRC : srq),
		.primary = format_primary_path(id->cm->transport->net, attr),
		.ip = cm_format_ip_header(id),
	};
	cm_copy_private_data(id->tx.mad.req.data, params->data, params->data_length);
}

static uint64_t service_id_of(const struct uroce_cm_path *path)
{
	if (path->space != 0)
		return uroce_cm_service(path->space, path->port);
	if (qp_type_info(path->type)->datagram)
		return CM_SERVICE_UDP + path->port;
	return CM_SERVICE_TCP + path->port;
}

/* Checks the path, and replaces each 0 that stands for a default type or MTU. */
static int complete_path(const struct net *net, struct uroce_cm_path *path)
{
	uint32_t max_mtu = roce_mtu_for_link(net->mtu);

	if (path->type == 0)
		path->type = UROCE_QP_RC;
	if (path->mtu == 0)
		path->mtu = max_mtu;
	if (!qp_type_is_valid(path->type) || qp_type_info(path->type)->is_target)
		return -EINVAL;
	if (!roce_mtu_is_valid(path->mtu) || path->mtu > max_mtu)
		return -EINVAL;
	if (path->timeout > CM_TIMEOUT_MASK || path->retry > CM_RETRY_MASK)
		return -EINVAL;
	if (uroce_addr_is_none(&path->source))
		return 0;
	if (!net_has_addr(net, &path->source) ||
	    addr_is_ipv4(&path->source) != addr_is_ipv4(&path->peer))
		return -EADDRNOTAVAIL;
	return 0;
}

/*
 * The label's low 14 bits choose the QP's UDP source port. They count on from a random start, so
 * that a device's connections all differ there, and RSS and ECMP can spread them.
 */
static uint32_t next_flow_label(const struct uroce_cm_id *id)
{
	uint32_t *label = &id->cm->last_flow_label;

	if (*label == 0)
		*label = id->local_id % MAX_FLOW_LABEL + 1;
	else
		*label = (*label & ~SOURCE_PORT_BITS) |
			 (*label % (SOURCE_PORT_BITS + 1) % SOURCE_PORT_BITS + 1);
	return *label;
}

static void set_path(struct uroce_cm_id *id, const struct uroce_cm_path *path)
{
	struct uroce_qp_attr *attr = &id->attr;

	attr->source = path->source;
	if (uroce_addr_is_none(&attr->source))
		attr->source = *net_source_for(id->cm->transport->net, &path->peer);
	attr->flow_label = next_flow_label(id);
	attr->traffic_class = path->traffic_class;
	attr->mtu = path->mtu;
	attr->timeout = path->timeout;
	attr->retry = path->retry;

	id->type = path->type;
	id->service_id = service_id_of(path);
	id->listener_wait.is_enabled = path->wait_for_listener;
	id->may_lower_mtu = path->may_lower_mtu;
	id->source_port = path->source_port;
	if (id->source_port == 0)
		id->source_port = FIRST_DYNAMIC_PORT | attr->flow_label;
}

int uroce_cm_connect(struct uroce_cm *cm, const struct uroce_cm_path *given_path,
		     const struct uroce_cm_params *params, uroce_cm_handler *handler, void *context,
		     struct uroce_cm_id **result)
{
	struct uroce_cm_path path = *given_path;
	bool is_sidr = qp_type_info(path.type)->datagram;
	size_t max_data = is_sidr ? UROCE_CM_UD_REQUEST_DATA : UROCE_CM_REQUEST_DATA;
	struct uroce_cm_id *id;
	int error;

	if (handler == NULL || !cm_params_are_valid(params, max_data))
		return -EINVAL;
	error = complete_path(cm->transport->net, &path);
	if (error != 0)
		return error;
	error = cm_id_create(cm, &path.peer, 0, &id);
	if (error != 0)
		return error;

	id->state = CM_REQ_SENT;
	id->user.handler = handler;
	id->user.context = context;
	id->tid = id->local_id;
	id->qpn = params->qpn;
	set_path(id, &path);
	if (is_sidr)
		cm_format_sidr_req(id, params);
	else
		format_req(id, params);
	if (qp_type_info(id->type)->reliable)
		port_count(&cm->transport->port, CNT_RC_ACTIVE_OPENS, 1);
	cm_send_to_listener(id);
	*result = id;
	return 0;
}

static void first_rep_handler(struct uroce_cm_id *id, const struct mad *mad)
{
	const struct cm_rep *rep = &mad->rep;
	rte_be32_t qpn = qp_type_info(id->type)->is_initiator ? rep->target_qpn : rep->qpn;
	struct uroce_cm_event event = {
		.type = UROCE_CM_REPLY,
		.data = rep->data,
		.data_length = sizeof(rep->data),
		.flow_control = rep->ack_delay & CM_REP_FLOW_CONTROL,
		.srq = rep->rnr_retry & CM_REP_SRQ,
	};

	cm_cancel_send(id);
	cm_found_listener(id);
	id->state = CM_REP_RCVD;
	id->remote_id = mad->local_id;
	id->attr.peer_qpn = rte_be_to_cpu_32(qpn) >> CM_QPN_SHIFT;
	/* A message's starting PSN is the PSN that its sender expects to receive. */
	id->attr.sq_psn = rte_be_to_cpu_32(rep->psn) >> CM_PSN_SHIFT;
	id->attr.max_rd_atomic = rep->responder_resources;
	id->attr.max_dest_rd_atomic = rep->initiator_depth;
	id->attr.rnr_retry = rep->rnr_retry >> CM_REP_RNR_RETRY_SHIFT;
	/* The REP shows that the peer's QP has left any earlier connection with us. */
	cm_disconnect_stale(id->cm, &id->attr.peer, id->attr.peer_qpn);
	cm_insert_remote_qpn(id);
	cm_deliver_event(id, event);
}

void cm_rep_handler(struct uroce_cm *cm, struct uroce_cm_id *id, const struct cm_input *input)
{
	if (id == NULL || id->passive || cm_has_ended(id)) {
		cm_issue_rej(cm, input, CM_ABOUT_REP, UROCE_CM_REJECT_INVALID_COMM_ID);
	} else if (id->state == CM_REQ_SENT) {
		first_rep_handler(id, input->mad);
	} else if (id->state == CM_REP_RCVD) {
		/* A duplicate REP, and the program has not answered yet. */
		cm_send_mra(id, CM_ABOUT_REP);
	} else if (id->state == CM_ESTABLISHED) {
		/* A duplicate REP shows that our RTU was lost. */
		cm_send_once(id, &id->tx.mad);
	}
}

int uroce_cm_establish(struct uroce_cm_id *id)
{
	if (id->state != CM_REP_RCVD)
		return -EINVAL;
	id->state = CM_ESTABLISHED;
	id->tx.mad = cm_format_mad(id, CM_RTU);
	cm_copy_private_data(id->tx.mad.data, id->user.data, id->user.data_length);
	id->user.data_length = 0;
	cm_send_once(id, &id->tx.mad);
	return 0;
}
