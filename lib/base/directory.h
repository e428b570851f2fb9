/* SPDX-License-Identifier: BSD-3-Clause */
/* Directories that no other user can have prepared for us. */
#pragma once

#include <stdbool.h>

enum directory_trust {
	/* The user named it, so it may also be the system's, as a container's volume is. */
	DIRECTORY_NAMED,
	/* It is this user's, as is any link to it, and not everyone may write in it. */
	DIRECTORY_OWN,
	/* It is this user's, no link, and closed to all others. */
	DIRECTORY_PRIVATE,
};

/* Returns a descriptor. One that it creates is private. -EPERM: it does not earn that trust. */
int directory_open(int parent, const char *path, enum directory_trust trust, bool create);
/* The same, and closes `parent`. A negative `parent` is an earlier error, and is returned. */
int directory_descend(int parent, const char *path, enum directory_trust trust, bool create);
