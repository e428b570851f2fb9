/* SPDX-License-Identifier: BSD-3-Clause */
/* The QP state machine. */
#include <errno.h>

#include "transport/ah.h"
#include "transport/qp/calls.h"

#define ATTR(name) UROCE_QP_ATTR_##name

enum {
	INIT_ATTRS = ATTR(ACCESS) | ATTR(QKEY),
	PATH_ATTRS = ATTR(PATH) | ATTR(MTU) | ATTR(PEER_QPN) | ATTR(RQ_PSN),
	RTR_ATTRS = PATH_ATTRS | ATTR(MAX_DEST_RD_ATOMIC) | ATTR(MIN_RNR_TIMER),
	RETRY_ATTRS = ATTR(TIMEOUT) | ATTR(RETRY) | ATTR(RNR_RETRY) | ATTR(MAX_RD_ATOMIC),
	RTS_ATTRS = ATTR(SQ_PSN) | RETRY_ATTRS,
	/* In SQD, these wait until the requests that had begun have completed. */
	DRAINED_ATTRS = RETRY_ATTRS | ATTR(PATH) | ATTR(MAX_DEST_RD_ATOMIC),
	LIVE_ATTRS = INIT_ATTRS | ATTR(MIN_RNR_TIMER) | ATTR(RATE_LIMIT),
};

/* A transition needs, and allows, only those of its attributes that the QP's type has. */
static const unsigned int attrs_of_type[] = {
	[UROCE_QP_RC] = ~(unsigned int)ATTR(QKEY),
	[UROCE_QP_UC] = ATTR(ACCESS) | PATH_ATTRS | ATTR(SQ_PSN) | ATTR(RATE_LIMIT),
	[UROCE_QP_UD] = ATTR(QKEY) | ATTR(SQ_PSN) | ATTR(RATE_LIMIT),
};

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
	unsigned int own = attrs_of_type[qp->type];

	mask &= ~ATTR(STATE);
	if (to == UROCE_QP_RESET || (to == UROCE_QP_ERROR && from != UROCE_QP_RESET))
		return mask == 0;
	if (qp->req.draining && (mask & DRAINED_ATTRS))
		return false;
	for (size_t i = 0; i < RTE_DIM(transitions); i++)
		if (transitions[i].from == from && transitions[i].to == to)
			return (mask & ~(transitions[i].optional & own)) ==
			       (transitions[i].required & own);
	return false;
}

#define FIELD(bit, name)                                                                           \
	{UROCE_QP_ATTR_##bit, offsetof(struct uroce_qp_attr, name),                                \
	 RTE_SIZEOF_FIELD(struct uroce_qp_attr, name)}

static void merge(struct uroce_qp_attr *to, const struct uroce_qp_attr *from, unsigned int mask)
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
	       attr->max_dest_rd_atomic <= MAX_RD_ATOMIC && attr->min_rnr_timer < 32 &&
	       attr->timeout < 32 && attr->retry <= 7 && attr->rnr_retry <= 7;
}

/* As Linux does it, so that both directions of a connection take one route. */
static uint16_t udp_source_port(uint32_t flow_label, uint32_t qpn, uint32_t peer_qpn)
{
	if (flow_label == 0) {
		uint64_t product = (uint64_t)qpn * peer_qpn;

		product ^= product >> 20;
		flow_label = product ^ product >> 40;
	}
	return 0xc000 | ((flow_label ^ (flow_label & 0xfc000) >> 14) & 0x3fff);
}

void qp_build_header(const struct uroce_qp *qp, const struct uroce_qp_attr *attr,
		     uint8_t traffic_class, struct header *header)
{
	header_init(
		header, qp->transport->net,
		&(struct header_path){
			.ip = {attr->source, attr->peer, attr->flow_label, traffic_class,
			       attr->hop_limit},
			.dest_qpn = attr->peer_qpn,
			.source_qpn = qp->qpn,
			.source_port = udp_source_port(attr->flow_label, qp->qpn, attr->peer_qpn),
			.reliable = qp->type == UROCE_QP_RC,
		});
}

/* Keeps the answers that duplicates may still ask for. The ring never shrinks. */
static int grow_fetches(struct uroce_qp *qp, uint16_t max_dest_rd_atomic)
{
	const struct uroce_allocator *allocator = qp->transport->allocator;
	struct responder *resp = &qp->resp;
	uint32_t mask = rte_align32pow2(RTE_MAX(max_dest_rd_atomic, 1)) - 1;
	uint32_t kept = resp->fetches != NULL ? resp->fetch_mask + 1 : 0;
	struct fetch *fetches;

	if (mask < kept)
		return 0;
	fetches = host_alloc(allocator, (mask + 1) * sizeof(*fetches));
	if (fetches == NULL)
		return -ENOMEM;
	for (uint32_t i = resp->fetch_head - kept; i != resp->fetch_head; i++)
		fetches[i & mask] = resp->fetches[i & resp->fetch_mask];
	host_free(allocator, resp->fetches);
	resp->fetches = fetches;
	resp->fetch_mask = mask;
	return 0;
}

/* On the way to RTR, or in SQD with no request under way. A failure keeps the old path. */
static int set_path(struct uroce_qp *qp, struct uroce_qp_attr *attr)
{
	struct transport *transport = qp->transport;
	struct ip_path path = {.source = attr->source,
			       .destination = attr->peer,
			       .traffic_class = attr->traffic_class,
			       .hop_limit = attr->hop_limit};
	struct route *route = NULL;
	int error;

	if (!uroce_addr_is_unicast(&attr->peer))
		return -EINVAL;
	error = route_get(transport, &attr->peer, attr->peer_qpn, &route);
	if (error == 0)
		error = path_settle(transport->net, &path);
	if (error != 0) {
		route_put(transport, route);
		return error;
	}
	requester_take_route(qp, qp->type == UROCE_QP_RC ? route : &transport->unlimited);
	route_put(transport, qp->route);
	qp->route = route;
	qp->neighbour = route->neighbour;
	qp->req.gave_up_asking = false;
	attr->source = path.source;
	attr->hop_limit = path.hop_limit;
	qp_build_header(qp, attr, path.traffic_class, &qp->header);
	if (neighbour_mac(qp->neighbour) == 0)
		transport_solicit(transport, qp->neighbour);
	return 0;
}

/* The steps that can fail. The last of them is the only one that a program could notice. */
static int acquire_resources(struct uroce_qp *qp, struct uroce_qp_attr *attr, unsigned int mask)
{
	uint32_t largest_mtu = roce_mtu_for_link(qp->transport->net->mtu);

	if ((mask & ATTR(MTU)) && (!roce_mtu_is_valid(attr->mtu) || attr->mtu > largest_mtu))
		return -EINVAL;
	if ((attr->rate_limit_kbps != 0 || qp->pacer != NULL) && pacer_start(qp) != 0)
		return -ENOMEM;
	if ((mask & ATTR(MAX_DEST_RD_ATOMIC)) && grow_fetches(qp, attr->max_dest_rd_atomic) != 0)
		return -ENOMEM;
	return mask & ATTR(PATH) ? set_path(qp, attr) : 0;
}

static void start_responder(struct uroce_qp *qp, struct uroce_qp_attr *attr)
{
	if (qp->type == UROCE_QP_UD) {
		attr->mtu = roce_mtu_for_link(qp->transport->net->mtu);
		qp->req.route = &qp->transport->unlimited;
	}
	qp->resp.psn = attr->rq_psn;
	qp->mtu_shift = rte_bsf32(attr->mtu);
}

static void start_requester(struct uroce_qp *qp, const struct uroce_qp_attr *attr)
{
	qp->req.psn = qp->req.unacked = qp->req.sent_end = attr->sq_psn;
	qp->req.window = MAX_WINDOW;
	qp->req.timer.expired = retry_timer_expired;
}

/* After a move between RTS, SQD and SQE. */
static void carry_on(struct uroce_qp *qp, enum uroce_qp_state from)
{
	if (from == UROCE_QP_SQE)
		qp_forget_reason(qp);
	if (from != qp->attr.state)
		qp->req.draining = qp->attr.state == UROCE_QP_SQD;
	completer_take_locals(qp);
	requester_schedule(qp);
}

int uroce_qp_modify(struct uroce_qp *qp, const struct uroce_qp_attr *change, unsigned int mask)
{
	enum uroce_qp_state from = qp->attr.state;
	struct uroce_qp_attr attr = qp->attr;
	int error;

	merge(&attr, change, mask);
	if (!transition_is_legal(qp, attr.state, mask) || !values_are_valid(&attr))
		return -EINVAL;
	if (attr.state == UROCE_QP_RESET || attr.state == UROCE_QP_ERROR) {
		reply_send_last_ack(qp);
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
		start_responder(qp, &attr);
	else if (attr.state == UROCE_QP_RTS && from == UROCE_QP_RTR)
		start_requester(qp, &attr);
	qp_set_attr(qp, &attr);
	if (from >= UROCE_QP_RTS)
		carry_on(qp, from);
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
	int error = values_are_valid(attr) ? 0 : -EINVAL;

	for (size_t i = 0; i < RTE_DIM(steps) && error == 0; i++) {
		step.state = steps[i].state;
		error = uroce_qp_modify(qp, &step,
					ATTR(STATE) | (steps[i].mask & attrs_of_type[qp->type]));
	}
	return error;
}
