/* SPDX-License-Identifier: BSD-3-Clause */
/* The QP state machine: which transitions are legal, with which attributes, and what each does. */
#include <errno.h>

#include "transport/ah.h"
#include "transport/congestion/pacer.h"
#include "transport/qp/error.h"
#include "transport/requester/completer.h"
#include "transport/requester/requester.h"
#include "transport/requester/retry.h"
#include "transport/responder/rd_atomic.h"
#include "transport/responder/resp_tx.h"
#include "transport/tx/scheduler.h"
#include "transport/xrc/xrc.h"
#include "wire/time_code.h"

#define ATTR(name) UROCE_QP_ATTR_##name

enum {
	INIT_ATTRS = ATTR(ACCESS) | ATTR(QKEY),
	PATH_ATTRS = ATTR(PATH) | ATTR(MTU) | ATTR(PEER_QPN) | ATTR(RQ_PSN),
	RTR_ATTRS = PATH_ATTRS | ATTR(MAX_DEST_RD_ATOMIC) | ATTR(MIN_RNR_TIMER),
	RETRY_ATTRS = ATTR(TIMEOUT) | ATTR(RETRY) | ATTR(RNR_RETRY) | ATTR(MAX_RD_ATOMIC),
	RTS_ATTRS = ATTR(SQ_PSN) | RETRY_ATTRS,
	/* In SQD, these may change only once the send queue has drained. */
	DRAINED_ATTRS = RETRY_ATTRS | ATTR(PATH) | ATTR(MAX_DEST_RD_ATOMIC),
	LIVE_ATTRS = INIT_ATTRS | ATTR(MIN_RNR_TIMER) | ATTR(RATE_LIMIT),
};

/* A transition requires, and allows, only those of its attributes that the QP's type has. */
static const struct transition {
	enum uroce_qp_state from;
	enum uroce_qp_state to;
	unsigned int required;
	unsigned int optional;
} transitions[] = {
	{UROCE_QP_RESET, UROCE_QP_INIT, INIT_ATTRS, 0},
	{UROCE_QP_INIT, UROCE_QP_INIT, 0, INIT_ATTRS},
	{UROCE_QP_INIT, UROCE_QP_RTR, RTR_ATTRS, INIT_ATTRS},
	{UROCE_QP_RTR, UROCE_QP_RTS, RTS_ATTRS, LIVE_ATTRS},
	{UROCE_QP_RTS, UROCE_QP_RTS, 0, LIVE_ATTRS},
	{UROCE_QP_RTS, UROCE_QP_SQD, 0, 0},
	{UROCE_QP_SQD, UROCE_QP_SQD, 0, LIVE_ATTRS | DRAINED_ATTRS},
	{UROCE_QP_SQD, UROCE_QP_RTS, 0, LIVE_ATTRS},
	{UROCE_QP_SQE, UROCE_QP_RTS, 0, INIT_ATTRS},
};

static bool transition_is_legal(const struct uroce_qp *qp, enum uroce_qp_state to,
				unsigned int mask)
{
	enum uroce_qp_state from = qp->attr.state;
	unsigned int type_attrs = qp_types[qp->type.id].attrs;

	mask &= ~ATTR(STATE);
	/* Any state leads to RESET, and any but RESET to ERROR, with no other attribute. */
	if (to == UROCE_QP_RESET || (to == UROCE_QP_ERROR && from != UROCE_QP_RESET))
		return mask == 0;
	if (qp->req.draining && (mask & DRAINED_ATTRS))
		return false;
	for (size_t i = 0; i < RTE_DIM(transitions); i++) {
		unsigned int required = transitions[i].required & type_attrs;
		unsigned int optional = transitions[i].optional & type_attrs;

		if (transitions[i].from == from && transitions[i].to == to)
			return (mask & ~optional) == required;
	}
	return false;
}

#define FIELD(bit, name)                                                                           \
	{UROCE_QP_ATTR_##bit, offsetof(struct uroce_qp_attr, name),                                \
	 RTE_SIZEOF_FIELD(struct uroce_qp_attr, name)}

/* Copies the fields that `mask` selects. */
static void merge_attrs(struct uroce_qp_attr *to, const struct uroce_qp_attr *from,
			unsigned int mask)
{
	static const struct {
		unsigned int bit;
		size_t offset;
		size_t size;
	} fields[] = {
		FIELD(STATE, state),
		FIELD(ACCESS, access),
		FIELD(PATH, peer),
		FIELD(PATH, source),
		FIELD(PATH, flow_label),
		FIELD(PATH, traffic_class),
		FIELD(PATH, hop_limit),
		FIELD(PEER_QPN, peer_qpn),
		FIELD(QKEY, qkey),
		FIELD(RATE_LIMIT, rate_limit_kbps),
		FIELD(MTU, mtu),
		FIELD(RQ_PSN, rq_psn),
		FIELD(SQ_PSN, sq_psn),
		FIELD(MAX_RD_ATOMIC, max_rd_atomic),
		FIELD(MAX_DEST_RD_ATOMIC, max_dest_rd_atomic),
		FIELD(MIN_RNR_TIMER, min_rnr_timer),
		FIELD(TIMEOUT, timeout),
		FIELD(RETRY, retry),
		FIELD(RNR_RETRY, rnr_retry),
	};

	for (size_t i = 0; i < RTE_DIM(fields); i++)
		if (mask & fields[i].bit)
			memcpy((char *)to + fields[i].offset, (const char *)from + fields[i].offset,
			       fields[i].size);
}

static bool values_are_valid(const struct uroce_qp_attr *attr)
{
	return attr->peer_qpn <= QPN_MASK && attr->max_rd_atomic <= MAX_RD_ATOMIC &&
	       attr->max_dest_rd_atomic <= MAX_RD_ATOMIC && attr->min_rnr_timer <= MAX_TIME_CODE &&
	       attr->timeout <= MAX_TIME_CODE && attr->retry <= MAX_RETRY_COUNT &&
	       attr->rnr_retry <= MAX_RETRY_COUNT;
}

/*
 * Linux's formula. Both ends of a connection get the same port, so that both directions take one
 * route. It folds the QPNs' product to a flow label of 20 bits.
 */
static uint16_t udp_source_port(uint32_t flow_label, uint32_t qpn, uint32_t peer_qpn)
{
	if (flow_label == 0) {
		uint64_t product = (uint64_t)qpn * peer_qpn;

		product ^= product >> 20;
		flow_label = product ^ product >> 40;
	}
	return roce_port_of_flow_label(flow_label);
}

void qp_build_template(const struct uroce_qp *qp, const struct uroce_qp_attr *attr,
		       uint8_t traffic_class, struct hdr_template *hdr)
{
	struct hdr_path path = {
		.ip = {.source = attr->source,
		       .destination = attr->peer,
		       .flow_label = attr->flow_label,
		       .traffic_class = traffic_class,
		       .hop_limit = attr->hop_limit},
		.dest_qpn = attr->peer_qpn,
		.source_qpn = qp->qpn,
		.source_port = udp_source_port(attr->flow_label, qp->qpn, attr->peer_qpn),
		.reliable = qp->type.reliable,
	};

	hdr_template_init(hdr, qp->transport->net, &path);
}

/* Runs on the way to RTR, or in SQD once drained. A failure keeps the old path. */
static int set_path(struct uroce_qp *qp, struct uroce_qp_attr *attr)
{
	struct transport *transport = qp->transport;
	struct ip_path path = {.source = attr->source,
			       .destination = attr->peer,
			       .traffic_class = attr->traffic_class,
			       .hop_limit = attr->hop_limit};
	struct tx_peer *peer;
	int error;

	if (!uroce_addr_is_unicast(&attr->peer))
		return -EINVAL;
	error = tx_peer_get(transport, &attr->peer, attr->peer_qpn, &peer);
	if (error != 0)
		return error;
	error = ip_path_complete(transport->net, &path);
	if (error != 0) {
		tx_peer_put(transport, peer);
		return error;
	}
	requester_set_tx_peer(qp, qp->type.reliable ? peer : &transport->tx.unlimited);
	tx_peer_put(transport, qp->path.peer);
	qp->path.peer = peer;
	qp->path.neighbour = peer->neighbour;
	qp->req.retry.neighbour_timed_out = false;
	attr->source = path.source;
	attr->hop_limit = path.hop_limit;
	qp_build_template(qp, attr, path.traffic_class, &qp->hdr_template);
	if (neighbour_mac(peer->neighbour) == 0)
		transport_solicit(transport, peer->neighbour);
	return 0;
}

/* The MTU that a link is said to have leaves no room for an XRCETH beside an IPv6 header. */
static bool mtu_fits_link(const struct uroce_qp *qp, const struct uroce_qp_attr *attr)
{
	uint32_t link_mtu = qp->transport->net->mtu;

	if (qp->type.is_initiator && !addr_is_ipv4(&attr->peer))
		link_mtu -= sizeof(struct xrceth);
	return roce_mtu_is_valid(attr->mtu) && attr->mtu <= roce_mtu_for_link(link_mtu);
}

/* The steps that can fail. set_path is last, because only its effects are visible to a program. */
static int acquire_resources(struct uroce_qp *qp, struct uroce_qp_attr *attr, unsigned int mask)
{
	if ((mask & (ATTR(MTU) | ATTR(PATH))) && !mtu_fits_link(qp, attr))
		return -EINVAL;
	if ((attr->rate_limit_kbps != 0 || qp->pacer != NULL) && pacer_start(qp) != 0)
		return -ENOMEM;
	if ((mask & ATTR(MAX_DEST_RD_ATOMIC)) &&
	    rd_atomic_grow_resources(qp, attr->max_dest_rd_atomic) != 0)
		return -ENOMEM;
	if (mask & ATTR(PATH))
		return set_path(qp, attr);
	return 0;
}

static void enter_rtr(struct uroce_qp *qp, struct uroce_qp_attr *attr)
{
	if (qp->type.datagram) {
		attr->mtu = roce_mtu_for_link(qp->transport->net->mtu);
		qp->req.tx.peer = &qp->transport->tx.unlimited;
	}
	qp->resp.expected_psn = attr->rq_psn;
	qp->mtu_shift = rte_bsf32(attr->mtu);
}

/* Follows a transition from RTS, SQD or SQE to RTS or SQD. */
static void resume_requester(struct uroce_qp *qp, enum uroce_qp_state from)
{
	if (from == UROCE_QP_SQE)
		qp_clear_reason(qp);
	if (from != qp->attr.state)
		qp->req.draining = qp->attr.state == UROCE_QP_SQD;
	completer_finish_local_ops(qp);
	requester_schedule(qp);
	publish_unsent(qp);
}

int uroce_qp_modify(struct uroce_qp *qp, const struct uroce_qp_attr *change, unsigned int mask)
{
	enum uroce_qp_state from;
	struct uroce_qp_attr attr;
	int error;

	if (qp->type.is_target)
		xrc_sync(qp);
	from = qp->attr.state;
	attr = qp->attr;
	merge_attrs(&attr, change, mask);
	if (!transition_is_legal(qp, attr.state, mask) || !values_are_valid(&attr))
		return -EINVAL;
	if (attr.state == UROCE_QP_RESET || attr.state == UROCE_QP_ERROR) {
		resp_tx_send_last_ack(qp);
		if (attr.state == UROCE_QP_RESET)
			qp_reset(qp);
		else
			qp_fail(qp);
		return 0;
	}
	error = acquire_resources(qp, &attr, mask);
	if (error != 0)
		return error;
	if (attr.state == UROCE_QP_RTR)
		enter_rtr(qp, &attr);
	else if (attr.state == UROCE_QP_RTS && from == UROCE_QP_RTR)
		requester_start(qp, attr.sq_psn);
	qp_set_attr(qp, &attr);
	if (from >= UROCE_QP_RTS)
		resume_requester(qp, from);
	return 0;
}

int qp_adopt_attr(struct uroce_qp *qp, const struct uroce_qp_attr *shared)
{
	struct uroce_qp_attr attr = *shared;
	bool is_new = !qp_can_receive(qp);

	if (attr.state > UROCE_QP_SQD || qp->attr.state == UROCE_QP_ERROR ||
	    !values_are_valid(&attr) ||
	    (!is_new && (attr.state < UROCE_QP_RTR || attr.mtu != qp->attr.mtu)))
		return -EINVAL;
	if (attr.state >= UROCE_QP_RTR) {
		int error = acquire_resources(qp, &attr, qp_types[qp->type.id].attrs);

		if (error != 0)
			return error;
		if (is_new)
			enter_rtr(qp, &attr);
		requester_start(qp, attr.sq_psn);
	}
	qp_set_attr(qp, &attr);
	return 0;
}

int uroce_qp_connect(struct uroce_qp *qp, const struct uroce_qp_attr *attr)
{
	static const struct {
		enum uroce_qp_state state;
		unsigned int mask;
	} steps[] = {
		{UROCE_QP_INIT, INIT_ATTRS},
		{UROCE_QP_RTR, RTR_ATTRS},
		{UROCE_QP_RTS, RTS_ATTRS | ATTR(RATE_LIMIT)},
	};
	struct uroce_qp_attr step = *attr;

	if (!values_are_valid(attr))
		return -EINVAL;
	for (size_t i = 0; i < RTE_DIM(steps); i++) {
		unsigned int mask = ATTR(STATE) | (steps[i].mask & qp_types[qp->type.id].attrs);
		int error;

		step.state = steps[i].state;
		error = uroce_qp_modify(qp, &step, mask);
		if (error != 0)
			return error;
	}
	return 0;
}
