/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Once the program has opened an attribute's empty file in the tree, a memfd takes its place. The
 * memfd's name says which attribute it is, and the name survives dup, fork and exec.
 */
#include "verbs/shim/sysfs/attribute.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cancel.h"

#define MEMFD_STEM "uroce-sysfs "
#define MEMFD_LINK "/memfd:" MEMFD_STEM
#define ATTRIBUTE_MODE 0444
/* Room for most paths, on the stack of any thread. */
#define SHORT_PATH 512

struct attribute {
	bool has_memfd;
	/* The identity of its file in the tree. */
	dev_t device;
	ino_t inode;
	char path[ENTRY_PATH_LENGTH];
};

enum expectation {
	UNDECIDED,
	NOT_EXPECTED,
	EXPECTED,
};

uint64_t attribute_ruled_out[TRACKED_DESCRIPTORS / 64];
static _Atomic enum expectation may_open_attributes;

static void set_ruled_out(int descriptor, bool is_ruled_out)
{
	unsigned int number = descriptor;
	uint64_t bit = UINT64_C(1) << number % 64;

	if (number >= TRACKED_DESCRIPTORS)
		return;
	if (is_ruled_out)
		__atomic_fetch_or(&attribute_ruled_out[number / 64], bit, __ATOMIC_RELAXED);
	else
		__atomic_fetch_and(&attribute_ruled_out[number / 64], ~bit, __ATOMIC_RELAXED);
}

void attribute_forget(int descriptor)
{
	set_ruled_out(descriptor, false);
}

static bool parse_path(const char *path, struct attribute *attribute)
{
	/* The kernel puts " (deleted)" after the name of a file that has no link. */
	size_t length = strcspn(path, " ");

	if (length >= sizeof(attribute->path) || !STARTS_WITH(path, DEVICES "/"))
		return false;
	memcpy(attribute->path, path, length);
	attribute->path[length] = '\0';
	return true;
}

static bool parse_link(char *link, struct attribute *attribute)
{
	char *rest;

	attribute->has_memfd = STARTS_WITH(link, MEMFD_LINK);
	if (attribute->has_memfd) {
		attribute->device = strtoull(link + strlen(MEMFD_LINK), &rest, 16);
		attribute->inode = strtoull(rest, &rest, 16);
		return parse_path(rest, attribute);
	}
	rest = tree_find_in(link);
	if (rest == NULL || !parse_path(rest, attribute))
		return false;
	/* Mark the tree as in use: a program that keeps a directory open skips tree_open. */
	*rest = '\0';
	utimensat(AT_FDCWD, link, NULL, AT_SYMLINK_NOFOLLOW);
	return true;
}

/* Whether the link leads to an attribute, or -ENAMETOOLONG. Not inlined, to free its stack. */
static __attribute__((noinline)) int read_link(const char *name, size_t room,
					       struct attribute *attribute)
{
	char link[room];
	ssize_t length = readlink(name, link, room);

	if (length < 0)
		return false;
	if ((size_t)length == room)
		return -ENAMETOOLONG;
	link[length] = '\0';
	return parse_link(link, attribute);
}

static bool identify(int descriptor, const struct stat *status, struct attribute *attribute)
{
	char name[sizeof("/proc/thread-self/fd/") + 10];
	int result;

	if (status->st_mode != (S_IFREG | ATTRIBUTE_MODE) ||
	    (status->st_size != 0 && status->st_nlink != 0))
		return false;
	attribute->device = status->st_dev;
	attribute->inode = status->st_ino;
	snprintf(name, sizeof(name), "/proc/thread-self/fd/%d", descriptor);
	result = read_link(name, SHORT_PATH, attribute);
	if (result == -ENAMETOOLONG)
		result = read_link(name, PATH_MAX, attribute);
	return result > 0;
}

static bool find_attribute(int descriptor, struct attribute *attribute)
{
	int saved_errno = errno;
	struct stat status;
	/* The C library's fstat may be intercepted by a sanitizer that has not started yet. */
	bool is_open = syscall(SYS_fstat, descriptor, &status) == 0;
	bool is_attribute = is_open && identify(descriptor, &status, attribute);

	set_ruled_out(descriptor, is_open && !is_attribute);
	errno = saved_errno;
	return is_attribute;
}

static int write_text(int memfd, const char *text, int length)
{
	return pwrite(memfd, text, length, 0) >= 0 && ftruncate(memfd, length) == 0 ? 0 : -errno;
}

static int replace_with_memfd(int descriptor, const struct attribute *attribute, const char *text,
			      int length)
{
	char name[sizeof(MEMFD_STEM) + 2 * sizeof("ffffffffffffffff") + ENTRY_PATH_LENGTH];
	int flags = fcntl(descriptor, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0;
	int memfd;
	int error;

	snprintf(name, sizeof(name), MEMFD_STEM "%jx %jx%s", (uintmax_t)attribute->device,
		 (uintmax_t)attribute->inode, attribute->path);
	memfd = memfd_create(name, MFD_CLOEXEC);
	if (memfd < 0)
		return -errno;
	error = write_text(memfd, text, length);
	if (error == 0 &&
	    (fchmod(memfd, ATTRIBUTE_MODE) != 0 || dup3(memfd, descriptor, flags) < 0))
		error = -errno;
	close(memfd);
	attribute_forget(descriptor);
	return error;
}

static int renew(int descriptor, const struct attribute *attribute, char text[ENTRY_TEXT_LENGTH])
{
	UNCANCELLABLE;
	int saved_errno = errno;
	int length = layout_read(attribute->path, text);
	int error = length;

	if (length >= 0 && attribute->has_memfd)
		error = write_text(descriptor, text, length);
	else if (length >= 0)
		error = replace_with_memfd(descriptor, attribute, text, length);
	errno = error != 0 ? -error : saved_errno;
	return error != 0 ? -1 : length;
}

int attribute_renew(int descriptor, char text[ENTRY_TEXT_LENGTH])
{
	struct attribute attribute;

	return find_attribute(descriptor, &attribute) ? renew(descriptor, &attribute, text) : 0;
}

bool attribute_is_open_at(int descriptor)
{
	struct attribute attribute;

	return find_attribute(descriptor, &attribute);
}

void attribute_expect(void)
{
	may_open_attributes = EXPECTED;
}

/* A shell may have started this process in a directory of the tree. */
static __attribute__((noinline)) void check_working_directory(void)
{
	char directory[SHORT_PATH];
	int saved_errno = errno;
	bool may_be_inside;

	if (syscall(SYS_getcwd, directory, sizeof(directory)) < 0)
		may_be_inside = errno == ERANGE;
	else
		may_be_inside = tree_find_in(directory) != NULL;
	atomic_compare_exchange_strong(&may_open_attributes, &(enum expectation){UNDECIDED},
				       may_be_inside ? EXPECTED : NOT_EXPECTED);
	errno = saved_errno;
}

int attribute_opened(int descriptor)
{
	struct attribute attribute;
	char text[ENTRY_TEXT_LENGTH];

	if (may_open_attributes == UNDECIDED)
		check_working_directory();
	if (may_open_attributes != EXPECTED || !find_attribute(descriptor, &attribute))
		return 0;
	/* A memfd that is opened again, through /dev/fd, may not be writable. */
	attribute.has_memfd = false;
	return renew(descriptor, &attribute, text) < 0 ? -1 : 0;
}

void attribute_fix_stat(int descriptor, struct stat *status)
{
	struct attribute attribute;
	int saved_errno = errno;

	if (status->st_nlink == 0 && identify(descriptor, status, &attribute)) {
		status->st_dev = attribute.device;
		status->st_ino = attribute.inode;
		status->st_nlink = 1;
	}
	errno = saved_errno;
}
