/* SPDX-License-Identifier: BSD-3-Clause */
/* The tests' seeded random numbers. */
#include "runner.h"

/* SplitMix64. */
uint32_t random_below(uint64_t *seed, uint64_t bound)
{
	uint64_t value = *seed += UINT64_C(0x9e3779b97f4a7c15);

	value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
	return (value ^ (value >> 31)) % bound;
}
