/* SPDX-License-Identifier: BSD-3-Clause */
/* Places the library's own mappings away from the program's, and reserves room for their files. */
#include "base/mapping.h"
#include "base/cancel.h"
#include "base/page_size.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#include <valgrind/valgrind.h>

#include <rte_common.h>

#define GIB (UINT64_C(1) << 30)
/*
 * Our mappings lie in an area of AREA_SIZE bytes that begins AREA_DISTANCE below this library. That
 * is below the other libraries, and still in the range that the sanitizers leave to a program.
 */
#define AREA_DISTANCE (256 * GIB)
#define AREA_SIZE (64 * GIB)
#define MAX_TRIES 16

static _Atomic uint64_t area_used;

/* Returns an address hint for mmap, or NULL if this library lies too low for the area. */
static void *hint_at(uint64_t offset)
{
	uintptr_t library = RTE_ALIGN_FLOOR((uintptr_t)&area_used, MAPPING_STEP);

	if (library <= AREA_DISTANCE)
		return NULL;
	return (void *)(library - AREA_DISTANCE + offset % AREA_SIZE);
}

static void *next_hint(size_t size)
{
	return hint_at(atomic_fetch_add(&area_used, RTE_ALIGN_CEIL(size, MAPPING_STEP)));
}

void *mapping_create_at_random(size_t size)
{
	return mmap(hint_at((uint64_t)arc4random() * MAPPING_STEP), size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

void *mapping_create(size_t size, int descriptor)
{
	int flags = descriptor >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;

	/*
	 * valgrind 3.24 warns when an empty file is mapped. A failure here is ignored, since
	 * mapping_reserve reports a lack of room.
	 */
	if (descriptor >= 0 && RUNNING_ON_VALGRIND)
		fallocate(descriptor, 0, 0, 4096);
	for (unsigned int tries = 1;; tries++) {
		void *hint = next_hint(size);
		void *memory = mmap(hint, size, PROT_READ | PROT_WRITE, flags, descriptor, 0);

		if (memory == hint || memory == MAP_FAILED || hint == NULL || tries == MAX_TRIES)
			return memory;
		/* The hint was in use, so the kernel chose the address. Try further on. */
		munmap(memory, size);
		area_used += GIB;
	}
}

int mapping_check_file_size(size_t size)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur)
		return -EFBIG;
	return 0;
}

static int allocate(int descriptor, int mode, size_t start, size_t end)
{
	off_t length = (off_t)(end - start);
	int error = mapping_check_file_size(end);

	if (error != 0)
		return error;
	if (TEMP_FAILURE_RETRY(fallocate(descriptor, mode, (off_t)start, length)) != 0)
		return -errno;
	return 0;
}

int mapping_reserve(int descriptor, size_t offset, size_t size)
{
	UNCANCELLABLE; /* the caller may own an engine */
	int error = 0;

	/* A write to a page needs room for all the disk's blocks in that page. */
	if (PAGE_BYTES > MIN_PAGE_BYTES)
		error = allocate(descriptor, FALLOC_FL_KEEP_SIZE,
				 RTE_ALIGN_FLOOR(offset, PAGE_BYTES),
				 RTE_ALIGN_CEIL(offset + size, PAGE_BYTES));
	return error != 0 ? error : allocate(descriptor, 0, offset, offset + size);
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
