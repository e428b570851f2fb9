/* SPDX-License-Identifier: BSD-3-Clause */
/* Congestion notifications: a marked packet draws one, and one cuts the rate of its QP. */
#include "transport/qp/calls.h"
#include "uroce_times.h"

#define CNP_TRAFFIC_CLASS (48 << 2 | ECN_CAPABLE)
#define CNP_PAYLOAD 16
#define BTH_BECN 0x40

void congestion_take_cnp(struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;

	if (transport->counts_optional)
		qp_count_optional(qp, CNT_CC_RX_CNP_PKTS, 1);
	/* A UD QP has many peers, and one rate would punish them all. */
	if (qp->type == UROCE_QP_UD || (qp->pacer == NULL && pacer_start(qp) != 0)) {
		qp_count(qp, CNT_RP_CNP_IGNORED, 1);
		return;
	}
	qp_count(qp, CNT_RP_CNP_HANDLED, 1);
	pacer_cut(qp);
}

void congestion_take_mark(struct uroce_qp *qp, const struct packet *packet)
{
	struct transport *transport = qp->transport;
	struct header header;
	struct outgoing out;

	qp_count(qp, CNT_NP_ECN_MARKED, 1);
	if (transport->counts_optional)
		qp_count_optional(qp, CNT_CC_RX_CE_PKTS, 1);
	/* Sending fewer ACKs or CNPs would relieve nothing. */
	if (qp->type == UROCE_QP_UD || packet->bth->opcode == OP_ACK ||
	    packet->bth->opcode == OP_CNP ||
	    (uint32_t)transport->now - qp->resp.last_cnp_ns < CNP_INTERVAL_NS)
		return;
	qp_build_header(qp, &qp->attr, CNP_TRAFFIC_CLASS, &header);
	header_set_mac(&header, neighbour_mac(qp->neighbour));
	if (!header_open(&header, &transport->port, OP_CNP, 0, 0, CNP_PAYLOAD, &out))
		return;
	out.ip[header.bth_offset + offsetof(struct bth, dest_qp)] = BTH_BECN;
	memset(out.payload, 0, CNP_PAYLOAD);
	header_append_icrc(&out);
	qp->resp.last_cnp_ns = transport->now;
	qp_count(qp, CNT_SENT_PKTS, 1);
	qp_count(qp, CNT_SENT_BYTES, out.length);
	port_count(&transport->port, CNT_UNICAST_SENT, 1);
	qp_count(qp, CNT_NP_CNP_SENT, 1);
	if (transport->counts_optional)
		qp_count_optional(qp, CNT_CC_TX_CNP_PKTS, 1);
}
