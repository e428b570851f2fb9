/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The linker sends this library's own allocations here (--wrap), so that they pass no hook of the
 * program's: see base/private_heap.h. Memory that the C library has allocated for us, as in
 * scandir, still goes back to the C library.
 */
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/private_heap.h"

typeof(malloc) __wrap_malloc;
typeof(calloc) __wrap_calloc;
typeof(realloc) __wrap_realloc, __real_realloc;
typeof(free) __wrap_free, __real_free;
typeof(mmap64) __wrap_mmap64;
typeof(munmap) __wrap_munmap;
typeof(madvise) __wrap_madvise;

/* A test may define this function, to make an allocation fail. */
bool uroce_allocation_fails(void) __attribute__((weak));

void *__wrap_malloc(size_t size)
{
	bool fails = uroce_allocation_fails != NULL && uroce_allocation_fails();
	void *memory = fails ? NULL : private_heap_alloc(size);

	if (memory == NULL)
		errno = ENOMEM;
	return memory;
}

void *__wrap_calloc(size_t count, size_t size)
{
	size_t total;

	return __wrap_malloc(__builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total);
}

void *__wrap_realloc(void *memory, size_t size)
{
	size_t old_size;
	void *larger;

	if (memory == NULL)
		return __wrap_malloc(size);
	old_size = private_heap_size_of(memory);
	if (old_size == 0)
		return __real_realloc(memory, size);
	if (size <= old_size)
		return memory;
	larger = __wrap_malloc(size);
	if (larger != NULL) {
		memcpy(larger, memory, old_size);
		private_heap_free(memory);
	}
	return larger;
}

void __wrap_free(void *memory)
{
	int error = errno;

	if (memory != NULL && !private_heap_free(memory))
		__real_free(memory);
	errno = error;
}

void *__wrap_mmap64(void *addr, size_t size, int protection, int flags, int file, off64_t offset)
{
	return (void *)syscall(SYS_mmap, addr, size, (long)protection, (long)flags, (long)file,
			       offset);
}

int __wrap_munmap(void *addr, size_t size)
{
	return syscall(SYS_munmap, addr, size);
}

int __wrap_madvise(void *addr, size_t size, int advice)
{
	return syscall(SYS_madvise, addr, size, (long)advice);
}
