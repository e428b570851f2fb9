/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/tx/hdr_template.h"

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

/* Returns the ICRC's seed. */
static uint32_t finish(const struct header *header, uint8_t *ip, uint32_t shape)
{
	ip_finish(ip, shape >> 16);
	header_put_shape(header, ip, shape);
	return icrc_seed(ip);
}

void header_reshape(struct header *header, uint32_t shape)
{
	header->shape = shape;
	header->icrc_seed = finish(header, header->bytes + header->ip_offset, shape);
}

void header_reshape_response(struct header *header, uint32_t shape)
{
	uint8_t bytes[sizeof(header->bytes)];
	uint8_t *ip = bytes + header->ip_offset;

	memcpy(bytes, header->bytes, sizeof(bytes));
	header->response.shape = shape;
	header->response.icrc_seed = finish(header, ip, shape);
	header->response.ip_checksum = ip_checksum(ip);
}
