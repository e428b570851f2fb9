/* SPDX-License-Identifier: BSD-3-Clause */
/* Bytes that differ from message to message, and from place to place in one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pattern {
	uint64_t word;
	uint64_t step;
};

struct pattern pattern_of(uint64_t stream, uint64_t sequence);
/* Differs from `pattern` in every bit. */
struct pattern pattern_inverse(struct pattern pattern);
/* The same, from `offset` on, which is a multiple of 8. */
struct pattern pattern_from(struct pattern pattern, uint64_t offset);
void pattern_fill(uint8_t *bytes, uint64_t length, struct pattern pattern);
bool pattern_matches(const uint8_t *bytes, uint64_t length, struct pattern pattern);
