/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Checks a received frame's Ethernet, IP and UDP headers, in that order. Each *_input function
 * returns the counter of the drop, or CNT_NONE if the frame passes.
 */
#pragma once

#include <rte_udp.h>

#include "net/net.h"
#include "wire/packet.h"

#define VLAN_ID_MASK 0x0fff

static inline enum counter ether_input(const struct net *net, const struct uroce_frame *frame,
				       struct net_packet *packet, rte_be16_t *type)
{
	const struct rte_ether_hdr *ether = (const struct rte_ether_hdr *)frame->data;
	uint32_t header_length = sizeof(*ether);
	uint16_t vlan_id = 0;
	uint64_t destination;

	if (unlikely(frame->length < header_length))
		return DROP_MALFORMED;
	*type = ether->ether_type;
	if (*type == RTE_BE16(RTE_ETHER_TYPE_VLAN)) {
		const struct rte_vlan_hdr *vlan = (const struct rte_vlan_hdr *)(ether + 1);

		header_length += sizeof(*vlan);
		if (unlikely(frame->length < header_length))
			return DROP_MALFORMED;
		vlan_id = rte_be_to_cpu_16(vlan->vlan_tci) & VLAN_ID_MASK;
		*type = vlan->eth_proto;
	}
	destination = mac_load(&ether->dst_addr);
	if (unlikely(destination != net->mac && !(destination & RTE_ETHER_GROUP_ADDR) &&
		     !net->any_mac))
		return DROP_NOT_OURS;
	if (unlikely(vlan_id != net->vlan))
		return DROP_NOT_OURS;
	packet->ether = ether;
	packet->data = frame->data + header_length;
	packet->length = frame->length - header_length;
	return CNT_NONE;
}

static inline bool ipv4_checksum_is_valid(const uint8_t *header, uint32_t length)
{
	uint64_t sum = 0;

	for (uint32_t i = 0; i < length; i += sizeof(uint32_t)) {
		uint32_t word;

		memcpy(&word, header + i, sizeof(word));
		sum += word;
	}
	/* A ones' complement sum is the remainder by 0xffff, and a valid header's is zero. */
	return sum % 0xffff == 0;
}

/* RoCE packets pass for any multicast group, because only the transport knows the members. */
static inline bool is_roce_for_group(const uint8_t *ip, uint32_t length)
{
	const struct rte_udp_hdr *udp = (const struct rte_udp_hdr *)(ip + ip_header_length(ip));

	return ip_is_multicast(ip) && ip_protocol(ip) == IPPROTO_UDP &&
	       length >= ip_header_length(ip) + UDP_LENGTH &&
	       udp->dst_port == RTE_BE16(ROCE_UDP_PORT);
}

/* This and ipv6_input also cut the Ethernet padding off `packet`. */
static inline enum counter ipv4_input(const struct net *net, struct net_packet *packet)
{
	const struct rte_ipv4_hdr *ip = (const struct rte_ipv4_hdr *)packet->data;
	const rte_be16_t fragment_bits = RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK);
	uint32_t length;

	if (unlikely(packet->length < sizeof(*ip) || ip->version_ihl >> 4 != 4))
		return DROP_MALFORMED;
	length = rte_be_to_cpu_16(ip->total_length);
	if (unlikely(length > packet->length || length < sizeof(*ip)))
		return DROP_MALFORMED;
	/* RoCE forbids IP options, so a packet with options is valid only for another host. */
	if (unlikely(ip->version_ihl != RTE_IPV4_VHL_DEF))
		return net_has_ipv4(net, ip->dst_addr) ? DROP_MALFORMED : DROP_NOT_OURS;
	if (unlikely(!ipv4_checksum_is_valid(packet->data, sizeof(*ip))))
		return DROP_MALFORMED;
	if (unlikely(!net_has_ipv4(net, ip->dst_addr)) && !is_roce_for_group(packet->data, length))
		return DROP_NOT_OURS;
	/* The answer to a multicast or broadcast source address would go to many hosts. */
	if (unlikely(IN_MULTICAST(rte_be_to_cpu_32(ip->src_addr)) ||
		     ip->src_addr == INADDR_BROADCAST))
		return DROP_MALFORMED;
	if (unlikely((ip->fragment_offset & fragment_bits) != 0))
		return DROP_FRAGMENT;
	packet->length = length;
	return CNT_NONE;
}

static inline enum counter ipv6_input(const struct net *net, struct net_packet *packet)
{
	const uint8_t *ip = packet->data;
	struct uroce_addr destination;
	struct uroce_addr source;
	uint32_t length;

	if (unlikely(packet->length < IPV6_LENGTH || !ip_is_v6(ip)))
		return DROP_MALFORMED;
	length = IPV6_LENGTH + rte_be_to_cpu_16(((const struct rte_ipv6_hdr *)ip)->payload_len);
	destination = ip_destination(ip);
	source = ip_source(ip);
	if (unlikely(length > packet->length))
		return DROP_MALFORMED;
	/* Later code would mistake an IPv4-mapped address for an IPv4 host. */
	if (unlikely(addr_is_ipv4(&destination) || addr_is_ipv4(&source)))
		return DROP_MALFORMED;
	/* The source must not be a multicast group, ff00::/8. */
	if (unlikely(source.bytes[0] == 0xff))
		return DROP_MALFORMED;
	if (unlikely(!net_has_addr(net, &destination)) && !is_roce_for_group(ip, length) &&
	    !net_is_discovery_group(net, &destination))
		return DROP_NOT_OURS;
	if (unlikely(ip_protocol(ip) == IPPROTO_FRAGMENT))
		return DROP_FRAGMENT;
	packet->length = length;
	return CNT_NONE;
}

/* RoCE may leave the UDP checksum out even over IPv6, because the ICRC covers the packet. */
static inline enum counter udp_input(const struct net_packet *packet)
{
	uint32_t ip_length = ip_header_length(packet->data);
	const struct rte_udp_hdr *udp = (const struct rte_udp_hdr *)(packet->data + ip_length);
	uint32_t length = packet->length - ip_length;

	if (unlikely(length < sizeof(*udp) || rte_be_to_cpu_16(udp->dgram_len) != length))
		return DROP_MALFORMED;
	if (unlikely(udp->dst_port != RTE_BE16(ROCE_UDP_PORT)))
		return DROP_NOT_OURS;
	if (unlikely(udp->dgram_cksum != 0 &&
		     ip_payload_sum(packet->data, packet->length) != IP_SUM_VALID))
		return DROP_BAD_UDP_CHECKSUM;
	return CNT_NONE;
}
