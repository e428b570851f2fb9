/* SPDX-License-Identifier: BSD-3-Clause */
/* SplitMix64, the drivers' 64-bit hash and random generator. */
#pragma once

#include <stdint.h>

/* The generator's finalizer. Each bit of `value` affects every bit of the result. */
static inline uint64_t splitmix_hash(uint64_t value)
{
	value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
	return value ^ (value >> 31);
}

/* The generator's output number `index`, which does not depend on the earlier outputs. */
static inline uint64_t splitmix_at(uint64_t seed, uint64_t index)
{
	return splitmix_hash(seed + (index + 1) * UINT64_C(0x9e3779b97f4a7c15));
}
