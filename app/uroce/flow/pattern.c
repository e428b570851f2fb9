/* SPDX-License-Identifier: BSD-3-Clause */
/* A pattern is an arithmetic sequence of 64-bit words, whose start is a hash. */
#include "pattern.h"

#include <string.h>

/* Both are odd, so multiplying by them loses no bits. */
#define ODD_STEP UINT64_C(0x9e3779b97f4a7c15)
#define HASH_FACTOR UINT64_C(0xd6e8feb86659fd93)

struct pattern pattern_of(uint64_t stream, uint64_t sequence)
{
	uint64_t word = ((stream + 1) * ODD_STEP + sequence) * HASH_FACTOR;

	return (struct pattern){word ^ (word >> 32), ODD_STEP};
}

struct pattern pattern_inverse(struct pattern pattern)
{
	return (struct pattern){~pattern.word, -pattern.step};
}

struct pattern pattern_from(struct pattern pattern, uint64_t offset)
{
	return (struct pattern){pattern.word + offset / 8 * pattern.step, pattern.step};
}

void pattern_fill(uint8_t *bytes, uint64_t length, struct pattern pattern)
{
	uint64_t word = pattern.word;

	for (uint64_t i = 0; i < length / 8; i++, word += pattern.step)
		memcpy(bytes + 8 * i, &word, 8);
	memcpy(bytes + length / 8 * 8, &word, length % 8);
}

bool pattern_matches(const uint8_t *bytes, uint64_t length, struct pattern pattern)
{
	uint64_t word = pattern.word;
	uint64_t difference = 0;

	for (uint64_t i = 0; i < length / 8; i++, word += pattern.step) {
		uint64_t found;

		memcpy(&found, bytes + 8 * i, 8);
		difference |= found ^ word;
	}
	return difference == 0 && memcmp(bytes + length / 8 * 8, &word, length % 8) == 0;
}
