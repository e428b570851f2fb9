/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/ip.h"

uint16_t ip_payload_sum(const uint8_t *ip, uint32_t length)
{
	uint32_t header_length = ip_header_length(ip);
	uint32_t addrs_length = ip_is_v6(ip) ? 32 : 8;
	uint32_t sum = rte_raw_cksum(ip + header_length, length - header_length);

	/* ICMP over IPv4 is the one that has no pseudo-header. */
	if (ip_protocol(ip) != IPPROTO_ICMP)
		sum += rte_raw_cksum(ip + header_length - addrs_length, addrs_length) +
		       rte_cpu_to_be_16(ip_protocol(ip)) + rte_cpu_to_be_16(length - header_length);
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
