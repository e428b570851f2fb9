/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The checks of a received frame, from Ethernet to the ICRC. Each returns CNT_NONE to let the frame
 * go on, or else the counter under which the frame ends.
 */
#include "device/rx/rx.h"
#include "net/input.h"
#include "wire/rxe_icrc.h"

void rx_count_roce_drop(struct engine_port *port, const uint8_t *ip, uint32_t length,
			enum counter drop)
{
	uint32_t opcode_offset = ip_header_length(ip) + UDP_LENGTH;

	port_count(port, drop, 1);
	port_count(port, CNT_IP_DELIVERED_OTHER, 1);
	if (length <= opcode_offset ||
	    (opcode_as_rc(ip[opcode_offset]) & OP_TRANSPORT_MASK) != OP_RC)
		return;
	port_count(port, CNT_RC_RCVD, 1);
	if (drop == DROP_MALFORMED || drop == DROP_BAD_ICRC)
		port_count(port, CNT_RC_DAMAGED, 1);
}

static inline enum counter check_roce(const struct net_packet *from, struct packet *packet,
				      uint32_t *seed)
{
	if (unlikely(!packet_parse(packet, from->data, from->length)))
		return DROP_MALFORMED;
	*seed = icrc_seed(from->data);
	if (unlikely(!icrc_is_valid(*seed, from->data, from->length)) &&
	    !rxe_icrc_is_valid(from->data, from->length))
		return DROP_BAD_ICRC;
	/* The port is a full member of the default partition, so a limited member matches too. */
	if (unlikely((packet->bth->pkey | RTE_BE16(PKEY_FULL_MEMBER)) != RTE_BE16(PKEY_DEFAULT)))
		return DROP_BAD_PKEY;
	packet->ether = from->ether;
	return rx_check_destination(packet);
}

static inline enum counter check_ip(struct transport *transport, struct net_packet *packet,
				    bool is_v6, bool is_counted)
{
	struct engine_port *port = &transport->port;
	enum counter counter =
		is_v6 ? ipv6_input(transport->net, packet) : ipv4_input(transport->net, packet);
	uint8_t protocol;

	if (unlikely(counter != CNT_NONE)) {
		if (is_counted)
			return counter;
		if (counter == DROP_MALFORMED)
			port_count(port, CNT_IP_HEADER_ERRORS, 1);
		else if (counter == DROP_NOT_OURS)
			port_count(port, CNT_IP_ADDR_ERRORS, 1);
		return counter;
	}

	protocol = ip_protocol(packet->data);
	if (likely(protocol == IPPROTO_UDP)) {
		counter = udp_input(packet);
	} else if (protocol == (is_v6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP)) {
		counter = icmp_receive(transport->net, port, packet);
	} else {
		port_count(port, CNT_IP_UNKNOWN_PROTOCOLS, 1);
		return DROP_NOT_OURS;
	}
	if (unlikely(counter != CNT_NONE) && !is_counted)
		port_count(port, CNT_IP_DELIVERED_OTHER, 1);
	return counter;
}

/* Lets only a frame for UDP port 4791 go on. */
static inline enum counter check_net(struct transport *transport, const struct uroce_frame *frame,
				     struct net_packet *packet)
{
	rte_be16_t type;
	enum counter drop = ether_input(transport->net, frame, packet, &type);

	if (unlikely(drop != CNT_NONE))
		return drop;
	if (likely(type == RTE_BE16(RTE_ETHER_TYPE_IPV4) || type == RTE_BE16(RTE_ETHER_TYPE_IPV6)))
		return check_ip(transport, packet, type == RTE_BE16(RTE_ETHER_TYPE_IPV6),
				frame->mark == UROCE_FRAME_COUNTED);
	if (type == RTE_BE16(RTE_ETHER_TYPE_ARP))
		return arp_receive(transport->net, &transport->port, packet);
	return DROP_NOT_OURS;
}

/* Not inlined, to keep the loop in rx_deliver short for the frames that hit the header cache. */
__rte_noinline bool rx_check_frame(struct uroce_engine *engine, const struct uroce_frame *frame,
				   struct packet *packet)
{
	struct engine_port *port = &engine->transport.port;
	struct net_packet from;
	enum counter counter = check_net(&engine->transport, frame, &from);
	const struct rte_udp_hdr *udp;
	uint32_t seed;

	if (unlikely(counter != CNT_NONE)) {
		if (frame->mark != UROCE_FRAME_COUNTED)
			port_count(port, counter, 1);
		return false;
	}
	counter = check_roce(&from, packet, &seed);
	if (unlikely(counter != CNT_NONE)) {
		if (frame->mark != UROCE_FRAME_COUNTED)
			rx_count_roce_drop(port, from.data, from.length, counter);
		return false;
	}
	/* A UDP checksum covers the payload too, so equal headers would not prove it right. */
	udp = (const struct rte_udp_hdr *)packet->bth - 1;
	if (udp->dgram_cksum == 0)
		hdr_cache_set(hdr_cache_for(engine->hdr_caches, frame), frame, packet, seed);
	return true;
}
