/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens directories that no other user can have prepared for us. */
#pragma once

#include <stdbool.h>

enum directory_trust {
	/* The user named the directory, so the system may own it, as with a container's volume. */
	DIRECTORY_NAMED,
	/* This user owns the directory and any link to it, and it is not world-writable. */
	DIRECTORY_OWN,
	/* This user owns the directory, which is not a link and is closed to all others. */
	DIRECTORY_PRIVATE,
};

/*
 * Returns a descriptor or a negative errno. With `create`, a missing directory is made with mode
 * 0700. -EPERM: the directory does not meet `trust`.
 */
int directory_open(int parent, const char *path, enum directory_trust trust, bool create);
/* The same, and closes `parent`. A negative `parent` is an earlier error, and is returned. */
int directory_descend(int parent, const char *path, enum directory_trust trust, bool create);
