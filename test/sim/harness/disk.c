/* SPDX-License-Identifier: BSD-3-Clause */
#include "disk.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct disk disk;

int msync(void *start, size_t length, int flags)
{
	unsigned int number;

	if (flags != MS_SYNC)
		return syscall(SYS_msync, start, length, flags);
	disk.start = (uintptr_t)start;
	disk.length = length;
	number = ++disk.calls;
	if (number <= disk.held_calls) {
		disk.waiting++;
		while (number <= disk.held_calls)
			usleep(100);
		disk.waiting--;
	}
	errno = disk.error;
	return errno != 0 ? -1 : syscall(SYS_msync, start, length, flags);
}
