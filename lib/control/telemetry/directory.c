/* SPDX-License-Identifier: BSD-3-Clause */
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

#define DPDK_DIRECTORY "dpdk"
#define VARIABLE "RUNTIME_DIRECTORY"
#define SHARED_DIRECTORY "/tmp"
#define FALLBACK_LENGTH sizeof(SHARED_DIRECTORY "/uroce-4294967295")
#define LOCK_ATTEMPTS 100
#define LOCK_PAUSE_US 1000

/*
 * Bytes of a prefix's directory. A process locks one, and then makes sure that nobody has the
 * other. A directory takes only shared locks from fcntl, and EAL would wait for ever for one from
 * flock.
 */
enum {
	BYTE_IN_USE,
	BYTE_REMOVING,
};

/* From control_prepare_eal to control_finish_eal. */
static int eal_directory = -1;
static bool eal_uses_fallback;

/* The one that EAL and dpdk-telemetry.py choose. */
static const char *runtime_directory(void)
{
	const char *runtime = getenv(VARIABLE);

	if (runtime == NULL)
		runtime = getuid() == 0 ? "/var/run" : getenv("XDG_RUNTIME_DIR");
	return runtime != NULL ? runtime : SHARED_DIRECTORY;
}

static bool has_fallback(void)
{
	return getenv(VARIABLE) == NULL;
}

/* Whether all users would get the same directory, which only the first of them can have. */
static bool is_contested(void)
{
	return has_fallback() && strcmp(runtime_directory(), SHARED_DIRECTORY) == 0;
}

static const char *fallback_directory(char path[FALLBACK_LENGTH])
{
	snprintf(path, FALLBACK_LENGTH, SHARED_DIRECTORY "/uroce-%u", geteuid());
	return path;
}

static int open_fallback(bool create)
{
	char path[FALLBACK_LENGTH];

	return directory_open(AT_FDCWD, fallback_directory(path), DIRECTORY_PRIVATE, create);
}

const char *control_telemetry_directory(char directory[PATH_MAX])
{
	snprintf(directory, PATH_MAX, "%s/" DPDK_DIRECTORY, runtime_directory());
	return directory;
}

const char *control_fallback_directory(char directory[PATH_MAX])
{
	int fallback = has_fallback() ? open_fallback(false) : -ENOENT;
	char path[FALLBACK_LENGTH];

	if (fallback < 0)
		return NULL;
	close(fallback);
	snprintf(directory, PATH_MAX, "%s/" DPDK_DIRECTORY, fallback_directory(path));
	return directory;
}

const char *control_eal_prefix(char *const *words, int count)
{
	const char *prefix = "rte";

	for (int i = 0; i < count; i++) {
		size_t length = strcspn(words[i], "=");

		/* EAL takes any abbreviation that is clear. */
		if (length < strlen("--fi") || strncmp(words[i], "--file-prefix", length) != 0)
			continue;
		if (words[i][length] == '=')
			prefix = words[i] + length + 1;
		else if (i + 1 < count)
			prefix = words[++i];
	}
	return prefix;
}

/* Closes `parent`, or passes on its error. */
static int descend(int parent, const char *name, bool create)
{
	int child;

	if (parent < 0)
		return parent;
	child = directory_open(parent, name, DIRECTORY_OWN, create);
	close(parent);
	return child;
}

static int open_prefix_in(bool in_fallback, const char *prefix, bool create)
{
	int runtime =
		in_fallback ? open_fallback(create)
			    : directory_open(AT_FDCWD, runtime_directory(), DIRECTORY_NAMED, false);

	return descend(descend(runtime, DPDK_DIRECTORY, create), prefix, create);
}

bool control_prefix_is_own(const char *prefix)
{
	int directory = open_prefix_in(false, prefix, false);

	return directory >= 0 && close(directory) == 0;
}

int control_find_prefix(const char *prefix)
{
	int directory = open_prefix_in(false, prefix, false);

	return directory < 0 && has_fallback() ? open_prefix_in(true, prefix, false) : directory;
}

/* Keeps control_remove_prefix away. -ENOENT: that came first. */
static int lock_prefix(int directory)
{
	struct stat status;

	if (directory < 0)
		return directory;
	file_lock_set(directory, F_RDLCK, BYTE_IN_USE, 1);
	if (!file_lock_is_taken(directory, BYTE_REMOVING) && fstat(directory, &status) == 0 &&
	    status.st_nlink != 0)
		return directory;
	close(directory);
	return -ENOENT;
}

static int create_prefix_in(bool in_fallback, const char *prefix)
{
	int directory = open_prefix_in(in_fallback, prefix, true);

	if (!is_contested())
		return directory;
	directory = lock_prefix(directory);
	/* The wait is bounded, since the process that is removing it may be stopped. */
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

static int open_prefix(const char *prefix, bool *in_fallback)
{
	/* Processes with one prefix stay together, so that each has a number of its own. */
	int directory = is_contested() ? lock_prefix(open_prefix_in(true, prefix, false)) : -ENOENT;
	int error;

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

	return open_prefix(prefix, &in_fallback);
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
	if (!is_contested())
		return;
	file_lock_release(directory, BYTE_IN_USE);
	file_lock_set(directory, F_RDLCK, BYTE_REMOVING, 1);
	if (!file_lock_is_taken(directory, BYTE_IN_USE))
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

static bool has_word(char *const *words, int count, const char *word)
{
	for (int i = 0; i < count; i++)
		if (strcmp(words[i], word) == 0)
			return true;
	return false;
}

static bool eal_keeps_files(char *const *words, int count)
{
	return !has_word(words, count, "--no-telemetry") ||
	       !(has_word(words, count, "--no-shconf") || has_word(words, count, "--in-memory"));
}

int control_prepare_eal(char *const *words, int count, char error[CONTROL_PATH_ERROR_LENGTH])
{
	const char *prefix = control_eal_prefix(words, count);
	char fallback[FALLBACK_LENGTH];
	int directory;

	if (!eal_keeps_files(words, count))
		return 0;
	directory = open_prefix(prefix, &eal_uses_fallback);
	if (directory >= 0) {
		eal_directory = directory;
		if (eal_uses_fallback && setenv(VARIABLE, fallback_directory(fallback), 1) != 0)
			directory = -ENOMEM;
	}
	if (directory >= 0)
		return eal_uses_fallback ? CONTROL_EAL_USES_FALLBACK : 0;
	snprintf(error, CONTROL_PATH_ERROR_LENGTH,
		 "can't use the runtime directory %s/" DPDK_DIRECTORY "/%s: %s. Set "
		 "RUNTIME_DIRECTORY to one of your own",
		 runtime_directory(), prefix,
		 directory == -EPERM ? "it is another user's, or open to all"
				     : strerror(-directory));
	return directory;
}

void control_finish_eal(void)
{
	if (eal_uses_fallback)
		unsetenv(VARIABLE);
	if (eal_directory >= 0)
		close(eal_directory);
	eal_uses_fallback = false;
	eal_directory = -1;
}
