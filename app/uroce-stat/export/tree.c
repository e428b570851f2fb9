/* SPDX-License-Identifier: BSD-3-Clause */
/* Updates a tree of files in place, while other programs read it. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "control_value.h"
#include "tree.h"

#define LINE_LENGTH 256
#define READER_WAIT_US 5000
/* Names in the staging directory. */
#define NEW_FILE "file"
#define NEW_DIRECTORY "directory"
#define OLD_ENTRY "old"

static int open_directory(int parent, const char *name)
{
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int tree_enter(int parent, const char *name)
{
	if (mkdirat(parent, name, 0755) < 0 && errno != EEXIST)
		return -errno;
	return open_directory(parent, name);
}

static bool is_file_name(const char *name)
{
	return *name != '\0' && strlen(name) <= NAME_MAX && strchr(name, '/') == NULL &&
	       strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

json_t *tree_list(int directory)
{
	struct dirent **entries = NULL;
	int count = scandirat(directory, ".", &entries, NULL, NULL);
	json_t *names = json_object();

	for (int i = 0; i < count; i++) {
		if (is_file_name(entries[i]->d_name))
			json_object_set_new_nocheck(names, entries[i]->d_name, json_null());
		free(entries[i]);
	}
	free(entries);
	return names;
}

static int rename_entry(int from, const char *old_name, int to, const char *new_name)
{
	return renameat(from, old_name, to, new_name) < 0 ? -errno : 0;
}

static bool file_holds(int parent, const char *name, const char *line)
{
	int fd = openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	char found[LINE_LENGTH];
	ssize_t length;

	if (fd < 0)
		return false;
	length = read(fd, found, sizeof(found));
	close(fd);
	return length == (ssize_t)strlen(line) && memcmp(found, line, length) == 0;
}

/* NOLINTBEGIN(misc-no-recursion): the recursion is only as deep as the tree. */
static int remove_entry(int parent, const char *name);

/* Removes the entries that `kept` has no key for. */
static int prune(int directory, json_t *kept)
{
	json_t *names = tree_list(directory);
	const char *name;
	json_t *unused;
	int result = 0;

	json_object_foreach (names, name, unused)
		if (result == 0 && json_object_get(kept, name) == NULL)
			result = remove_entry(directory, name);
	json_decref(names);
	return result;
}

static int remove_entry(int parent, const char *name)
{
	int directory = open_directory(parent, name);

	if (directory >= 0) {
		prune(directory, NULL);
		close(directory);
	}
	if (unlinkat(parent, name, directory >= 0 ? AT_REMOVEDIR : 0) < 0 && errno != ENOENT)
		return -errno;
	return 0;
}

static int write_line(int fd, const char *line)
{
	size_t length = strlen(line);

	if (pwrite(fd, line, length, 0) < 0 || ftruncate(fd, (off_t)length) < 0)
		return -errno;
	return 0;
}

/* The kernel grants a write lease only on a file that nobody else has open. */
static bool has_reader(int fd)
{
	/* An open during the lease would raise SIGIO, which ends a process. SIGURG doesn't. */
	if (fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, F_WRLCK) < 0)
		return true;
	fcntl(fd, F_SETLEASE, F_UNLCK);
	return false;
}

static int exchange_with_new(int staging, int parent, const char *name)
{
	return renameat2(staging, NEW_FILE, parent, name, RENAME_EXCHANGE) < 0 ? -errno : 0;
}

/*
 * A reader that opens the file anew must see a whole line, so NEW_FILE takes over `name`. A reader
 * that keeps `old` open must get the new line too. For that reader, `old` is rewritten while it is
 * in the staging directory, and then gets `name` back.
 */
static int replace_file(int staging, int parent, const char *name, int old, const char *line)
{
	off_t old_length = lseek(old, 0, SEEK_END);
	int result = exchange_with_new(staging, parent, name);

	/* Some file systems have no RENAME_EXCHANGE. */
	if (result == -EINVAL && has_reader(old))
		return write_line(old, line);
	if (result == -EINVAL)
		return rename_entry(staging, NEW_FILE, parent, name);
	if (result < 0 || !has_reader(old))
		return result;
	/* A reader between its two reads would add the end of the new line to the old one. */
	if (old_length != (off_t)strlen(line))
		usleep(READER_WAIT_US);
	if (!has_reader(old))
		return 0;
	result = write_line(old, line);
	if (result < 0)
		return result;
	return exchange_with_new(staging, parent, name);
}

/* Opens a regular file that has no other hard link. Returns -1 for anything else. */
static int open_for_rewriting(int parent, const char *name)
{
	int fd = openat(parent, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1))
		return fd;
	close(fd);
	return -1;
}

static int put_file(int staging, int parent, const char *name, const char *text)
{
	char line[LINE_LENGTH];
	int result;
	int fd;

	control_escape(text, line, sizeof(line) - 1);
	control_append(line, sizeof(line), "\n");
	if (file_holds(parent, name, line))
		return 0;
	remove_entry(staging, NEW_FILE);
	fd = openat(staging, NEW_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	if (fd < 0)
		return -errno;
	result = write_line(fd, line);
	close(fd);
	fd = result == 0 ? open_for_rewriting(parent, name) : -1;
	if (fd >= 0) {
		result = replace_file(staging, parent, name, fd, line);
		close(fd);
	} else if (result == 0) {
		result = rename_entry(staging, NEW_FILE, parent, name);
	}
	remove_entry(staging, NEW_FILE);
	return result;
}

static int put_in_place(int staging, int parent, const char *name, json_t *content)
{
	const char *child_name;
	json_t *child;
	int directory;
	int result;

	if (json_is_string(content))
		return put_file(staging, parent, name, json_string_value(content));
	directory = tree_enter(parent, name);
	if (directory < 0)
		return directory;
	result = prune(directory, content);
	json_object_foreach (content, child_name, child)
		if (result == 0 && is_file_name(child_name))
			result = put_in_place(staging, directory, child_name, child);
	close(directory);
	return result;
}
/* NOLINTEND(misc-no-recursion) */

int tree_put(int staging, int parent, const char *name, json_t *content)
{
	int result;

	if (faccessat(parent, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
		return put_in_place(staging, parent, name, content);
	result = put_in_place(staging, staging, NEW_DIRECTORY, content);
	if (result < 0)
		return result;
	return rename_entry(staging, NEW_DIRECTORY, parent, name);
}

int tree_remove(int staging, int parent, const char *name)
{
	int result = remove_entry(staging, OLD_ENTRY);

	if (result == 0)
		result = rename_entry(parent, name, staging, OLD_ENTRY);
	if (result < 0)
		return result;
	return remove_entry(staging, OLD_ENTRY);
}
