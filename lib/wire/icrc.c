/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/icrc.h"

#include <rte_ip.h>
#include <rte_udp.h>

uint32_t icrc_seed(const uint8_t *ip)
{
	static const uint8_t variant[ICRC_PREFIX] = {
		[offsetof(struct rte_ipv4_hdr, type_of_service)] = 0xff,
		[offsetof(struct rte_ipv4_hdr, time_to_live)] = 0xff,
		[offsetof(struct rte_ipv4_hdr, hdr_checksum)] = 0xff,
		[offsetof(struct rte_ipv4_hdr, hdr_checksum) + 1] = 0xff,
		[IPV4_LENGTH + offsetof(struct rte_udp_hdr, dgram_cksum)] = 0xff,
		[IPV4_LENGTH + offsetof(struct rte_udp_hdr, dgram_cksum) + 1] = 0xff,
	};
	/* The CRC of the eight leading bytes of ones. */
	const uint32_t ones = 0x2144df1c;
	uint8_t masked[ICRC_PREFIX];

	for (unsigned int i = 0; i < ICRC_PREFIX; i++)
		masked[i] = ip[i] | variant[i];
	return crc32_gzip_refl(ones, masked, sizeof(masked));
}
