/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/shim/sysfs/redirect.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "verbs/shim/sysfs/attribute.h"

/* Through the descriptor, because others may be able to rename what is above the tree. */
#define THROUGH "/proc/thread-self/fd/%d"

static int prepare(struct detour *detour, const char *path)
{
	size_t size = sizeof(THROUGH) + sizeof("2147483647") + strlen(path);

	detour->path = malloc(size);
	if (detour->path == NULL)
		return -ENOMEM;
	snprintf(detour->path, size, THROUGH "%s", detour->tree, path);
	attribute_expect();
	return 0;
}

bool detour_open(struct detour *detour, const char *path, bool writes)
{
	int before = errno;
	int error;

	detour->tree = writes && !STARTS_WITH(path, NODES) ? -EACCES : tree_open();
	error = detour->tree < 0 ? detour->tree : prepare(detour, path);
	if (error != 0 && detour->tree >= 0)
		close(detour->tree);
	errno = error != 0 ? -error : before;
	return error == 0;
}

void detour_close(struct detour *detour)
{
	int before = errno;

	free(detour->path);
	close(detour->tree);
	errno = before;
}

void detour_hide(char *resolved)
{
	const char *inside = tree_find_in(resolved);

	if (inside != NULL)
		memmove(resolved, inside, strlen(inside) + 1);
}
