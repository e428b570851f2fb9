/* SPDX-License-Identifier: BSD-3-Clause */
#include "detour.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* Through the descriptor, because others may be able to rename what is above the tree. */
#define THROUGH "/proc/thread-self/fd/%d"

static int prepare(struct detour *detour, const char *path, enum purpose purpose)
{
	if (snprintf(detour->path, PATH_MAX, THROUGH "%s", detour->tree, path) >= PATH_MAX)
		return -ENAMETOOLONG;
	return counters_refresh(detour->tree, path, purpose);
}

bool detour_open(struct detour *detour, const char *path, enum purpose purpose)
{
	int before = errno;
	int error;

	detour->tree = purpose == TO_WRITE && !STARTS_WITH(path, NODES) ? -EACCES : tree_open();
	error = detour->tree < 0 ? detour->tree : prepare(detour, path, purpose);
	if (error != 0 && detour->tree >= 0)
		close(detour->tree);
	errno = error != 0 ? -error : before;
	return error == 0;
}

void detour_close(struct detour *detour)
{
	int before = errno;

	close(detour->tree);
	errno = before;
}

void detour_hide(const struct detour *detour, char *resolved)
{
	char link[sizeof(THROUGH) + 10];
	char root[PATH_MAX];
	ssize_t length;

	snprintf(link, sizeof(link), THROUGH, detour->tree);
	length = readlink(link, root, sizeof(root));
	if (length > 0 && strncmp(resolved, root, length) == 0 && resolved[length] == '/')
		memmove(resolved, resolved + length, strlen(resolved + length) + 1);
}
