/* SPDX-License-Identifier: BSD-3-Clause */
/* Test patterns, which differ from message to message and from word to word. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pattern {
	uint64_t word;
	uint64_t step;
};

struct pattern pattern_of(uint64_t stream, uint64_t sequence);
/* The pattern that differs from `pattern` in every bit. */
struct pattern pattern_inverse(struct pattern pattern);
/* The part of `pattern` from `offset` on, which is a multiple of 8. */
struct pattern pattern_from(struct pattern pattern, uint64_t offset);
void pattern_fill(uint8_t *bytes, uint64_t length, struct pattern pattern);
bool pattern_matches(const uint8_t *bytes, uint64_t length, struct pattern pattern);
