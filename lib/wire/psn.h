/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Packet sequence numbers. The transport counts them in 32 bits, and the wire carries the low 24.
 * Both wrap, so compare PSNs only with psn_before.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PSN_MASK 0xffffffU

/* The sequence number nearest to `near` whose low 24 bits are `wire`. */
static inline uint32_t psn_extend(uint32_t wire, uint32_t near)
{
	/* The two shifts sign-extend the 24-bit difference. */
	int32_t distance = (int32_t)((wire - near) << 8) >> 8;

	return near + (uint32_t)distance;
}

static inline bool psn_before(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) < 0;
}

static inline uint32_t psn_min(uint32_t a, uint32_t b)
{
	return psn_before(a, b) ? a : b;
}

static inline uint32_t psn_max(uint32_t a, uint32_t b)
{
	return psn_before(a, b) ? b : a;
}

/* How many PSNs a message takes: at least one. */
static inline uint32_t psn_count(uint32_t length, unsigned int mtu_shift)
{
	return length == 0 ? 1 : ((length - 1) >> mtu_shift) + 1;
}
