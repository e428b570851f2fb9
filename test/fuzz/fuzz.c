/* SPDX-License-Identifier: BSD-3-Clause */
/* libFuzzer's entry points, and the functions that consume an input. */
#include "fuzz.h"

#include <stdlib.h>
#include <string.h>

static const uint8_t *input_next, *input_end;
static uint64_t random_seed;

/* These three override the C library's, so that an input meets the same keys and ids every time. */
uint32_t arc4random(void)
{
	return random_below(&random_seed, UINT64_C(1) << 32);
}

uint32_t arc4random_uniform(uint32_t bound)
{
	return random_below(&random_seed, bound);
}

void arc4random_buf(void *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		((uint8_t *)bytes)[i] = arc4random();
}

size_t input_left(void)
{
	return input_end - input_next;
}

uint64_t take(unsigned int size)
{
	uint64_t value = 0;

	while (size-- > 0)
		value = value << 8 | (input_next < input_end ? *input_next++ : 0);
	return value;
}

void take_bytes(void *bytes, size_t length)
{
	size_t available = length < input_left() ? length : input_left();

	memset(mempcpy(bytes, input_next, available), 0, length - available);
	input_next += available;
}

unsigned int take_below(unsigned int bound)
{
	return take(1) % bound;
}

bool take_chance(unsigned int n)
{
	return take_below(n) == n - 1;
}

uint64_t take_near(uint64_t right, unsigned int size)
{
	unsigned int choice = take(1);

	if (choice < 224)
		return right;
	if (choice < 244)
		return right + choice - 234;
	return choice < 250 ? right + (int16_t)take(2) : take(size);
}

void take_edits(uint8_t *bytes, size_t length, unsigned int most)
{
	for (unsigned int count = take_below(most + 1); count > 0 && length > 0; count--) {
		size_t at = take(length > 256 ? 2 : 1) % length;

		bytes[at] = take(1);
	}
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

/* Half of all changes add random steps, so that a short run needs no corpus to get deep. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned int choice);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned int choice)
{
	uint64_t seed = choice;
	size_t at = random_below(&seed, size + 1), until = at + random_below(&seed, most / 2);

	if (random_below(&seed, 2))
		return LLVMFuzzerMutate(data, size, most);
	for (; at < until && at < most; at++)
		data[at] = random_below(&seed, 4) ? random_below(&seed, 256) : 0;
	return at > size ? at : size;
}

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	/* Outside a test, cmocka would only exit, and not say why. */
	return setenv("CMOCKA_TEST_ABORT", "1", true);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	input_next = data;
	input_end = data + size;
	random_seed = 0;
	fuzz_one_input();
	return 0;
}
