/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Where the directories of devices lie. A runtime directory that the user names may be root's and
 * open to others, as a container's volume is. So each device has a private directory below it:
 *
 *   uroce0/      the local device
 *   NAME/        any other
 *
 * In a runtime directory that is shared with a group, uroce0/ and the shared ports' are the
 * group's. Each user then keeps all else in user-UID/.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/directory.h"
#include "rundir.h"

/* The path has the network namespace's cookie, which is never reused, as its inode number is. */
int layout_find_path(const char **path, char default_path[DEFAULT_PATH_LENGTH])
{
	uint64_t cookie = 0;
	socklen_t length = sizeof(cookie);
	int error = 0;
	int probe;

	*path = secure_getenv("UROCE_RUNTIME_DIR");
	if (*path != NULL && **path != '\0')
		return 0;
	probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (probe < 0 || getsockopt(probe, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &length) != 0)
		error = -errno;
	if (probe >= 0)
		close(probe);
	snprintf(default_path, DEFAULT_PATH_LENGTH, "/dev/shm/uroce-%u-%" PRIu64, geteuid(),
		 cookie);
	*path = default_path;
	return error;
}

static int open_top(bool create)
{
	char default_path[DEFAULT_PATH_LENGTH];
	const char *path;
	int error = layout_find_path(&path, default_path);

	if (error != 0)
		return error;
	return directory_open(AT_FDCWD, path,
			      path == default_path ? DIRECTORY_OWN : DIRECTORY_NAMED, create);
}

/* A device from before the runtime directory was shared stays its user's. */
static int open_for_group(int top, const char *name, bool create)
{
	int result = create ? directory_make_node(top, name, S_IFDIR) : 0;

	if (result == 0)
		result = directory_open(top, name, DIRECTORY_GROUP, false);
	if (result == -EPERM || result == -EACCES)
		result = directory_open(top, name, DIRECTORY_PRIVATE, false);
	close(top);
	return result;
}

int uroce_local_open_group_directory(const char *name, bool create)
{
	int top = open_top(create);

	if (top >= 0 && directory_is_shared(top))
		return open_for_group(top, name, create);
	return directory_descend(top, name, DIRECTORY_PRIVATE, create);
}

void uroce_local_remove_group_directory(const char *name)
{
	int top = open_top(false);

	if (top < 0)
		return;
	directory_remove(top, name);
	close(top);
}

int uroce_local_open_own_directory(const char *name, bool create)
{
	int parent = open_top(create);

	if (parent >= 0 && directory_is_shared(parent))
		parent = directory_descend(parent, file_name("user-%u", geteuid()).text,
					   DIRECTORY_PRIVATE, create);
	return name != NULL ? directory_descend(parent, name, DIRECTORY_PRIVATE, create) : parent;
}
