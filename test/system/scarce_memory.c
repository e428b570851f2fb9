/* SPDX-License-Identifier: BSD-3-Clause */
/* A preloaded library that makes malloc fail as the file SCARCE_MEMORY says. See scarcity.py. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The allocations from `first` to `last` fail. They are numbered from 1. */
static struct plan {
	_Atomic uint64_t first;
	_Atomic uint64_t last;
	_Atomic uint64_t asked;
	_Atomic uint64_t thread; /* the only one whose allocations count, or 0 */
} *plan;

void *libc_malloc(size_t size) __asm__("__libc_malloc");
void *libc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *libc_realloc(void *memory, size_t size) __asm__("__libc_realloc");

static __attribute__((constructor)) void map_plan(void)
{
	int file = open(getenv("SCARCE_MEMORY") ?: "", O_RDWR);

	plan = mmap(NULL, sizeof(*plan), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	if (plan == MAP_FAILED)
		abort();
	close(file);
}

/* Exported, since the verbs library has a heap of its own and calls this for each allocation. */
bool uroce_allocation_fails(void);

bool uroce_allocation_fails(void)
{
	uint64_t number;

	if (plan == NULL || (plan->thread != 0 && plan->thread != (uint64_t)gettid()))
		return false;
	number = ++plan->asked;
	if (number < plan->first || number > plan->last)
		return false;
	errno = ENOMEM;
	return true;
}

/*
 * librdmacm's own allocations succeed. It deadlocks without memory for its list of devices, and it
 * allocates an event before waiting for one, so only a race would decide which call fails.
 */
static bool fails_for(const void *caller)
{
	Dl_info info;

	return uroce_allocation_fails() &&
	       (dladdr(caller, &info) == 0 || strstr(info.dli_fname, "/librdmacm.so") == NULL);
}

void *malloc(size_t size)
{
	return fails_for(__builtin_return_address(0)) ? NULL : libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	return fails_for(__builtin_return_address(0)) ? NULL : libc_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
	return uroce_allocation_fails() ? NULL : libc_realloc(memory, size);
}
