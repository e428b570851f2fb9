/* SPDX-License-Identifier: BSD-3-Clause */
/* Open file description (OFD) locks on bytes. They go when the last descriptor of the file does. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>

/* `type` is F_WRLCK, F_RDLCK or F_UNLCK. Never waits. -EAGAIN: another open file has the lock. */
static inline int file_lock_set(int descriptor, short type, off_t start, off_t length)
{
	struct flock lock = {.l_type = type, .l_start = start, .l_len = length};

	return fcntl(descriptor, F_OFD_SETLK, &lock) == 0 ? 0 : -errno;
}

/* Returns the length of another open file's lock that covers `byte`, or 0 if there is none. */
static inline off_t file_lock_find(int descriptor, off_t byte)
{
	struct flock lock = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};

	if (fcntl(descriptor, F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK)
		return 0;
	return lock.l_len;
}

static inline int file_lock_try(int descriptor, off_t byte)
{
	return file_lock_set(descriptor, F_WRLCK, byte, 1);
}

static inline void file_lock_release(int descriptor, off_t byte)
{
	file_lock_set(descriptor, F_UNLCK, byte, 1);
}

static inline bool file_lock_is_held(int descriptor, off_t byte)
{
	return file_lock_find(descriptor, byte) != 0;
}
