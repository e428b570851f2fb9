/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads and writes the fields that IPv4 and IPv6 headers have in common. */
#pragma once

#include <netinet/ip6.h>

#include <rte_ip.h>

#include "base/addr.h"

#define IPV4_LENGTH 20
#define IPV6_LENGTH 40
#define UDP_LENGTH 8
#define NET_DEFAULT_TTL 64

/* The low two bits of the traffic class (RFC 3168). */
enum ecn {
	ECN_MASK = 3,
	ECN_CAPABLE = 2,
	ECN_CONGESTED = 3,
};

static inline bool ip_is_v6(const uint8_t *ip)
{
	return ip[0] >> 4 == 6;
}

static inline uint32_t ip_header_length(const uint8_t *ip)
{
	return ip_is_v6(ip) ? IPV6_LENGTH : IPV4_LENGTH;
}

static inline uint8_t ip_protocol(const uint8_t *ip)
{
	if (ip_is_v6(ip))
		return ip[offsetof(struct ip6_hdr, ip6_nxt)];
	return ip[offsetof(struct rte_ipv4_hdr, next_proto_id)];
}

static inline uint8_t ip_traffic_class(const uint8_t *ip)
{
	if (ip_is_v6(ip))
		return ip[0] << 4 | ip[1] >> 4;
	return ip[offsetof(struct rte_ipv4_hdr, type_of_service)];
}

static inline uint8_t ip_hop_limit(const uint8_t *ip)
{
	if (ip_is_v6(ip))
		return ip[offsetof(struct ip6_hdr, ip6_hlim)];
	return ip[offsetof(struct rte_ipv4_hdr, time_to_live)];
}

/* Whether two packets have the same addresses, traffic class and hop limit. */
static inline bool ip_has_same_path(const uint8_t *one, const uint8_t *other)
{
	const size_t ipv4 = offsetof(struct rte_ipv4_hdr, src_addr);
	const size_t ipv6 = offsetof(struct ip6_hdr, ip6_src);

	if (one[0] != other[0] || ip_traffic_class(one) != ip_traffic_class(other) ||
	    ip_hop_limit(one) != ip_hop_limit(other))
		return false;
	if (ip_is_v6(one))
		return memcmp(one + ipv6, other + ipv6, IPV6_LENGTH - ipv6) == 0;
	return memcmp(one + ipv4, other + ipv4, IPV4_LENGTH - ipv4) == 0;
}

static inline bool ip_is_ecn_marked(const uint8_t *ip)
{
	return (ip_traffic_class(ip) & ECN_MASK) == ECN_CONGESTED;
}

/* `which` is 0 for the source address, and 1 for the destination address that follows it. */
static inline struct uroce_addr ip_addr(const uint8_t *ip, unsigned int which)
{
	struct uroce_addr addr;
	uint32_t ipv4;

	if (ip_is_v6(ip)) {
		memcpy(&addr, ip + offsetof(struct ip6_hdr, ip6_src) + which * sizeof(addr),
		       sizeof(addr));
		return addr;
	}
	memcpy(&ipv4, ip + offsetof(struct rte_ipv4_hdr, src_addr) + which * sizeof(ipv4),
	       sizeof(ipv4));
	return addr_from_ipv4(ipv4);
}

static inline struct uroce_addr ip_source(const uint8_t *ip)
{
	return ip_addr(ip, 0);
}

static inline struct uroce_addr ip_destination(const uint8_t *ip)
{
	return ip_addr(ip, 1);
}

static inline bool ip_is_multicast(const uint8_t *ip)
{
	/* The groups are ff00::/8 and 224.0.0.0/4. */
	if (ip_is_v6(ip))
		return ip[offsetof(struct ip6_hdr, ip6_dst)] == 0xff;
	return ip[offsetof(struct rte_ipv4_hdr, dst_addr)] >> 4 == 0xe;
}

static inline bool ip_has_addrs(const uint8_t *ip, const struct uroce_addr *source,
				const struct uroce_addr *destination)
{
	const struct rte_ipv4_hdr *ipv4 = (const struct rte_ipv4_hdr *)ip;
	const uint8_t *ipv6_source = ip + offsetof(struct ip6_hdr, ip6_src);
	const uint8_t *ipv6_destination = ip + offsetof(struct ip6_hdr, ip6_dst);

	if (ip_is_v6(ip))
		return memcmp(ipv6_source, source, sizeof(*source)) == 0 &&
		       memcmp(ipv6_destination, destination, sizeof(*destination)) == 0;
	return addr_is_ipv4(source) && ipv4->src_addr == addr_ipv4(source) &&
	       ipv4->dst_addr == addr_ipv4(destination);
}

struct ip_path {
	struct uroce_addr source;
	struct uroce_addr destination;
	uint32_t flow_label;
	uint8_t traffic_class;
	uint8_t hop_limit; /* 0: the default */
};

/* Writes an IP header, but for what ip_finish adds. */
void ip_put_header(uint8_t *ip, const struct ip_path *path, uint8_t protocol);

/* What ip_payload_sum returns for a packet whose UDP or ICMP checksum is right. */
#define IP_SUM_VALID 0xffff

/* The ones' complement sum over a packet's payload, as UDP and ICMP define it. */
uint16_t ip_payload_sum(const uint8_t *ip, uint32_t length);
/* Sets the length of the whole packet, and for IPv4 the header's checksum. */
void ip_finish(uint8_t *ip, uint32_t length);

/* A faster ip_finish. `checksum` is the ip_checksum of an equal header with this length. */
static inline void ip_finish_with(uint8_t *ip, uint32_t length, rte_be16_t checksum)
{
	struct rte_ipv4_hdr *ipv4 = (struct rte_ipv4_hdr *)ip;

	if (ip_is_v6(ip)) {
		((struct rte_ipv6_hdr *)ip)->payload_len = rte_cpu_to_be_16(length - IPV6_LENGTH);
		return;
	}
	ipv4->total_length = rte_cpu_to_be_16(length);
	ipv4->hdr_checksum = checksum;
}

static inline rte_be16_t ip_checksum(const uint8_t *ip)
{
	return ip_is_v6(ip) ? 0 : ((const struct rte_ipv4_hdr *)ip)->hdr_checksum;
}
