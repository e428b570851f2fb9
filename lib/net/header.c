/* SPDX-License-Identifier: BSD-3-Clause */
#include "net/header.h"

#include <rte_udp.h>

void header_init(struct header *header, const struct net *net, const struct header_path *path)
{
	struct rte_ipv4_hdr *ip;
	struct rte_udp_hdr *udp;

	*header = (struct header){.dest_qpn = path->dest_qpn, .ip_offset = net_ether_length(net)};
	ip = (struct rte_ipv4_hdr *)net_put_ether(net, header->bytes, 0, RTE_ETHER_TYPE_IPV4);
	net_put_ipv4(ip, addr_ipv4(&path->source), addr_ipv4(&path->destination), IPPROTO_UDP);
	ip->type_of_service = path->traffic_class;
	if (path->hop_limit != 0)
		ip->time_to_live = path->hop_limit;
	udp = (struct rte_udp_hdr *)(ip + 1);
	udp->src_port = rte_cpu_to_be_16(path->source_port);
	udp->dst_port = RTE_BE16(ROCE_UDP_PORT);
	*(struct bth *)(udp + 1) = (struct bth){
		.pkey = RTE_BE16(PKEY_DEFAULT),
		.dest_qp = rte_cpu_to_be_32(path->dest_qpn),
	};
}

void header_reshape(struct header *header, uint32_t shape)
{
	struct rte_ipv4_hdr *ip = (struct rte_ipv4_hdr *)(header->bytes + header->ip_offset);
	struct rte_udp_hdr *udp = (struct rte_udp_hdr *)(ip + 1);
	struct bth *bth = (struct bth *)(udp + 1);
	uint16_t length = shape >> 16;

	net_finish_ipv4(ip, length);
	udp->dgram_len = rte_cpu_to_be_16(length - IPV4_LENGTH);
	bth->opcode = shape;
	bth->flags = shape >> 8;
	header->shape = shape;
	header->icrc_seed = icrc_seed((const uint8_t *)ip);
}
