/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends and receives CNPs: DCQCN's notification point, and the way into its reaction point. */
#include "transport/congestion/cnp.h"

#include "link/bottleneck_settings.h"
#include "transport/congestion/cc_params.h"
#include "transport/congestion/pacer.h"
#include "transport/qp/count.h"

/*
 * A CNP's payload is reserved, and all zeros. But DCQCN's steps must suit the speed of the path,
 * and a bottleneck may be a thousand times slower than its senders' links. So a device that has one
 * gives its rate here, where a standard peer does not look.
 */
struct cnp_payload {
	uint8_t zeros[8];
	rte_be32_t signature;
	rte_be32_t bottleneck_mbps;
};

#define BOTTLENECK_SIGNATURE RTE_BE32(0x75726f63) /* "uroc" */

static uint32_t bottleneck_in_cnp(const struct packet *packet)
{
	const uint8_t *start = (const uint8_t *)(packet->bth + 1);
	struct cnp_payload payload;

	if (start + sizeof(payload) > packet->ip + packet->length)
		return 0;
	memcpy(&payload, start, sizeof(payload));
	return payload.signature == BOTTLENECK_SIGNATURE ? rte_be_to_cpu_32(payload.bottleneck_mbps)
							 : 0;
}

static void send_cnp(struct uroce_qp *qp, uint8_t dscp)
{
	struct transport *transport = qp->transport;
	uint32_t mbps = bottleneck_mbps(transport->stats_store);
	const struct cnp_payload payload = {.signature = mbps != 0 ? BOTTLENECK_SIGNATURE : 0,
					    .bottleneck_mbps = rte_cpu_to_be_32(mbps)};
	struct hdr_template hdr;
	struct tx_packet out;

	qp_build_template(qp, &qp->attr, dscp << 2 | ECN_CAPABLE, &hdr);
	hdr_template_set_mac(&hdr, neighbour_mac(qp->path.neighbour));
	if (!tx_packet_open(&hdr, &transport->port, false, OP_CNP, 0, 0, sizeof(payload), &out))
		return;
	((uint8_t *)out.bth)[offsetof(struct bth, dest_qp)] = BTH_BECN;
	memcpy(out.payload, &payload, sizeof(payload));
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
	struct cc_params params;

	qp_count(qp, CNT_NP_ECN_MARKED, 1);
	if (transport->counts_optional)
		qp_count_optional(qp, CNT_CC_RX_CE_PKTS, 1);
	if (qp->type.datagram)
		return;
	/* Sending fewer ACKs or CNPs would relieve no congestion. */
	if (packet_operation(packet) == OPERATION_NONE)
		return;
	cc_params_load(transport->stats_store, &params);
	if (params.enable && (uint32_t)transport->now - qp->resp.last_cnp_ns >=
				     params.np_min_time_between_cnps * NS_PER_US)
		send_cnp(qp, params.np_cnp_dscp);
}

void cnp_receive(struct uroce_qp *qp, const struct packet *packet)
{
	struct transport *transport = qp->transport;
	struct cc_params params;

	qp_count(qp, CNT_RCVD_PKTS, 1);
	qp_count(qp, CNT_RCVD_BYTES, packet->length);
	port_count(&transport->port, CNT_UNICAST_RCVD, 1);
	if (ip_is_ecn_marked(packet->ip))
		cnp_answer_ecn_mark(qp, packet);
	if (transport->counts_optional)
		qp_count_optional(qp, CNT_CC_RX_CNP_PKTS, 1);
	cc_params_load(transport->stats_store, &params);
	/* A UD QP has many peers, and one rate would slow its traffic to all of them. */
	if (!params.enable || qp->type.datagram || (qp->pacer == NULL && pacer_start(qp) != 0)) {
		qp_count(qp, CNT_RP_CNP_IGNORED, 1);
		return;
	}
	qp_count(qp, CNT_RP_CNP_HANDLED, 1);
	pacer_cut_rate(qp, bottleneck_in_cnp(packet));
}
