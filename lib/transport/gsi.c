/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/gsi.h"

/* The one that Linux derives for QP1. */
#define GSI_SOURCE_PORT 55410

static void count_sent(struct port *port, uint32_t length)
{
	port_count(port, CNT_SENT_PKTS, 1);
	port_count(port, CNT_UNICAST_SENT, 1);
	port_count(port, CNT_SENT_BYTES, length);
	port_count(port, CNT_RDMA_SENDS, 1);
}

bool gsi_send(struct transport *transport, const struct gsi_route *route, const struct mad *mad)
{
	struct port *port = &transport->port;
	uint8_t hop_limit = net_hop_limit(transport->net, &route->source, &route->peer, 0);
	struct header header;
	struct outgoing out;

	header_init(&header, transport->net,
		    &(struct header_path){
			    .ip = {.source = route->source,
				   .destination = route->peer,
				   .traffic_class = route->traffic_class & ~ECN_MASK,
				   .hop_limit = hop_limit},
			    .dest_qpn = QPN_GSI,
			    .source_qpn = QPN_GSI,
			    .source_port = GSI_SOURCE_PORT,
		    });
	header_set_mac(&header, route->mac);
	header.ends.dest_qpn |= route->proc_slot << QPN_SLOT_BITS;
	if (!header_open(&header, port, OP_UD | OP_SEND_ONLY, 0, transport->gsi_psn & PSN_MASK,
			 sizeof(*mad), &out))
		return false;
	*(struct deth *)out.extension = (struct deth){RTE_BE32(QKEY_GSI), RTE_BE32(QPN_GSI)};
	memcpy(out.payload, mad, sizeof(*mad));
	header_append_icrc(&out);
	transport->gsi_psn++;
	count_sent(port, out.length);
	return true;
}

void gsi_count_lost(struct transport *transport, const struct uroce_addr *peer)
{
	uint32_t ip_length = addr_is_ipv4(peer) ? IPV4_LENGTH : IPV6_LENGTH;

	count_sent(&transport->port, ip_length + UDP_LENGTH + sizeof(struct bth) +
					     sizeof(struct deth) + sizeof(struct mad) +
					     ICRC_LENGTH);
	port_count(&transport->port, CNT_SEND_ERR, 1);
}

enum counter gsi_receive(struct transport *transport, const struct packet *packet)
{
	const struct deth *deth = packet_extension(packet);
	struct port *port = &transport->port;

	if (!(packet->flags & OPF_DETH))
		return DROP_WRONG_TRANSPORT;
	if (deth->qkey != RTE_BE32(QKEY_GSI))
		return DROP_BAD_QKEY;
	if (packet->payload_length != sizeof(struct mad))
		return DROP_MALFORMED;
	port_count(port, CNT_RCVD_PKTS, 1);
	port_count(port, CNT_UNICAST_RCVD, 1);
	port_count(port, CNT_RCVD_BYTES, packet->length);
	port_count(port, CNT_RDMA_RECVS, 1);
	return CNT_NONE;
}

struct gsi_route gsi_return_route(const struct packet *packet)
{
	return (struct gsi_route){
		.source = ip_destination(packet->ip),
		.peer = ip_source(packet->ip),
		.mac = mac_load(&packet->ether->src_addr),
		.traffic_class = ip_traffic_class(packet->ip) & ~ECN_MASK,
	};
}
