/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/icrc_patch.h"

#include "wire/crc32.h"
#include "wire/roce.h"

#define CRC32_POLYNOMIAL 0xedb88320U /* reflected */
#define ID_TO_PORT_BYTES (IPV4_LENGTH - offsetof(struct rte_ipv4_hdr, packet_id))

/* What a difference between two CRC states has become `length` bytes later. */
static uint32_t advance(uint32_t difference, uint32_t length)
{
	static const uint8_t zeros[ROCE_MAX_MTU];

	for (uint32_t step; length != 0; length -= step) {
		step = RTE_MIN(length, (uint32_t)sizeof(zeros));
		difference = ~icrc_crc32(~difference, zeros, step);
	}
	return difference;
}

/* Each bit lies one step further from the packet's end than the bit above it. */
static void fill_bits(uint32_t bits[ICRC_PATCH_BITS], uint32_t delta)
{
	for (int bit = ICRC_PATCH_BITS - 1; bit >= 0; bit--) {
		bits[bit] = delta;
		delta = delta >> 1 ^ (delta & 1 ? CRC32_POLYNOMIAL : 0);
	}
}

const struct icrc_patch *icrc_patch_for(struct icrc_patch_cache *cache, uint32_t udp_length)
{
	struct icrc_patch *patch = &cache->patches[udp_length / 4 % ICRC_PATCH_CACHES];
	uint32_t top_bit;

	if (patch->udp_length == udp_length)
		return patch;
	patch->udp_length = udp_length;
	top_bit = advance(1U << (ICRC_PATCH_BITS - 1), udp_length - ICRC_LENGTH);
	fill_bits(patch->port_bits, top_bit);
	fill_bits(patch->id_bits, advance(top_bit, ID_TO_PORT_BYTES));
	return patch;
}

/* Gaussian elimination. A row has a delta in its low half, and that delta's id bits above. */
bool icrc_patch_find_id(const struct icrc_patch *patch, uint32_t delta, rte_be16_t *change)
{
	uint64_t rows[ICRC_PATCH_BITS + 1];

	for (unsigned int i = 0; i < ICRC_PATCH_BITS; i++)
		rows[i] = UINT64_C(1) << (32 + i) | patch->id_bits[i];
	rows[ICRC_PATCH_BITS] = delta;
	for (unsigned int i = 0; i < ICRC_PATCH_BITS; i++) {
		uint64_t pivot = rows[i] & -rows[i];

		for (unsigned int later = i + 1; later <= ICRC_PATCH_BITS; later++)
			rows[later] ^= rows[later] & pivot ? rows[i] : 0;
	}
	*change = rows[ICRC_PATCH_BITS] >> 32;
	return (uint32_t)rows[ICRC_PATCH_BITS] == 0;
}
