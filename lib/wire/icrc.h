/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The invariant CRC: CRC-32 over eight bytes of ones and the packet from its IP header on, with
 * ones in place of the fields that the network may change.
 *
 * Those variant fields lie in the packet's first ICRC_PREFIX bytes, but for one byte of the BTH.
 * The prefix is the same for long runs of packets. So callers cache its CRC, the seed, and the rest
 * of a packet takes one CRC call with no copy.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "wire/crc32.h"
#include "wire/roce.h"

/* The length of the IP header, the UDP header, and the BTH up to its masked byte. */
#define ICRC_PREFIX(ip_length) ((ip_length) + UDP_LENGTH + offsetof(struct bth, dest_qp))

uint32_t icrc_seed(const uint8_t *ip);

/* In these three functions, `length` runs from the IP header through the ICRC. */
static inline uint32_t icrc_compute(uint32_t seed, const uint8_t *ip, uint32_t length)
{
	uint32_t prefix = ICRC_PREFIX(ip_header_length(ip));
	const uint8_t *rest = ip + prefix;

	/* A CRC XORs its state into the next bytes, so this masks rest[0] without writing to it. */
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
