/* SPDX-License-Identifier: BSD-3-Clause */
/* Locks on single bytes. They belong to an open file, and go when its last descriptor closes. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>

static inline int file_lock_set(int descriptor, off_t byte, short type)
{
	struct flock lock = {.l_type = type, .l_start = byte, .l_len = 1};

	return fcntl(descriptor, F_OFD_SETLK, &lock) == 0 ? 0 : -errno;
}

/* Never waits. -EAGAIN: another open file has it. */
static inline int file_lock_take(int descriptor, off_t byte)
{
	return file_lock_set(descriptor, byte, F_WRLCK);
}

static inline void file_lock_release(int descriptor, off_t byte)
{
	file_lock_set(descriptor, byte, F_UNLCK);
}

/* By another open file. */
static inline bool file_lock_is_taken(int descriptor, off_t byte)
{
	struct flock lock = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};

	return fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
