/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens directories that no other user can have prepared for us. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <sys/types.h>

enum directory_trust {
	/* The user named the directory, so the system may own it, as with a container's volume. So
	 * may anyone, if it is shared with one of this user's groups. */
	DIRECTORY_NAMED,
	/* This user owns the directory and any link to it, and it is not world-writable. */
	DIRECTORY_OWN,
	/* This user owns the directory, which is not a link and is closed to all others. */
	DIRECTORY_PRIVATE,
	/* The directory is no link, and is shared with a group: see directory_is_shared. */
	DIRECTORY_GROUP,
};

/*
 * Returns a descriptor or a negative errno. With `create`, a missing directory is made with mode
 * 0700. -EPERM: the directory does not meet `trust`.
 */
int directory_open(int parent, const char *path, enum directory_trust trust, bool create);
/* The same, and closes `parent`. A negative `parent` is an earlier error, and is returned. */
int directory_descend(int parent, const char *path, enum directory_trust trust, bool create);

/* Whether the directory has the setgid bit, and its group may write to it, but not everyone. */
bool directory_is_shared(int directory);
/*
 * Makes a file, FIFO or directory, as `type` says, unless the name exists. It is for this user
 * alone, or in a shared directory for the group, whatever the umask.
 */
int directory_make_node(int directory, const char *name, mode_t type);
/* Opens a file for reading and writing, after directory_make_node. */
int directory_open_file(int directory, const char *name);

/* As opendir, below `parent`. It follows no link. */
DIR *directory_list(int parent, const char *name);

/* Removes a file, or a directory with all that is in it, as far as it can. It follows no link. */
void directory_remove(int parent, const char *name);
