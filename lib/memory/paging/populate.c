/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls MADV_POPULATE_READ or MADV_POPULATE_WRITE, and finds the page at which it fails. */
#include "memory/paging/populate.h"

#include <errno.h>
#include <stddef.h>
#include <sys/mman.h>

#include "memory/faults.h"

/* Returns 0 or a positive errno. */
static int populate(uint64_t first, uint64_t count, bool write)
{
	int result = madvise((void *)(uintptr_t)(first << PAGE_BITS), count << PAGE_BITS,
			     write ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);

	return result == 0 ? 0 : errno;
}

bool populate_is_supported(void)
{
	/* The kernel checks the advice before it sees that there are no pages. */
	return populate(0, 0, true) == 0;
}

static const char *fault_text(int error)
{
	if (error == EINVAL)
		return FAULT_PROTECTED;
	if (error == ENOMEM)
		return FAULT_HOLE;
	return FAULT_TRUNCATED;
}

const char *populate_pages(struct pages *pages, bool write)
{
	uint64_t next = pages->first;
	uint64_t step = pages->end - next;

	/* The kernel does not say where it failed, so each failure halves the step. */
	while (next < pages->end) {
		uint64_t count = step < pages->end - next ? step : pages->end - next;
		int error = populate(next, count, write);

		if (error == 0) {
			next += count;
		} else if (count > 1) {
			step = count / 2;
		} else if (error != EINTR) {
			pages->end = next;
			return fault_text(error);
		}
	}
	return NULL;
}
