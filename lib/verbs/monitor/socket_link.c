/* SPDX-License-Identifier: BSD-3-Clause */
/* Instance N belongs to the process that locks byte N of a file, so no process asks another. */
#include "verbs/monitor/socket_link.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file_lock.h"
#include "control_sockets.h"

#define NAME_LENGTH sizeof(TELEMETRY_SOCKET ":4294967295")

static const char *instance_name(unsigned int instance, char name[NAME_LENGTH])
{
	snprintf(name, NAME_LENGTH, instance == 0 ? "%s" : "%s:%u", TELEMETRY_SOCKET, instance);
	return name;
}

/* Also removes a stale link. -EAGAIN: another process or a DPDK program has the instance. */
static int lock_instance(const struct socket_link *link, unsigned int instance)
{
	int error = file_lock_try(link->lock_file, instance);
	char name[NAME_LENGTH];
	struct stat status;

	if (error != 0)
		return error;
	instance_name(instance, name);
	if (fstatat(link->directory, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
		return 0;
	if (S_ISLNK(status.st_mode) && unlinkat(link->directory, name, 0) == 0)
		return 0;
	file_lock_release(link->lock_file, instance);
	return -EAGAIN;
}

static void remove_stale_links(const struct socket_link *link)
{
	struct dirent **entries = NULL;
	int count = scandirat(link->directory, ".", &entries, NULL, NULL);

	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;
		const char *colon = strchr(name, ':');
		unsigned int instance = colon != NULL ? strtoul(colon + 1, NULL, 10) : 0;

		if (strncmp(name, TELEMETRY_SOCKET, strlen(TELEMETRY_SOCKET)) == 0 &&
		    instance != link->instance && lock_instance(link, instance) == 0)
			file_lock_release(link->lock_file, instance);
		free(entries[i]);
	}
	free(entries);
}

int socket_link_open(struct socket_link *link, const char *prefix)
{
	int error;

	*link = (struct socket_link){.directory = control_open_prefix(prefix)};
	if (link->directory < 0)
		return link->directory;
	snprintf(link->prefix, sizeof(link->prefix), "%s", prefix);
	link->lock_file = openat(link->directory, TELEMETRY_LOCK_FILE,
				 O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	while ((error = lock_instance(link, link->instance)) == -EAGAIN)
		link->instance++;
	if (error != 0) {
		socket_link_close(link);
		return error;
	}
	remove_stale_links(link);
	return 0;
}

int socket_link_create(const struct socket_link *link, int directory, const char *name)
{
	/* The caller's stack may be small. The startup lock protects this buffer. */
	static char target[PATH_MAX];
	char path[64];
	ssize_t length;

	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", directory);
	length = readlinkat(AT_FDCWD, path, target, sizeof(target));
	if (length < 0)
		return -errno;
	snprintf(target + length, sizeof(target) - length, "/%s", name);
	if (symlinkat(target, link->directory, instance_name(link->instance, path)) != 0)
		return -errno;
	return 0;
}

void socket_link_remove(const struct socket_link *link)
{
	char name[NAME_LENGTH];

	unlinkat(link->directory, instance_name(link->instance, name), 0);
	remove_stale_links(link);
	control_remove_prefix(link->directory, link->prefix);
}

void socket_link_close(struct socket_link *link)
{
	if (link->lock_file >= 0)
		close(link->lock_file);
	close(link->directory);
}
