/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * In front of the compiler's header, which DPDK's headers bring into most files. That one declares
 * every instruction set there is, and reading it takes longer than compiling the file.
 */
#pragma once

#ifdef __AVX__
#include_next <x86intrin.h>
#else
#include <nmmintrin.h>
#include <x86gprintrin.h>
#endif
