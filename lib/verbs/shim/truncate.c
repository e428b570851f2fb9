/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls that take a mapped file's pages away, and that the hooks can't patch. paths.c has open. */
#include <fcntl.h>

#include "verbs/shim/interpose.h"
#include "memory/unmap/hooks.h"

#define TWINS(bits)                                                                                \
	INTERPOSE(int, fallocate##bits, (int descriptor, int mode, off_t offset, off_t length))    \
	{                                                                                          \
		int result = NEXT(fallocate##bits)(descriptor, mode, offset, length);              \
                                                                                                   \
		if (result == 0)                                                                   \
			hooks_note_fallocate(descriptor, mode, offset, length);                    \
		return result;                                                                     \
	}                                                                                          \
	INTERPOSE(int, creat##bits, (const char *path, mode_t mode))                               \
	{                                                                                          \
		return open(path, O_CREAT | O_WRONLY | O_TRUNC, mode);                             \
	}

TWINS()
TWINS(64)
