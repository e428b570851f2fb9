/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps the descriptor of /proc and its reference count in one atomic word. */
#include "base/procfs.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>

#include "base/raw_syscall.h"

/* The high half counts references. The low half is the descriptor plus 1, or 0 if there is none. */
static _Atomic uint64_t procfs_state;
#define ONE_REFERENCE (UINT64_C(1) << 32)

static long descriptor_of(uint64_t state)
{
	return (long)(state % ONE_REFERENCE) - 1;
}

void procfs_get(void)
{
	long descriptor = raw_syscall(SYS_openat, AT_FDCWD, (long)"/proc", O_PATH | O_CLOEXEC);
	uint64_t state = atomic_fetch_add(&procfs_state, ONE_REFERENCE) + ONE_REFERENCE;

	if (descriptor < 0)
		return;
	while (descriptor_of(state) < 0)
		if (atomic_compare_exchange_weak(&procfs_state, &state, state + descriptor + 1))
			return;
	/* An earlier caller's descriptor is in place. */
	raw_syscall(SYS_close, descriptor);
}

void procfs_put(void)
{
	uint64_t state = procfs_state;
	uint64_t next;

	do
		next = state / ONE_REFERENCE > 1 ? state - ONE_REFERENCE : 0;
	while (!atomic_compare_exchange_weak(&procfs_state, &state, next));
	if (state / ONE_REFERENCE == 1 && descriptor_of(state) >= 0)
		raw_syscall(SYS_close, descriptor_of(state));
}

int procfs_open(const char *path)
{
	return raw_syscall(SYS_openat, descriptor_of(procfs_state), (long)path,
			   O_RDONLY | O_CLOEXEC);
}
