/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/procfs.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>

#include "base/raw_syscall.h"

/* The number of holders times HOLDER, plus the descriptor of /proc plus 1. */
static _Atomic uint64_t proc;
#define HOLDER (UINT64_C(1) << 32)

void proc_hold(void)
{
	long fresh = raw_syscall(SYS_openat, AT_FDCWD, (long)"/proc", O_PATH | O_CLOEXEC);
	uint64_t old = atomic_fetch_add(&proc, HOLDER) + HOLDER;

	while (fresh >= 0 && old % HOLDER == 0)
		if (atomic_compare_exchange_weak(&proc, &old, old + fresh + 1))
			return;
	if (fresh >= 0)
		raw_syscall(SYS_close, fresh);
}

void proc_release(void)
{
	uint64_t old = proc;

	while (!atomic_compare_exchange_weak(&proc, &old, old / HOLDER > 1 ? old - HOLDER : 0))
		;
	if (old / HOLDER == 1 && old % HOLDER != 0)
		raw_syscall(SYS_close, old % HOLDER - 1);
}

int proc_open(const char *path)
{
	return raw_syscall(SYS_openat, (long)(proc % HOLDER) - 1, (long)path, O_RDONLY | O_CLOEXEC);
}
