/* SPDX-License-Identifier: BSD-3-Clause */
/* The library's own memory mappings, and the files behind them. */
#pragma once

#include <stddef.h>

/* A multiple of every page size. Mappings of such sizes adjoin, so the kernel can merge them. */
#define MAPPING_STEP ((size_t)64 << 10)

/*
 * Creates a writable mapping, far from the program's. The kernel would choose the first hole, which
 * the program may just have made for a mapping of its own. The mapping is a shared one of
 * `descriptor`, or anonymous if that is -1. A failure returns MAP_FAILED and sets errno.
 */
void *mapping_create(size_t size, int descriptor);
/* An anonymous mapping like that, at an address that no other process is likely to have. */
void *mapping_create_at_random(size_t size);
/* Checks that a file may grow to `size`. -EFBIG: the kernel would answer with SIGXFSZ. */
int mapping_check_file_size(size_t size);
/* Allocates disk space for a range of a file, after mapping_check_file_size. */
int mapping_reserve(int descriptor, size_t offset, size_t size);
/* Like strerror for a negative errno, but names the ulimit that may be the cause. */
const char *mapping_explain(int error);
