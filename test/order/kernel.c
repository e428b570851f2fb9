/* SPDX-License-Identifier: BSD-3-Clause */
#include "kernel.h"

#include <stdint.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/raw_syscall.h"
#include "memory/direct/grant.h"

atomic_bool kernel_has_woken;
bool kernel_writes_atomics;

void kernel_wake(void)
{
	atomic_store_explicit(&kernel_has_woken, true, memory_order_relaxed);
}

int eventfd_write(int descriptor, eventfd_t value)
{
	kernel_wake();
	return 0;
}

void copy_relaxed_words(uint8_t *to, const uint8_t *from, uint32_t length, uintptr_t offset)
{
	for (uint32_t at = 0; at < length; at += sizeof(uint64_t))
		__atomic_store_n((uint64_t *)(to + at), *(const uint64_t *)(from + at),
				 __ATOMIC_RELAXED);
}

/* The pieces of a direct write are adjacent, and their first byte is for the cookie's page. */
static long write_process(const struct iovec *pieces, long count, const struct iovec *remote)
{
	const uint8_t *from = (const uint8_t *)pieces->iov_base + 1;
	uint8_t *to = __atomic_load_n(&remote[ACCESS_IOV_DATA].iov_base, __ATOMIC_RELAXED);
	size_t room = __atomic_load_n(&remote[ACCESS_IOV_DATA].iov_len, __ATOMIC_RELAXED);
	size_t length =
		(const uint8_t *)pieces[count - 1].iov_base + pieces[count - 1].iov_len - from;

	if (length > room)
		length = room;
	if (kernel_writes_atomics)
		copy_relaxed_words(to, from, length, 0);
	else
		memcpy(to, from, length);
	return 1 + (long)length;
}

long kernel_call(long number, const long args[6])
{
	switch (number) {
	case SYS_process_vm_writev:
		return write_process((const struct iovec *)args[1], args[2],
				     (const struct iovec *)args[3]);
	case SYS_futex:
		kernel_wake();
		return 1;
	case SYS_mmap:
		return syscall(number, args[0], args[1], args[2], args[3], args[4], args[5]);
	case SYS_membarrier:
	case SYS_rt_sigprocmask:
		return 0;
	default:
		checker_fail("an unexpected system call");
	}
}
