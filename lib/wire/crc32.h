/* SPDX-License-Identifier: BSD-3-Clause */
/* The CRC-32 routine behind the ICRC. */
#pragma once

#include <stdint.h>

typedef uint32_t crc32_function(uint32_t seed, const unsigned char *bytes, uint64_t length);

/* ISA-L's crc32_gzip_refl, or crc32_by_table on an emulated CPU. It is chosen before main. */
extern crc32_function *icrc_crc32;
uint32_t crc32_by_table(uint32_t seed, const unsigned char *bytes, uint64_t length);
