/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/mapping.h"
#include "base/cancel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#include <valgrind/valgrind.h>

#include <rte_common.h>

#define GIB (UINT64_C(1) << 30)
/* Below the libraries, and still in the range that the sanitizers leave to a program. */
#define DISTANCE (256 * GIB)
#define SPAN (64 * GIB)
#define MOST_TRIES 16

static _Atomic uint64_t used;

static void *next_place(size_t size)
{
	uintptr_t own = RTE_ALIGN_FLOOR((uintptr_t)&used, MAPPING_STEP);
	uint64_t offset = atomic_fetch_add(&used, RTE_ALIGN_CEIL(size, MAPPING_STEP)) % SPAN;

	return own > DISTANCE ? (void *)(own - DISTANCE + offset) : NULL;
}

void *mapping_create(size_t size, int descriptor)
{
	int flags = descriptor >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;

	/* valgrind 3.24 warns of an empty file that is mapped. Whoever needs room reports its lack.
	 */
	if (descriptor >= 0 && RUNNING_ON_VALGRIND)
		fallocate(descriptor, 0, 0, 4096);
	for (unsigned int tries = 1;; tries++) {
		void *place = next_place(size);
		void *memory = mmap(place, size, PROT_READ | PROT_WRITE, flags, descriptor, 0);

		if (memory == place || memory == MAP_FAILED || place == NULL || tries == MOST_TRIES)
			return memory;
		/* The place was taken, so the kernel chose. */
		munmap(memory, size);
		used += GIB;
	}
}

int mapping_check_file_size(size_t size)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur ? -EFBIG : 0;
}

int mapping_reserve(int descriptor, size_t offset, size_t size)
{
	UNCANCELLABLE; /* an engine's holder calls it */
	int error = mapping_check_file_size(offset + size);

	if (error != 0)
		return error;
	if (TEMP_FAILURE_RETRY(fallocate(descriptor, 0, (off_t)offset, (off_t)size)) != 0)
		return -errno;
	return 0;
}

const char *mapping_explain(int error)
{
	if (error == -EFBIG)
		return "a file would be too large. Check ulimit -f";
	if (error == -ENOMEM)
		return "out of memory or of address space. Check ulimit -v";
	if (error == -EAGAIN)
		return "too much locked memory, or too many threads. Check ulimit -l if "
		       "the program calls mlockall, and ulimit -u";
	return strerror(-error);
}
