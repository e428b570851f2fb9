/* SPDX-License-Identifier: BSD-3-Clause */
/* Redirects a path in sysfs or /dev/infiniband to the file that stands in for it: see tree.h. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "verbs/shim/sysfs/tree.h"

static inline bool ends_name(char next)
{
	return next == '\0' || next == '/';
}

/* `rest` follows INTERFACES. */
static inline bool lists_devices_of_interface(const char *rest)
{
	const char *below = *rest == '/' ? strchr(rest + 1, '/') : NULL;

	return below != NULL && STARTS_WITH(below, INTERFACE_DEVICES);
}

/* This test is all that a call on any other path pays. */
static inline bool needs_redirect(const char *path)
{
	if (path == NULL || path[0] != '/')
		return false;
	if (path[1] == 'd')
		return STARTS_WITH(path, NODES) && ends_name(path[strlen(NODES)]);
	if (!STARTS_WITH(path, DEVICES))
		return STARTS_WITH(path, INTERFACES) &&
		       lists_devices_of_interface(path + strlen(INTERFACES));
	if (STARTS_WITH(path, VERBS_DEVICES))
		return ends_name(path[strlen(VERBS_DEVICES)]);
	return ends_name(path[strlen(DEVICES)]);
}

struct redirect {
	char *path; /* valid until redirect_close */
	int tree;
};

/* False, with errno, on failure. A file of sysfs can't be written, even by root. */
bool redirect_open(struct redirect *redirect, const char *path, bool writes);
/* Frees the path and closes the tree. It keeps errno. */
void redirect_close(struct redirect *redirect);
/* Turns the real path of a redirected file into the path that the program should see. */
void redirect_restore_path(char *resolved);
