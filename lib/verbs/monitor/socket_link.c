/* SPDX-License-Identifier: BSD-3-Clause */
/* Instance N belongs to whoever holds byte N of a lock file, so no process has to ask another. */
#include "verbs/monitor/socket_link.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file_lock.h"
#include "control_sockets.h"

#define NAME_LENGTH (sizeof(TELEMETRY_SOCKET) + 12)

static const char *name_of(unsigned int instance, char name[NAME_LENGTH])
{
	snprintf(name, NAME_LENGTH, instance == 0 ? "%s" : "%s:%u", TELEMETRY_SOCKET, instance);
	return name;
}

/* Takes it, and removes its last holder's link. -EAGAIN: a process or a DPDK program has it. */
static int take(const struct signpost *signpost, unsigned int instance)
{
	int error = file_lock_take(signpost->lock, instance);
	char name[NAME_LENGTH];
	struct stat status;

	if (error != 0 || fstatat(signpost->directory, name_of(instance, name), &status,
				  AT_SYMLINK_NOFOLLOW) != 0)
		return error;
	if (S_ISLNK(status.st_mode) && unlinkat(signpost->directory, name, 0) == 0)
		return 0;
	file_lock_release(signpost->lock, instance);
	return -EAGAIN;
}

static void remove_stale_links(const struct signpost *signpost)
{
	struct dirent **entries = NULL;
	int count = scandirat(signpost->directory, ".", &entries, NULL, NULL);

	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;
		const char *colon = strchr(name, ':');
		unsigned int instance = colon != NULL ? strtoul(colon + 1, NULL, 10) : 0;

		if (strncmp(name, TELEMETRY_SOCKET, strlen(TELEMETRY_SOCKET)) == 0 &&
		    instance != signpost->instance && take(signpost, instance) == 0)
			file_lock_release(signpost->lock, instance);
		free(entries[i]);
	}
	free(entries);
}

int signpost_open(struct signpost *signpost, const char *prefix)
{
	int error;

	*signpost = (struct signpost){.directory = control_open_prefix(prefix)};
	if (signpost->directory < 0)
		return signpost->directory;
	snprintf(signpost->prefix, sizeof(signpost->prefix), "%s", prefix);
	signpost->lock = openat(signpost->directory, TELEMETRY_LOCK_FILE,
				O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	while ((error = take(signpost, signpost->instance)) == -EAGAIN)
		signpost->instance++;
	if (error == 0)
		remove_stale_links(signpost);
	else
		signpost_close(signpost);
	return error;
}

int signpost_point(const struct signpost *signpost, int directory, const char *name)
{
	static char target[PATH_MAX]; /* the stack may be small */
	char path[64];
	ssize_t length;

	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", directory);
	length = readlinkat(AT_FDCWD, path, target, sizeof(target));
	if (length < 0)
		return -errno;
	snprintf(target + length, sizeof(target) - length, "/%s", name);
	return symlinkat(target, signpost->directory, name_of(signpost->instance, path)) == 0
		       ? 0
		       : -errno;
}

void signpost_take_down(const struct signpost *signpost)
{
	char name[NAME_LENGTH];

	unlinkat(signpost->directory, name_of(signpost->instance, name), 0);
	remove_stale_links(signpost);
	control_remove_prefix(signpost->directory, signpost->prefix);
}

void signpost_close(struct signpost *signpost)
{
	if (signpost->lock >= 0)
		close(signpost->lock);
	close(signpost->directory);
}
