/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds, creates and removes the directory of a file prefix, where telemetry sockets lie. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/directory.h"
#include "base/file_lock.h"
#include "control_sockets.h"
#include "directory.h"

#define DPDK_DIRECTORY "dpdk"
#define LOCK_ATTEMPTS 100
#define LOCK_PAUSE_US 1000

/*
 * The bytes that are locked in a prefix's directory. A process locks one, and then checks that
 * nobody has locked the other. This stands in for an exclusive lock: fcntl gives only shared locks
 * on a directory, and an exclusive flock would block EAL for ever.
 */
enum {
	BYTE_IN_USE,
	BYTE_REMOVING,
};

/* The parent of dpdk/ that EAL and dpdk-telemetry.py choose. */
static const char *runtime_directory(void)
{
	const char *runtime = getenv(RUNTIME_VARIABLE);

	if (runtime != NULL)
		return runtime;
	if (getuid() == 0)
		return "/var/run";
	return getenv("XDG_RUNTIME_DIR") ?: SHARED_DIRECTORY;
}

/* A directory that the user has named has no fallback. */
static bool has_fallback(void)
{
	return getenv(RUNTIME_VARIABLE) == NULL;
}

/* Whether DPDK would choose /tmp/dpdk, which only the first user to come can have. */
static bool is_shared_by_users(void)
{
	return has_fallback() && strcmp(runtime_directory(), SHARED_DIRECTORY) == 0;
}

const char *control_fallback_root(char path[FALLBACK_LENGTH])
{
	snprintf(path, FALLBACK_LENGTH, SHARED_DIRECTORY "/uroce-%u", geteuid());
	return path;
}

static int open_fallback(bool create)
{
	char path[FALLBACK_LENGTH];

	return directory_open(AT_FDCWD, control_fallback_root(path), DIRECTORY_PRIVATE, create);
}

const char *control_telemetry_directory(char directory[PATH_MAX])
{
	snprintf(directory, PATH_MAX, "%s/" DPDK_DIRECTORY, runtime_directory());
	return directory;
}

const char *control_fallback_directory(char directory[PATH_MAX])
{
	int root = has_fallback() ? open_fallback(false) : -ENOENT;
	char path[FALLBACK_LENGTH];

	if (root < 0)
		return NULL;
	close(root);
	snprintf(directory, PATH_MAX, "%s/" DPDK_DIRECTORY, control_fallback_root(path));
	return directory;
}

static int open_prefix_in(bool in_fallback, const char *prefix, bool create)
{
	int runtime;
	int dpdk;

	if (in_fallback)
		runtime = open_fallback(create);
	else
		runtime = directory_open(AT_FDCWD, runtime_directory(), DIRECTORY_NAMED, false);
	dpdk = directory_descend(runtime, DPDK_DIRECTORY, DIRECTORY_OWN, create);
	return directory_descend(dpdk, prefix, DIRECTORY_OWN, create);
}

bool control_prefix_is_own(const char *prefix)
{
	int directory = open_prefix_in(false, prefix, false);

	if (directory < 0)
		return false;
	close(directory);
	return true;
}

int control_find_prefix(const char *prefix)
{
	int directory = open_prefix_in(false, prefix, false);

	if (directory < 0 && has_fallback())
		return open_prefix_in(true, prefix, false);
	return directory;
}

/* Keeps control_remove_prefix from removing `directory`. -ENOENT: the removal came first. */
static int lock_prefix(int directory)
{
	struct stat status;

	if (directory < 0)
		return directory;
	file_lock_set(directory, F_RDLCK, BYTE_IN_USE, 1);
	if (!file_lock_is_held(directory, BYTE_REMOVING) && fstat(directory, &status) == 0 &&
	    status.st_nlink != 0)
		return directory;
	close(directory);
	return -ENOENT;
}

static int create_prefix_in(bool in_fallback, const char *prefix)
{
	int directory = open_prefix_in(in_fallback, prefix, true);

	if (!is_shared_by_users())
		return directory;
	directory = lock_prefix(directory);
	/* The wait is bounded, since the process that removes the directory may be stopped. */
	for (int attempt = 1; directory == -ENOENT && attempt < LOCK_ATTEMPTS; attempt++) {
		if (access(SHARED_DIRECTORY, F_OK) != 0)
			break;
		usleep(LOCK_PAUSE_US);
		directory = lock_prefix(open_prefix_in(in_fallback, prefix, true));
	}
	return directory;
}

bool control_is_unavailable(int error)
{
	return error == -ENOENT || error == -EACCES || error == -EROFS ||
	       (has_fallback() && (error == -EPERM || error == -ENOTDIR));
}

int control_open_prefix_where(const char *prefix, bool *in_fallback)
{
	int directory = -ENOENT;
	int error;

	/* Processes with one prefix stay in one directory, so that their numbers differ. */
	if (is_shared_by_users())
		directory = lock_prefix(open_prefix_in(true, prefix, false));
	*in_fallback = directory >= 0;
	if (directory < 0)
		directory = create_prefix_in(false, prefix);
	if (!has_fallback() || !control_is_unavailable(directory))
		return directory;
	error = directory;
	directory = create_prefix_in(true, prefix);
	*in_fallback = directory >= 0;
	return directory >= 0 ? directory : error;
}

int control_open_prefix(const char *prefix)
{
	bool in_fallback;

	return control_open_prefix_where(prefix, &in_fallback);
}

static void remove_if_empty(int directory, const char *prefix)
{
	int parent = openat(directory, "..", O_DIRECTORY | O_CLOEXEC);

	if (parent < 0)
		return;
	unlinkat(directory, TELEMETRY_LOCK_FILE, 0);
	unlinkat(parent, prefix, AT_REMOVEDIR);
	unlinkat(parent, "../" DPDK_DIRECTORY, AT_REMOVEDIR);
	close(parent);
}

void control_remove_prefix(int directory, const char *prefix)
{
	if (!is_shared_by_users())
		return;
	file_lock_release(directory, BYTE_IN_USE);
	file_lock_set(directory, F_RDLCK, BYTE_REMOVING, 1);
	if (!file_lock_is_held(directory, BYTE_IN_USE))
		remove_if_empty(directory, prefix);
	file_lock_release(directory, BYTE_REMOVING);
}

void control_remove_eal_prefix(const char *prefix)
{
	for (int in_fallback = 0; in_fallback <= 1; in_fallback++) {
		int directory = open_prefix_in(in_fallback, prefix, false);

		if (directory >= 0) {
			control_remove_prefix(directory, prefix);
			close(directory);
		}
	}
}
