/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Comes before each freestanding file on arm64, where the compiler clears structs with memset.
 * The C library's would change vector registers, and a sanitizer's may not be ready to run.
 */
#pragma once

#include <stddef.h>

__asm__(".set memset, freestanding_memset");

static __attribute__((used)) void *freestanding_memset(void *start, int value, size_t length)
{
	for (size_t i = 0; i < length; i++)
		((volatile char *)start)[i] = (char)value;
	return start;
}
