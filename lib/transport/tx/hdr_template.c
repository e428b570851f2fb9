/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds a header template, and updates its cached checksum and ICRC seed when a tag changes. */
#include "transport/tx/hdr_template.h"

void hdr_template_init(struct hdr_template *hdr, const struct net *net, const struct hdr_path *path)
{
	struct rte_udp_hdr *udp;
	struct bth *bth;
	uint8_t *ip;

	*hdr = (struct hdr_template){
		.ip_offset = net_ether_length(net),
		.qpns = {.source_qpn = path->source_qpn,
			 .reliable = path->reliable,
			 .is_remote = !net_has_addr(net, &path->ip.destination)},
	};
	ip = net_put_ip(net, hdr->bytes, 0, &path->ip, IPPROTO_UDP);
	hdr->bth_offset = ip_header_length(ip) + UDP_LENGTH;
	udp = (struct rte_udp_hdr *)(ip + ip_header_length(ip));
	udp->src_port = rte_cpu_to_be_16(path->source_port);
	udp->dst_port = RTE_BE16(ROCE_UDP_PORT);
	bth = (struct bth *)(udp + 1);
	bth->pkey = RTE_BE16(PKEY_DEFAULT);
	hdr_template_set_dest_qpn(hdr, path->dest_qpn);
}

/* Makes the headers at `ip` match `tag`. Returns their ICRC seed. */
static uint32_t apply_tag(const struct hdr_template *hdr, uint8_t *ip, uint32_t tag)
{
	ip_finish(ip, tag >> HDR_TAG_LENGTH_SHIFT);
	hdr_template_put_tag(hdr, ip, tag);
	return icrc_seed(ip);
}

void hdr_template_set_request_tag(struct hdr_template *hdr, uint32_t tag)
{
	hdr->request.tag = tag;
	hdr->request.icrc_seed = apply_tag(hdr, hdr->bytes + hdr->ip_offset, tag);
}

/* Works on a copy, because `bytes` must go on matching the request tag. */
void hdr_template_set_response_tag(struct hdr_template *hdr, uint32_t tag)
{
	uint8_t bytes[sizeof(hdr->bytes)];
	uint8_t *ip = bytes + hdr->ip_offset;

	memcpy(bytes, hdr->bytes, sizeof(bytes));
	hdr->response.tag = tag;
	hdr->response.icrc_seed = apply_tag(hdr, ip, tag);
	hdr->response.ip_checksum = ip_checksum(ip);
}
