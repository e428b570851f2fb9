/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include <stddef.h>

/* A multiple of every size of page. Mappings of such sizes adjoin, so the kernel can merge them. */
#define MAPPING_STEP ((size_t)64 << 10)

/*
 * A writable mapping, far from the program's. The kernel would put it in the first hole, which the
 * program may just have made to map something of its own there. It shares `descriptor`, or
 * with -1 is private. Fails as mmap does.
 */
void *mapping_create(size_t size, int descriptor);
/* For before a file grows to `size`. -EFBIG: the kernel would answer with SIGXFSZ. */
int mapping_check_file_size(size_t size);
/* Gives those bytes of a file room on its disk, after that check. */
int mapping_reserve(int descriptor, size_t offset, size_t size);
/* strerror for a negative errno, with the limit that a mapping or a thread may have met. */
const char *mapping_explain(int error);
