/* SPDX-License-Identifier: BSD-3-Clause */
/* The times that the RNR timer codes stand for. */
#include "wire/time_code.h"

#define RNR_UNIT_NS UINT64_C(10000)

uint64_t rnr_code_ns(uint8_t code)
{
	/* Code 0 is the longest time. */
	static const uint32_t times[MAX_TIME_CODE + 1] = {
		65536, 1,    2,	   3,	 4,    6,     8,     12,    16,	   24,	  32,
		48,    64,   96,   128,	 192,  256,   384,   512,   768,   1024,  1536,
		2048,  3072, 4096, 6144, 8192, 12288, 16384, 24576, 32768, 49152,
	};

	return times[code & MAX_TIME_CODE] * RNR_UNIT_NS;
}
