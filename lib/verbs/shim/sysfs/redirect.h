/* SPDX-License-Identifier: BSD-3-Clause */
/* From a path in sysfs or /dev/infiniband to the file that stands in for it. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "verbs/shim/sysfs/tree.h"

static inline bool ends_name(char next)
{
	return next == '\0' || next == '/';
}

/* All that any other path pays. */
static inline bool needs_detour(const char *path)
{
	if (path == NULL || path[0] != '/')
		return false;
	if (path[1] == 'd')
		return STARTS_WITH(path, NODES) && ends_name(path[strlen(NODES)]);
	if (!STARTS_WITH(path, DEVICES))
		return false;
	return ends_name(path[strlen(STARTS_WITH(path, VERBS_DEVICES) ? VERBS_DEVICES : DEVICES)]);
}

struct detour {
	char *path; /* good until it is closed */
	int tree;
};

/* False, with errno, on failure. A file of sysfs can't be written, even by root. */
bool detour_open(struct detour *detour, const char *path, bool writes);
/* Keeps errno. */
void detour_close(struct detour *detour);
/* Turns what realpath made of the detour into the path that the program should see. */
void detour_hide(char *resolved);
