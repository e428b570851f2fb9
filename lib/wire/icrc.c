/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/icrc.h"

#include <cpuid.h>

#include <rte_udp.h>
#include <zlib.h>

#define CPUID_HYPERVISOR 0x40000000

uint32_t icrc_crc32_by_table(uint32_t seed, const unsigned char *bytes, uint64_t length)
{
	return crc32_z(seed, bytes, length);
}

typeof(crc32_gzip_refl) *icrc_crc32 = crc32_gzip_refl;

/* QEMU without KVM, as CI jobs run it, offers carry-less multiplication but does it bit by bit. */
static __attribute__((constructor)) void choose_crc32(void)
{
	unsigned int signature[4];

	__cpuid(CPUID_HYPERVISOR, signature[3], signature[0], signature[1], signature[2]);
	if (memcmp(signature, "TCGTCGTCGTCG", 12) == 0)
		icrc_crc32 = icrc_crc32_by_table;
}

#define UDP_CHECKSUM offsetof(struct rte_udp_hdr, dgram_cksum)

static const uint8_t ipv4_variant[ICRC_PREFIX(IPV4_LENGTH)] = {
	[offsetof(struct rte_ipv4_hdr, type_of_service)] = 0xff,
	[offsetof(struct rte_ipv4_hdr, time_to_live)] = 0xff,
	[offsetof(struct rte_ipv4_hdr, hdr_checksum)] = 0xff,
	0xff,
	[IPV4_LENGTH + UDP_CHECKSUM] = 0xff,
	0xff,
};

/* The traffic class and the flow label follow the version. */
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
	/* The CRC of the eight leading bytes of ones. */
	const uint32_t ones = 0x2144df1c;
	uint8_t masked[sizeof(ipv6_variant)];

	for (size_t i = 0; i < length; i++)
		masked[i] = ip[i] | variant[i];
	return icrc_crc32(ones, masked, length);
}

uint32_t icrc_seed(const uint8_t *ip)
{
	return ip_is_v6(ip) ? masked_crc(ip, ipv6_variant, sizeof(ipv6_variant))
			    : masked_crc(ip, ipv4_variant, sizeof(ipv4_variant));
}
