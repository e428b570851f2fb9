/* SPDX-License-Identifier: BSD-3-Clause */
/* A file of one byte, which any process of a run can set for uroce-run, however it then ends. */
#pragma once

#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/mapping.h"

/* A mapping needs no descriptor, which the program might close. NULL, with errno, on failure. */
static inline uint8_t *flag_file_map(const char *path)
{
	int descriptor = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
	void *memory;

	if (descriptor < 0)
		return NULL;
	memory = mapping_create(1, descriptor);
	close(descriptor);
	return memory != MAP_FAILED ? memory : NULL;
}
