/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The invariant CRC: CRC-32 over eight bytes of ones and the packet from its IP header on, with
 * ones in place of the fields that the network may change.
 *
 * All of those fields but one lie in the packet's first ICRC_PREFIX bytes, which are the same
 * for long runs of packets. So their CRC, the seed, is kept, and the rest takes one call on the
 * packet as it lies.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

#include <isa-l/crc.h>

#include "wire/roce.h"

/* IP, UDP, and the BTH up to its masked byte. */
#define ICRC_PREFIX(ip_length) ((ip_length) + UDP_LENGTH + offsetof(struct bth, dest_qp))

/* ISA-L's, or under an emulator zlib's. */
extern typeof(crc32_gzip_refl) *icrc_crc32;
uint32_t icrc_crc32_by_table(uint32_t seed, const unsigned char *bytes, uint64_t length);

uint32_t icrc_seed(const uint8_t *ip);

/* `length` runs from the IP header through the ICRC, here and below. */
static inline uint32_t icrc_compute(uint32_t seed, const uint8_t *ip, uint32_t length)
{
	uint32_t prefix = ICRC_PREFIX(ip_header_length(ip));
	const uint8_t *rest = ip + prefix;

	/* A CRC's state is XORed into the next bytes, so this turns the first into ones. */
	seed ^= rest[0] ^ 0xff;
	return rte_cpu_to_le_32(icrc_crc32(seed, rest, length - prefix - ICRC_LENGTH));
}

static inline void icrc_append(uint32_t seed, uint8_t *ip, uint32_t length)
{
	uint32_t icrc = icrc_compute(seed, ip, length);

	memcpy(ip + length - ICRC_LENGTH, &icrc, sizeof(icrc));
}

static inline bool icrc_is_valid(uint32_t seed, const uint8_t *ip, uint32_t length)
{
	uint32_t icrc = icrc_compute(seed, ip, length);

	return memcmp(ip + length - ICRC_LENGTH, &icrc, sizeof(icrc)) == 0;
}
