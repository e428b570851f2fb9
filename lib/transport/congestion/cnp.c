/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends and receives CNPs: DCQCN's notification point, and the way into its reaction point. */
#include "transport/congestion/cnp.h"

#include "transport/congestion/pacer.h"
#include "transport/qp/count.h"

#define CNP_DSCP 48
#define CNP_TRAFFIC_CLASS (CNP_DSCP << 2 | ECN_CAPABLE)
#define CNP_PAYLOAD_LENGTH 16

static void send_cnp(struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;
	struct hdr_template hdr;
	struct tx_packet out;

	qp_build_template(qp, &qp->attr, CNP_TRAFFIC_CLASS, &hdr);
	hdr_template_set_mac(&hdr, neighbour_mac(qp->path.neighbour));
	if (!tx_packet_open(&hdr, &transport->port, false, OP_CNP, 0, 0, CNP_PAYLOAD_LENGTH, &out))
		return;
	((uint8_t *)out.bth)[offsetof(struct bth, dest_qp)] = BTH_BECN;
	memset(out.payload, 0, CNP_PAYLOAD_LENGTH);
	tx_packet_append_icrc(&out);
	qp->resp.last_cnp_ns = transport->now;
	qp_count(qp, CNT_SENT_PKTS, 1);
	qp_count(qp, CNT_SENT_BYTES, out.length);
	port_count(&transport->port, CNT_UNICAST_SENT, 1);
	qp_count(qp, CNT_NP_CNP_SENT, 1);
	if (transport->counts_optional)
		qp_count_optional(qp, CNT_CC_TX_CNP_PKTS, 1);
}

void cnp_answer_ecn_mark(struct uroce_qp *qp, const struct packet *packet)
{
	struct transport *transport = qp->transport;

	qp_count(qp, CNT_NP_ECN_MARKED, 1);
	if (transport->counts_optional)
		qp_count_optional(qp, CNT_CC_RX_CE_PKTS, 1);
	if (qp->type.datagram)
		return;
	/* Sending fewer ACKs or CNPs would relieve no congestion. */
	if (packet_operation(packet) == OPERATION_NONE)
		return;
	if ((uint32_t)transport->now - qp->resp.last_cnp_ns >= transport->shared->cnp_interval_ns)
		send_cnp(qp);
}

void cnp_receive(struct uroce_qp *qp, const struct packet *packet)
{
	struct transport *transport = qp->transport;

	qp_count(qp, CNT_RCVD_PKTS, 1);
	qp_count(qp, CNT_RCVD_BYTES, packet->length);
	port_count(&transport->port, CNT_UNICAST_RCVD, 1);
	if (ip_is_ecn_marked(packet->ip))
		cnp_answer_ecn_mark(qp, packet);
	if (transport->counts_optional)
		qp_count_optional(qp, CNT_CC_RX_CNP_PKTS, 1);
	/* A UD QP has many peers, and one rate would slow its traffic to all of them. */
	if (qp->type.datagram || (qp->pacer == NULL && pacer_start(qp) != 0)) {
		qp_count(qp, CNT_RP_CNP_IGNORED, 1);
		return;
	}
	qp_count(qp, CNT_RP_CNP_HANDLED, 1);
	pacer_cut_rate(qp);
}
