/* SPDX-License-Identifier: BSD-3-Clause */
#include "memory/paging/vma.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "memory/guard.h"

int vma_find(uint64_t page, struct pages *mapping)
{
	/* The process's own list is empty once its main thread has ended. */
	FILE *maps = fopen("/proc/thread-self/maps", "re");
	char *line = NULL;
	size_t room = 0;

	if (maps == NULL)
		return -errno;
	*mapping = (struct pages){0};
	while (mapping->end <= page && getline(&line, &room, maps) > 0) {
		char *dash;

		mapping->first = strtoull(line, &dash, 16) >> PAGE_BITS;
		mapping->end = strtoull(dash + 1, NULL, 16) >> PAGE_BITS;
	}
	free(line);
	fclose(maps);
	return mapping->first <= page && page < mapping->end ? 0 : -ENXIO;
}

static int populate(uint64_t first, uint64_t count, bool write)
{
	int result = madvise((void *)(uintptr_t)(first << PAGE_BITS), count << PAGE_BITS,
			     write ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);

	return result == 0 ? 0 : errno;
}

const char *vma_populate(struct pages *pages, bool write)
{
	uint64_t next = pages->first;
	uint64_t step = pages->end - next;

	/* The kernel does not say where it failed, so close in on that by halves. */
	while (next < pages->end) {
		uint64_t count = step < pages->end - next ? step : pages->end - next;
		int error = populate(next, count, write);

		if (error == 0) {
			next += count;
		} else if (count > 1) {
			step = count / 2;
		} else if (error != EINTR) {
			pages->end = next;
			return error == EINVAL	 ? FAULT_PROTECTED
			       : error == ENOMEM ? FAULT_HOLE
						 : FAULT_TRUNCATED;
		}
	}
	return NULL;
}
