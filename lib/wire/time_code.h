/* SPDX-License-Identifier: BSD-3-Clause */
/* InfiniBand's five-bit codes for times. */
#pragma once

#include <stdint.h>

#define MAX_TIME_CODE 31

/* The time of an ACK timeout code, or of one of the connection manager's timeout codes. */
static inline uint64_t timeout_code_ns(uint8_t code)
{
	return UINT64_C(4096) << code;
}

/* The time that an RNR NAK's timer code asks the requester to wait. */
uint64_t rnr_code_ns(uint8_t code);
