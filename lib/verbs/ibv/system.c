/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls that concern the process, and no device. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "verbs/ibv/private_abi.h"

/* Nothing is pinned, so a fork needs no preparation. */
int ibv_fork_init(void)
{
	return 0;
}

enum ibv_fork_status ibv_is_fork_initialized(void)
{
	return IBV_FORK_UNNEEDED;
}

int ibv_dontfork_range(void *base, size_t size)
{
	return 0;
}

int ibv_dofork_range(void *base, size_t size)
{
	return 0;
}

/* Old providers call this as they load. They have no device here. */
void ibv_register_driver(const char *name, void *init)
{
}

const char *ibv_get_sysfs_path(void)
{
	return "/sys";
}

int ibv_read_sysfs_file(const char *directory, const char *file, char *text, size_t size)
{
	/* No longer than needed, for threads with small stacks. */
	char path[strnlen(directory, PATH_MAX) + strlen("/") + strnlen(file, PATH_MAX) + 1];
	ssize_t length;
	int descriptor;

	if (snprintf(path, sizeof(path), "%s/%s", directory, file) >= (int)sizeof(path)) {
		errno = ENAMETOOLONG;
		return -1;
	}
	descriptor = open(path, O_RDONLY | O_CLOEXEC);
	if (descriptor < 0)
		return -1;
	length = read(descriptor, text, size);
	close(descriptor);
	if (length < 0)
		return -1;
	if (length > 0 && text[length - 1] == '\n')
		length--;
	if ((size_t)length == size) {
		errno = EOVERFLOW;
		return -1;
	}
	text[length] = '\0';
	return length;
}
