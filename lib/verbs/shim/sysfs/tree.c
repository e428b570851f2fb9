/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A tree's name is a hash of its content, so processes with the same configuration share one tree.
 * It appears whole, by a rename, and never changes. A process that makes a tree removes those that
 * have been unused for an hour.
 */
#include "verbs/shim/sysfs/tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <isa-l/crc64.h>
#include <rte_common.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/directory.h"
#include "uroce_local.h"
#include "uroce_times.h"
#include "verbs/device/device.h"

#define STEM "sysfs-"
#define NUMBER_DIGITS 16
#define NAME_LENGTH (sizeof(STEM) + NUMBER_DIGITS)
#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

struct digest {
	struct visitor visitor;
	uint64_t sum;
};

struct builder {
	struct visitor visitor;
	struct digest digest;
	int tree;
	int error;
};

static void format_name(char name[NAME_LENGTH], uint64_t number)
{
	snprintf(name, NAME_LENGTH, STEM "%016" PRIx64, number);
}

/* A pid would not do as a name, since it repeats across containers. */
static void random_name(char name[NAME_LENGTH])
{
	format_name(name, (uint64_t)arc4random() << 32 | arc4random());
}

static void add_to_digest(struct visitor *visitor, enum entry_kind kind, const char *path,
			  const char *text)
{
	struct digest *digest = container_of(visitor, struct digest, visitor);

	digest->sum = crc64_ecma_refl(digest->sum, (const uint8_t *)path, strlen(path) + 1);
	if (kind != ENTRY_ATTRIBUTE)
		digest->sum = crc64_ecma_refl(digest->sum, (const uint8_t *)text, strlen(text) + 1);
}

/* Without a line, the file is empty. */
static int make_file(int tree, const char *name, const char *line)
{
	int file = openat(tree, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
	int error = 0;

	if (file < 0)
		return -errno;
	/* attribute.c knows its files by their mode, so the umask must not change it. */
	if (fchmod(file, 0444) != 0)
		error = -errno;
	if (line != NULL && (write(file, line, strlen(line)) < 0 || write(file, "\n", 1) < 0))
		error = -errno;
	close(file);
	return error;
}

static int make_parents(int tree, const char *name)
{
	char parent[ENTRY_PATH_LENGTH];

	for (const char *end = name; (end = strchr(end + 1, '/')) != NULL;) {
		snprintf(parent, sizeof(parent), "%.*s", (int)(end - name), name);
		if (mkdirat(tree, parent, 0755) != 0 && errno != EEXIST)
			return -errno;
	}
	return 0;
}

static int make_entry(int tree, enum entry_kind kind, const char *name, const char *text)
{
	if (kind == ENTRY_LINK)
		return symlinkat(text, tree, name) == 0 ? 0 : -errno;
	if (kind == ENTRY_DIRECTORY)
		return mkdirat(tree, name, 0755) == 0 ? 0 : -errno;
	return make_file(tree, name, kind == ENTRY_FILE ? text : NULL);
}

static void add_to_tree(struct visitor *visitor, enum entry_kind kind, const char *path,
			const char *text)
{
	struct builder *builder = container_of(visitor, struct builder, visitor);
	const char *name = path + 1;

	if (builder->error != 0)
		return;
	add_to_digest(&builder->digest.visitor, kind, path, text);
	builder->error = make_entry(builder->tree, kind, name, text);
	if (builder->error != -ENOENT)
		return;
	builder->error = make_parents(builder->tree, name);
	if (builder->error == 0)
		builder->error = make_entry(builder->tree, kind, name, text);
}

static void remove_unused(int rundir)
{
	DIR *listing = directory_list(rundir, ".");
	char trash_name[NAME_LENGTH];
	struct stat status;

	if (listing == NULL)
		return;
	for (struct dirent *entry; (entry = readdir(listing)) != NULL;) {
		if (strncmp(entry->d_name, STEM, strlen(STEM)) != 0 ||
		    fstatat(rundir, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
		    time(NULL) - status.st_mtime < SYSFS_TREE_UNUSED_SECONDS)
			continue;
		/* If we are killed meanwhile, half a tree must not keep its name. */
		random_name(trash_name);
		if (renameat(rundir, entry->d_name, rundir, trash_name) == 0)
			directory_remove(rundir, trash_name);
	}
	closedir(listing);
}

/* Sets `name` again, since the device may have changed since the caller computed it. */
static int build_tree(int rundir, char name[NAME_LENGTH])
{
	struct builder builder = {.visitor.visit = add_to_tree};
	char draft[NAME_LENGTH];
	int error;

	remove_unused(rundir);
	random_name(draft);
	if (mkdirat(rundir, draft, 0700) != 0)
		return -errno;
	builder.tree = openat(rundir, draft, DIRECTORY_FLAGS);
	if (builder.tree < 0) {
		error = -errno;
	} else {
		error = layout_visit(&builder.visitor);
		close(builder.tree);
	}
	if (error == 0)
		error = builder.error;
	format_name(name, builder.digest.sum);
	/* If another process was quicker, its tree is as good. */
	if (error == 0 && renameat(rundir, draft, rundir, name) != 0 && errno != ENOTEMPTY &&
	    errno != EEXIST)
		error = -errno;
	directory_remove(rundir, draft);
	return error;
}

static int open_in(int rundir)
{
	struct digest digest = {.visitor.visit = add_to_digest};
	char name[NAME_LENGTH];
	int result = layout_visit(&digest.visitor);

	if (result != 0)
		return result;
	format_name(name, digest.sum);
	/* This marks the tree as in use. */
	if (utimensat(rundir, name, NULL, AT_SYMLINK_NOFOLLOW) != 0) {
		result = build_tree(rundir, name);
		if (result != 0)
			return result;
	}
	result = openat(rundir, name, DIRECTORY_FLAGS);
	return result < 0 ? -errno : result;
}

/* No descriptor is kept between calls, since the program may close any. */
int tree_open(void)
{
	UNCANCELLABLE;
	int directory;
	int result;

	if (device_list_get() == NULL)
		return -errno;
	directory = uroce_local_open_own_directory(UROCE_LOCAL_DIRECTORY, true);
	if (directory < 0)
		return directory;
	result = open_in(directory);
	close(directory);
	return result;
}

char *tree_find_in(char *path)
{
	static const char parent[] = "/" UROCE_LOCAL_DIRECTORY "/" STEM;
	char *number = strstr(path, parent);

	if (number == NULL)
		return NULL;
	number += strlen(parent);
	if (strspn(number, "0123456789abcdef") != NUMBER_DIGITS || number[NUMBER_DIGITS] != '/')
		return NULL;
	return number + NUMBER_DIGITS;
}
