/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens a directory, and checks its owner and mode. */
#include "base/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* The system's user is the owner of /, which in a user namespace is not user 0. */
static bool is_owned_by_system(const struct stat *status)
{
	struct stat root;

	return stat("/", &root) == 0 && status->st_uid == root.st_uid;
}

static bool has_trusted_owner(const struct stat *status, enum directory_trust trust)
{
	if (status->st_uid == geteuid())
		return true;
	return trust == DIRECTORY_NAMED && is_owned_by_system(status);
}

static bool has_trusted_mode(const struct stat *status, enum directory_trust trust)
{
	if (trust == DIRECTORY_OWN)
		return !(status->st_mode & S_IWOTH);
	if (trust == DIRECTORY_PRIVATE)
		return !(status->st_mode & (S_IRWXG | S_IRWXO));
	return true;
}

int directory_open(int parent, const char *path, enum directory_trust trust, bool create)
{
	int flags = O_DIRECTORY | O_CLOEXEC;
	struct stat status;
	int directory;

	if (create && mkdirat(parent, path, 0700) != 0 && errno != EEXIST)
		return -errno;
	/* If `path` is a symbolic link, this checks the link's owner. */
	if (fstatat(parent, path, &status, AT_SYMLINK_NOFOLLOW) != 0)
		return -errno;
	if (!has_trusted_owner(&status, trust))
		return -EPERM;
	if (trust == DIRECTORY_PRIVATE)
		flags |= O_NOFOLLOW;
	directory = openat(parent, path, flags);
	if (directory < 0)
		return -errno;
	if (fstat(directory, &status) == 0 && has_trusted_owner(&status, trust) &&
	    has_trusted_mode(&status, trust))
		return directory;
	close(directory);
	return -EPERM;
}

int directory_descend(int parent, const char *path, enum directory_trust trust, bool create)
{
	int child;

	if (parent < 0)
		return parent;
	child = directory_open(parent, path, trust, create);
	close(parent);
	return child;
}
