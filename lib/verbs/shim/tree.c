/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A tree is named for what it holds, so processes of one site share it and others leave it alone.
 * It appears whole, by a rename. Whoever makes one removes those that have fallen out of use.
 */
#include "tree.h"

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

#include "uroce_local.h"

#define STEM "sysfs-"
#define NAME_LENGTH (sizeof(STEM) + 16)
#define UNUSED_SECONDS 3600
#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

struct digest {
	struct visitor visitor;
	uint64_t sum;
};

struct builder {
	struct visitor visitor;
	int tree;
	int error;
};

static void format_name(char name[NAME_LENGTH], uint64_t number)
{
	snprintf(name, NAME_LENGTH, STEM "%016" PRIx64, number);
}

/* Not from the pid, which repeats across containers. */
static void invent_name(char name[NAME_LENGTH])
{
	format_name(name, (uint64_t)arc4random() << 32 | arc4random());
}

int tree_write(int tree, const char *path, const char *line)
{
	char draft[NAME_LENGTH];
	int error = 0;
	int file;

	invent_name(draft);
	file = openat(tree, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
	if (file < 0)
		return -errno;
	if (dprintf(file, "%s\n", line) < 0 || renameat(tree, draft, tree, path + 1) != 0) {
		error = -errno;
		unlinkat(tree, draft, 0);
	}
	close(file);
	return error;
}

static void add_to_digest(struct visitor *visitor, enum entry_kind kind, const char *path,
			  const char *text)
{
	struct digest *digest = container_of(visitor, struct digest, visitor);

	digest->sum = crc64_ecma_refl(digest->sum, (const uint8_t *)path, strlen(path) + 1);
	digest->sum = crc64_ecma_refl(digest->sum, (const uint8_t *)text, strlen(text) + 1);
}

static int make_entry(int tree, enum entry_kind kind, const char *path, const char *text)
{
	char parent[PATH_MAX];

	for (const char *end = path; (end = strchr(end + 1, '/')) != NULL;) {
		snprintf(parent, sizeof(parent), ".%.*s", (int)(end - path), path);
		if (mkdirat(tree, parent, 0755) != 0 && errno != EEXIST)
			return -errno;
	}
	if (kind == ENTRY_FILE)
		return tree_write(tree, path, text);
	if (kind == ENTRY_LINK)
		return symlinkat(text, tree, path + 1) == 0 ? 0 : -errno;
	return mkdirat(tree, path + 1, 0755) == 0 ? 0 : -errno;
}

static void add_to_tree(struct visitor *visitor, enum entry_kind kind, const char *path,
			const char *text)
{
	struct builder *builder = container_of(visitor, struct builder, visitor);

	if (builder->error == 0)
		builder->error = make_entry(builder->tree, kind, path, text);
}

static DIR *open_listing(int parent, const char *name)
{
	int directory = openat(parent, name, DIRECTORY_FLAGS);
	DIR *listing = directory < 0 ? NULL : fdopendir(directory);

	if (listing == NULL && directory >= 0)
		close(directory);
	return listing;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the layout. */
static void remove_all(int parent, const char *name)
{
	DIR *listing = open_listing(parent, name);

	if (listing == NULL) {
		unlinkat(parent, name, 0);
		return;
	}
	for (struct dirent *entry; (entry = readdir(listing)) != NULL;)
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			remove_all(dirfd(listing), entry->d_name);
	closedir(listing);
	unlinkat(parent, name, AT_REMOVEDIR);
}

static void remove_unused(int home)
{
	DIR *listing = open_listing(home, ".");
	char doomed[NAME_LENGTH];
	struct stat status;

	if (listing == NULL)
		return;
	for (struct dirent *entry; (entry = readdir(listing)) != NULL;) {
		if (strncmp(entry->d_name, STEM, strlen(STEM)) != 0 ||
		    fstatat(home, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
		    time(NULL) - status.st_mtime < UNUSED_SECONDS)
			continue;
		/* If we are killed meanwhile, half a tree must not keep its name. */
		invent_name(doomed);
		if (renameat(home, entry->d_name, home, doomed) == 0)
			remove_all(home, doomed);
	}
	closedir(listing);
}

static int build(const struct site *site, int home, const char *name)
{
	struct builder builder = {.visitor.visit = add_to_tree};
	char draft[NAME_LENGTH];

	remove_unused(home);
	invent_name(draft);
	if (mkdirat(home, draft, 0700) != 0)
		return -errno;
	builder.tree = openat(home, draft, DIRECTORY_FLAGS);
	if (builder.tree < 0) {
		builder.error = -errno;
	} else {
		layout_visit(site, &builder.visitor);
		close(builder.tree);
	}
	/* If another process was quicker, its tree is as good. */
	if (builder.error == 0 && renameat(home, draft, home, name) != 0 && errno != ENOTEMPTY &&
	    errno != EEXIST)
		builder.error = -errno;
	remove_all(home, draft);
	return builder.error;
}

static int open_in(const struct site *site, int home)
{
	struct digest digest = {.visitor.visit = add_to_digest};
	char name[NAME_LENGTH];
	int result;

	layout_visit(site, &digest.visitor);
	format_name(name, digest.sum);
	/* This marks it as in use. */
	if (utimensat(home, name, NULL, AT_SYMLINK_NOFOLLOW) != 0) {
		result = build(site, home, name);
		if (result != 0)
			return result;
	}
	result = openat(home, name, DIRECTORY_FLAGS);
	return result < 0 ? -errno : result;
}

/* No descriptor is kept between calls, since the program may close any. */
int tree_open(void)
{
	const struct site *site = site_get();
	char cause[UROCE_LOCAL_ERROR_LENGTH];
	struct uroce_local_home *home;
	int result;

	if (site == NULL)
		return -errno;
	result = uroce_local_home_open(true, &home, cause);
	if (result != 0)
		return result;
	result = open_in(site, uroce_local_home_directory(home));
	uroce_local_home_close(home);
	return result;
}
