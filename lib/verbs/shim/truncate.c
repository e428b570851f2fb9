/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Hooks on calls that take a mapped file's pages away, and that lib/memory/unmap can't patch.
 * sysfs/paths.c has the one for open with O_TRUNC.
 */
#include <fcntl.h>

#include "memory/unmap/hooks.h"
#include "verbs/shim/interpose.h"

#define WITH_SUFFIX(bits)                                                                          \
	INTERPOSE(int, fallocate##bits, (int descriptor, int mode, off_t offset, off_t length))    \
	{                                                                                          \
		int result = NEXT(fallocate##bits)(descriptor, mode, offset, length);              \
                                                                                                   \
		if (result == 0)                                                                   \
			hooks_after_fallocate(descriptor, mode, offset, length);                   \
		return result;                                                                     \
	}                                                                                          \
	INTERPOSE(int, creat##bits, (const char *path, mode_t mode))                               \
	{                                                                                          \
		return open(path, O_CREAT | O_WRONLY | O_TRUNC, mode);                             \
	}

WITH_SUFFIX()
WITH_SUFFIX(64)
