/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The rxe of Linux 6.12 gives a FLUSH a wrong ICRC, and drops a FLUSH that has the right one. It
 * takes the transport headers for a payload, so its CRC goes on over them a second time, unmasked.
 *
 * uroce accepts both ICRCs on a flush. requester/retry.c decides when to send rxe's.
 */
#pragma once

#include <rte_branch_prediction.h>

#include "wire/icrc.h"
#include "wire/opcode.h"

#define RXE_ICRC_EXTRA_BYTES (sizeof(struct bth) + sizeof(struct feth) + sizeof(struct reth))

/* `length` runs from the BTH through the ICRC. */
static inline bool rxe_icrc_applies(const void *bth, uint32_t length)
{
	return length == RXE_ICRC_EXTRA_BYTES + ICRC_LENGTH &&
	       ((const struct bth *)bth)->opcode == OP_FLUSH;
}

/* These two take a flush, from its IP header through its ICRC. */
static inline uint32_t rxe_icrc_compute(const uint8_t *ip, uint32_t length)
{
	uint32_t icrc = rte_le_to_cpu_32(icrc_compute(icrc_seed(ip), ip, length));
	const uint8_t *bth = ip + length - ICRC_LENGTH - RXE_ICRC_EXTRA_BYTES;

	return rte_cpu_to_le_32(icrc_crc32(icrc, bth, RXE_ICRC_EXTRA_BYTES));
}

static inline void rxe_icrc_append(uint8_t *ip, uint32_t length)
{
	uint32_t icrc = rxe_icrc_compute(ip, length);

	memcpy(ip + length - ICRC_LENGTH, &icrc, sizeof(icrc));
}

/* Whether a packet of any kind is a flush with rxe's ICRC. */
static inline bool rxe_icrc_is_valid(const uint8_t *ip, uint32_t length)
{
	uint32_t bth_offset = ip_header_length(ip) + UDP_LENGTH;
	uint32_t icrc;

	if (likely(!rxe_icrc_applies(ip + bth_offset, length - bth_offset)))
		return false;
	icrc = rxe_icrc_compute(ip, length);
	return memcmp(ip + length - ICRC_LENGTH, &icrc, sizeof(icrc)) == 0;
}
