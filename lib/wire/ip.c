/* SPDX-License-Identifier: BSD-3-Clause */
/* Headers, checksums and lengths of IPv4 and IPv6 packets. */
#include "wire/ip.h"

#define IPV6_VERSION_WORD (6U << 28)
#define IPV6_FLOW_LABEL_MASK 0xfffff

void ip_put_header(uint8_t *ip, const struct ip_path *path, uint8_t protocol)
{
	struct ip6_hdr ipv6 = {0};

	if (addr_is_ipv4(&path->destination)) {
		*(struct rte_ipv4_hdr *)ip = (struct rte_ipv4_hdr){
			.version_ihl = RTE_IPV4_VHL_DEF,
			.type_of_service = path->traffic_class,
			.fragment_offset = RTE_BE16(RTE_IPV4_HDR_DF_FLAG),
			.time_to_live = path->hop_limit ?: NET_DEFAULT_TTL,
			.next_proto_id = protocol,
			.src_addr = addr_ipv4(&path->source),
			.dst_addr = addr_ipv4(&path->destination),
		};
		return;
	}
	ipv6.ip6_flow =
		rte_cpu_to_be_32(IPV6_VERSION_WORD | path->traffic_class << RTE_IPV6_HDR_TC_SHIFT |
				 (path->flow_label & IPV6_FLOW_LABEL_MASK));
	ipv6.ip6_nxt = protocol;
	ipv6.ip6_hlim = path->hop_limit ?: NET_DEFAULT_TTL;
	memcpy(&ipv6.ip6_src, &path->source, sizeof(ipv6.ip6_src));
	memcpy(&ipv6.ip6_dst, &path->destination, sizeof(ipv6.ip6_dst));
	memcpy(ip, &ipv6, sizeof(ipv6));
}

uint16_t ip_payload_sum(const uint8_t *ip, uint32_t length)
{
	uint32_t header_length = ip_header_length(ip);
	uint32_t addrs_length =
		2 * (ip_is_v6(ip) ? sizeof(struct in6_addr) : sizeof(struct in_addr));
	uint32_t sum = rte_raw_cksum(ip + header_length, length - header_length);

	/* Add the pseudo-header, which only ICMPv4 lacks. The addresses end the IP header. */
	if (ip_protocol(ip) != IPPROTO_ICMP)
		sum += rte_raw_cksum(ip + header_length - addrs_length, addrs_length) +
		       rte_cpu_to_be_16(ip_protocol(ip)) + rte_cpu_to_be_16(length - header_length);
	/* Fold the carries in. */
	sum = (sum & 0xffff) + (sum >> 16);
	return sum + (sum >> 16);
}

void ip_finish(uint8_t *ip, uint32_t length)
{
	struct rte_ipv4_hdr *ipv4 = (struct rte_ipv4_hdr *)ip;

	ip_finish_with(ip, length, 0);
	if (!ip_is_v6(ip))
		ipv4->hdr_checksum = ~rte_raw_cksum(ipv4, sizeof(*ipv4));
}
