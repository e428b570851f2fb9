/* SPDX-License-Identifier: BSD-3-Clause */
/* Computes the ICRC's seed: the CRC of a packet's first bytes, with the variant fields masked. */
#include "wire/icrc.h"

#include <rte_udp.h>

#define UDP_CHECKSUM offsetof(struct rte_udp_hdr, dgram_cksum)
/* The CRC of the eight bytes of ones that stand in for InfiniBand's local route header. */
#define CRC_OF_MASKED_LRH 0x2144df1cU

static const uint8_t ipv4_variant[ICRC_PREFIX(IPV4_LENGTH)] = {
	[offsetof(struct rte_ipv4_hdr, type_of_service)] = 0xff,
	[offsetof(struct rte_ipv4_hdr, time_to_live)] = 0xff,
	[offsetof(struct rte_ipv4_hdr, hdr_checksum)] = 0xff,
	0xff,
	[IPV4_LENGTH + UDP_CHECKSUM] = 0xff,
	0xff,
};

/* The first four bytes are the version, which is kept, the traffic class and the flow label. */
static const uint8_t ipv6_variant[ICRC_PREFIX(IPV6_LENGTH)] = {
	0x0f,
	0xff,
	0xff,
	0xff,
	[offsetof(struct ip6_hdr, ip6_hlim)] = 0xff,
	[IPV6_LENGTH + UDP_CHECKSUM] = 0xff,
	0xff,
};

static inline uint32_t masked_crc(const uint8_t *ip, const uint8_t *variant, size_t length)
{
	uint8_t masked[sizeof(ipv6_variant)];

	for (size_t i = 0; i < length; i++)
		masked[i] = ip[i] | variant[i];
	return icrc_crc32(CRC_OF_MASKED_LRH, masked, length);
}

uint32_t icrc_seed(const uint8_t *ip)
{
	if (ip_is_v6(ip))
		return masked_crc(ip, ipv6_variant, sizeof(ipv6_variant));
	return masked_crc(ip, ipv4_variant, sizeof(ipv4_variant));
}
