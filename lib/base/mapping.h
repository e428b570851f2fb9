/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include <stddef.h>

/*
 * A writable mapping, far from the program's. The kernel would put it in the first hole, which may
 * be a region that the program has unmapped and a peer still writes to. It shares `descriptor`, or
 * with -1 is private. Fails as mmap does.
 */
void *mapping_create(size_t size, int descriptor);
/* For before a file grows to `size`. -EFBIG: the kernel would answer with SIGXFSZ. */
int mapping_check_file_size(size_t size);
/* strerror for a negative errno, with the limit that a mapping or a thread may have met. */
const char *mapping_explain(int error);
