/* SPDX-License-Identifier: BSD-3-Clause */
/* Checksums and lengths of IPv4 and IPv6 packets. */
#include "wire/ip.h"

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
