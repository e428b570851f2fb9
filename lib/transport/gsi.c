/* SPDX-License-Identifier: BSD-3-Clause */
/* Sends, checks and counts the datagrams of QP1, the general services interface. */
#include "transport/gsi.h"

#include "transport/tx/hdr_template.h"

/* The UDP source port that Linux derives for QP1. */
#define GSI_SOURCE_PORT 55410

static void count_sent(struct engine_port *port, uint32_t length)
{
	port_count(port, CNT_SENT_PKTS, 1);
	port_count(port, CNT_UNICAST_SENT, 1);
	port_count(port, CNT_SENT_BYTES, length);
	port_count(port, CNT_RDMA_SENDS, 1);
}

bool gsi_send(struct transport *transport, const struct gsi_path *path, const struct mad *mad)
{
	struct engine_port *port = &transport->port;
	uint8_t hop_limit = net_hop_limit(transport->net, &path->source, &path->peer, 0);
	struct hdr_path hdr_path = {
		.ip = {.source = path->source,
		       .destination = path->peer,
		       .traffic_class = path->traffic_class & ~ECN_MASK,
		       .hop_limit = hop_limit},
		.dest_qpn = QPN_GSI,
		.source_qpn = QPN_GSI,
		.source_port = GSI_SOURCE_PORT,
	};
	struct hdr_template hdr;
	struct tx_packet out;
	struct deth *deth;

	hdr_template_init(&hdr, transport->net, &hdr_path);
	hdr_template_set_mac(&hdr, path->mac);
	/* Every process has a QP1, so the link is told the process slot too. The BTH lacks it. */
	hdr.qpns.dest_qpn |= path->proc_slot << QPN_INDEX_BITS;
	if (!tx_packet_open(&hdr, port, false, OP_UD | OP_SEND_ONLY, 0,
			    transport->gsi_psn & PSN_MASK, sizeof(*mad), &out))
		return false;
	deth = tx_packet_extension(&out, EXT_DETH);
	*deth = (struct deth){RTE_BE32(QKEY_GSI), RTE_BE32(QPN_GSI)};
	memcpy(out.payload, mad, sizeof(*mad));
	tx_packet_append_icrc(&out);
	transport->gsi_psn++;
	count_sent(port, out.length);
	return true;
}

void gsi_count_lost(struct transport *transport, const struct uroce_addr *peer)
{
	uint32_t ip_length = addr_is_ipv4(peer) ? IPV4_LENGTH : IPV6_LENGTH;

	count_sent(&transport->port, ip_length + UDP_LENGTH +
					     opcode_table[OP_UD | OP_SEND_ONLY].header_length +
					     sizeof(struct mad) + ICRC_LENGTH);
	port_count(&transport->port, CNT_SEND_ERR, 1);
}

enum counter gsi_receive(struct transport *transport, const struct packet *packet)
{
	struct engine_port *port = &transport->port;

	if (!(packet->flags & OPF_DETH))
		return DROP_WRONG_TRANSPORT;
	if (packet_deth(packet)->qkey != RTE_BE32(QKEY_GSI))
		return DROP_BAD_QKEY;
	if (packet->payload_length != sizeof(struct mad))
		return DROP_MALFORMED;
	port_count(port, CNT_RCVD_PKTS, 1);
	port_count(port, CNT_UNICAST_RCVD, 1);
	port_count(port, CNT_RCVD_BYTES, packet->length);
	port_count(port, CNT_RDMA_RECVS, 1);
	return CNT_NONE;
}

struct gsi_path gsi_return_path(const struct packet *packet)
{
	return (struct gsi_path){
		.source = ip_destination(packet->ip),
		.peer = ip_source(packet->ip),
		.mac = mac_load(&packet->ether->src_addr),
		.traffic_class = ip_traffic_class(packet->ip) & ~ECN_MASK,
	};
}
