/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/shim/sysfs/redirect.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "verbs/shim/sysfs/attribute.h"

/* The path goes through the tree's descriptor, since other users could rename its parents. */
#define VIA_DESCRIPTOR "/proc/thread-self/fd/%d"

static int build_path(struct redirect *redirect, const char *path)
{
	size_t size = sizeof(VIA_DESCRIPTOR) + sizeof("2147483647") + strlen(path);

	redirect->path = malloc(size);
	if (redirect->path == NULL)
		return -ENOMEM;
	snprintf(redirect->path, size, VIA_DESCRIPTOR "%s", redirect->tree, path);
	attribute_expect();
	return 0;
}

bool redirect_open(struct redirect *redirect, const char *path, bool writes)
{
	int saved_errno = errno;
	int error;

	redirect->tree = writes && !STARTS_WITH(path, NODES) ? -EACCES : tree_open();
	if (redirect->tree < 0) {
		errno = -redirect->tree;
		return false;
	}
	error = build_path(redirect, path);
	if (error != 0)
		close(redirect->tree);
	errno = error != 0 ? -error : saved_errno;
	return error == 0;
}

void redirect_close(struct redirect *redirect)
{
	int saved_errno = errno;

	free(redirect->path);
	close(redirect->tree);
	errno = saved_errno;
}

void redirect_restore_path(char *resolved)
{
	const char *inside = tree_find_in(resolved);

	if (inside != NULL)
		memmove(resolved, inside, strlen(inside) + 1);
}
