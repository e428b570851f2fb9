/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* In a user namespace, the system's files are not those of user 0. */
static bool is_the_systems(const struct stat *status)
{
	struct stat root;

	return stat("/", &root) == 0 && status->st_uid == root.st_uid;
}

static bool earns(const struct stat *status, enum directory_trust trust)
{
	if (trust == DIRECTORY_NAMED)
		return status->st_uid == geteuid() || is_the_systems(status);
	return status->st_uid == geteuid() &&
	       !(status->st_mode & (trust == DIRECTORY_OWN ? S_IWOTH : S_IRWXG | S_IRWXO));
}

int directory_open(int parent, const char *path, enum directory_trust trust, bool create)
{
	struct stat status;
	int directory;

	if (create && mkdirat(parent, path, 0700) != 0 && errno != EEXIST)
		return -errno;
	if (fstatat(parent, path, &status, AT_SYMLINK_NOFOLLOW) != 0)
		return -errno;
	if (status.st_uid != geteuid() && !(trust == DIRECTORY_NAMED && is_the_systems(&status)))
		return -EPERM;
	directory = openat(parent, path,
			   O_DIRECTORY | O_CLOEXEC | (trust == DIRECTORY_PRIVATE ? O_NOFOLLOW : 0));
	if (directory < 0)
		return -errno;
	if (fstat(directory, &status) == 0 && earns(&status, trust))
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
