/* SPDX-License-Identifier: BSD-3-Clause */
/* The specification's five-bit codes for times. */
#pragma once

#include <stdint.h>

/* ACK timeouts and the connection manager's. */
static inline uint64_t timeout_code_ns(uint8_t code)
{
	return UINT64_C(4096) << code;
}

uint64_t rnr_code_ns(uint8_t code);
