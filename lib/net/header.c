/* SPDX-License-Identifier: BSD-3-Clause */
#include "net/header.h"

#include <rte_udp.h>

void header_init(struct header *header, const struct net *net, const struct header_path *path)
{
	struct rte_udp_hdr *udp;
	uint8_t *ip;

	*header = (struct header){
		.ip_offset = net_ether_length(net),
		.ends = {.source_qpn = path->source_qpn, .reliable = path->reliable}};
	ip = net_put_ip(net, header->bytes, 0, &path->ip, IPPROTO_UDP);
	header->bth_offset = ip_header_length(ip) + UDP_LENGTH;
	udp = (struct rte_udp_hdr *)(ip + ip_header_length(ip));
	udp->src_port = rte_cpu_to_be_16(path->source_port);
	udp->dst_port = RTE_BE16(ROCE_UDP_PORT);
	((struct bth *)(udp + 1))->pkey = RTE_BE16(PKEY_DEFAULT);
	header_set_dest_qpn(header, path->dest_qpn);
}

void header_reshape(struct header *header, uint32_t shape)
{
	uint8_t *ip = header->bytes + header->ip_offset;
	struct bth *bth = (struct bth *)(ip + header->bth_offset);
	struct rte_udp_hdr *udp = (struct rte_udp_hdr *)bth - 1;
	uint16_t length = shape >> 16;

	ip_finish(ip, length);
	udp->dgram_len = rte_cpu_to_be_16(length - ip_header_length(ip));
	bth->opcode = shape;
	bth->flags = shape >> 8;
	header->shape = shape;
	header->icrc_seed = icrc_seed(ip);
}
