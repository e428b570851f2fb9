/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A fuzzer's input is a script: a few bytes that configure a new simulation, and then steps. Any
 * bytes are a valid script, and zeros choose what is right, so that most changes to a script still
 * reach deep code. Every function named take_* consumes input to make its choice.
 */
#pragma once

#include "runner.h"

/* Runs the current input. Each fuzzer defines this. A failed assertion ends the process. */
void fuzz_one_input(void);

/* Runs steps until the input ends. A step that is listed twice comes twice as often. */
#define run_steps(steps, after_each)                                                               \
	while (input_left() != 0) {                                                                \
		take_of(steps)();                                                                  \
		after_each;                                                                        \
	}

size_t input_left(void);
/* A big-endian number of `size` bytes. Past the input's end, all bytes are zeros. */
uint64_t take(unsigned int size);
void take_bytes(void *bytes, size_t length);
/* A number below `bound`, which is 256 at most. */
unsigned int take_below(unsigned int bound);
#define take_of(array) ((array)[take_below(COUNT_OF(array))])
/* True for one value in `n`, but never for zero. */
bool take_chance(unsigned int n);
/* Mostly `right`, often a number near it, and sometimes any of `size` bytes. */
uint64_t take_near(uint64_t right, unsigned int size);
/* Changes up to `most` places among the bytes. */
void take_edits(uint8_t *bytes, size_t length, unsigned int most);
