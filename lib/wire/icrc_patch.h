/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps an ICRC right when the IPv4 id or the UDP source port changes, without reading the packet.
 * A CRC is linear, so each bit of those fields flips a fixed set of the ICRC's bits. That set
 * depends only on the packet's length.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <rte_byteorder.h>

#define ICRC_PATCH_BITS 16
#define ICRC_PATCH_CACHES 64

/* What each bit of the two fields, as they lie in memory, does to the ICRC. */
struct icrc_patch {
	uint32_t udp_length;
	uint32_t id_bits[ICRC_PATCH_BITS];
	uint32_t port_bits[ICRC_PATCH_BITS];
};

/* Starts as all zeros. */
struct icrc_patch_cache {
	struct icrc_patch patches[ICRC_PATCH_CACHES];
};

/* `udp_length` runs from the UDP header through the ICRC, and must hold a BTH. */
const struct icrc_patch *icrc_patch_for(struct icrc_patch_cache *cache, uint32_t udp_length);

/* The ICRC's change, as it lies in memory, for a `change` of `id_bits` or `port_bits`. */
static inline uint32_t icrc_patch_delta(const uint32_t bits[ICRC_PATCH_BITS], rte_be16_t change)
{
	uint32_t delta = 0;

	for (unsigned int rest = change; rest != 0; rest &= rest - 1)
		delta ^= bits[__builtin_ctz(rest)];
	return delta;
}

/* Finds the change of the id that changes the ICRC by `delta`. Only one delta in 2^16 has one. */
bool icrc_patch_find_id(const struct icrc_patch *patch, uint32_t delta, rte_be16_t *change);
