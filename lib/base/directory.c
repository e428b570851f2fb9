/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens a directory, checks its owner and mode, and makes nodes with the modes that fit it. */
#include "base/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The system's user is the owner of /, which in a user namespace is not user 0. */
static bool is_owned_by_system(const struct stat *status)
{
	struct stat root;

	return stat("/", &root) == 0 && status->st_uid == root.st_uid;
}

static bool is_shared(const struct stat *status)
{
	return S_ISDIR(status->st_mode) &&
	       (status->st_mode & (S_ISGID | S_IWGRP | S_IWOTH)) == (S_ISGID | S_IWGRP);
}

static bool has_trusted_owner(const struct stat *status, enum directory_trust trust)
{
	if (status->st_uid == geteuid() || trust == DIRECTORY_GROUP)
		return true;
	if (trust != DIRECTORY_NAMED)
		return false;
	return is_owned_by_system(status) ||
	       (is_shared(status) && (status->st_gid == getegid() || group_member(status->st_gid)));
}

static bool has_trusted_mode(const struct stat *status, enum directory_trust trust)
{
	if (trust == DIRECTORY_OWN)
		return !(status->st_mode & S_IWOTH);
	if (trust == DIRECTORY_PRIVATE)
		return !(status->st_mode & (S_IRWXG | S_IRWXO));
	return trust != DIRECTORY_GROUP || (is_shared(status) && !(status->st_mode & S_IRWXO));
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
	if (trust == DIRECTORY_PRIVATE || trust == DIRECTORY_GROUP)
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

bool directory_is_shared(int directory)
{
	struct stat status;

	return fstat(directory, &status) == 0 && is_shared(&status);
}

static int make_own_node(int directory, const char *name, mode_t type)
{
	int result;

	if (type == S_IFDIR)
		result = mkdirat(directory, name, 0700);
	else
		result = mknodat(directory, name, type | 0600, 0);
	return result == 0 ? 0 : -errno;
}

static bool is_empty_directory(int directory)
{
	_Alignas(struct dirent64) char entries[sizeof(struct dirent64)];
	ssize_t length = getdents64(directory, entries, sizeof(entries));
	unsigned int count = 0;

	for (ssize_t at = 0; at < length; at += ((struct dirent64 *)&entries[at])->d_reclen)
		count++;
	return count == 2 && getdents64(directory, entries, sizeof(entries)) == 0;
}

/*
 * Makes a node, and opens it. A member could swap in a private file or directory of ours between
 * those two, to have it opened to the group. No FIFO here is private.
 */
static int open_new_node(int directory, const char *name, mode_t type)
{
	int flags = O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC;
	int error = type != S_IFREG ? make_own_node(directory, name, type) : 0;
	struct stat status;
	int node;

	if (error != 0)
		return error;
	node = openat(directory, name, flags | (type == S_IFREG ? O_CREAT | O_EXCL : 0), 0600);
	if (node < 0)
		return -errno;
	if (fstat(node, &status) == 0 && (status.st_mode & S_IFMT) == type &&
	    (type != S_IFDIR || is_empty_directory(node)))
		return node;
	close(node);
	return -EPERM;
}

/* The mode is set under another name, so that no member ever finds the node closed to it. */
static int make_group_node(int directory, const char *name, mode_t type)
{
	char draft[sizeof("new-00000000")];
	int error;
	int node;

	snprintf(draft, sizeof(draft), "new-%08x", arc4random());
	node = open_new_node(directory, draft, type);
	error = node < 0 ? node : 0;
	if (error == 0 && (fchmod(node, type == S_IFDIR ? S_ISGID | 0770 : 0660) != 0 ||
			   renameat2(directory, draft, directory, name, RENAME_NOREPLACE) != 0))
		error = -errno;
	if (error != 0)
		unlinkat(directory, draft, type == S_IFDIR ? AT_REMOVEDIR : 0);
	if (node >= 0)
		close(node);
	return error;
}

int directory_make_node(int directory, const char *name, mode_t type)
{
	int error;

	if (fstatat(directory, name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0)
		return 0;
	if (directory_is_shared(directory))
		error = make_group_node(directory, name, type);
	else
		error = make_own_node(directory, name, type);
	return error == -EEXIST ? 0 : error;
}

int directory_open_file(int directory, const char *name)
{
	int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW;
	int error = 0;
	int file;

	if (directory_is_shared(directory))
		error = directory_make_node(directory, name, S_IFREG);
	else
		flags |= O_CREAT;
	if (error != 0)
		return error;
	file = openat(directory, name, flags, 0600);
	return file >= 0 ? file : -errno;
}

DIR *directory_list(int parent, const char *name)
{
	int directory = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	DIR *listing = directory < 0 ? NULL : fdopendir(directory);

	if (listing == NULL && directory >= 0)
		close(directory);
	return listing;
}

/* NOLINTNEXTLINE(misc-no-recursion): each level takes a descriptor, and those run out. */
void directory_remove(int parent, const char *name)
{
	DIR *listing = directory_list(parent, name);

	if (listing == NULL) {
		unlinkat(parent, name, 0);
		return;
	}
	for (struct dirent *entry; (entry = readdir(listing)) != NULL;)
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			directory_remove(dirfd(listing), entry->d_name);
	closedir(listing);
	unlinkat(parent, name, AT_REMOVEDIR);
}
