/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the verbs library, and makes the loader preload it. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <isa-l/crc64.h>
#include <rte_common.h>

#include "base/directory.h"
#include "run.h"
#include "telemetry/directory.h"

#define LIBRARY "liburoce-verbs.so"

/*
 * The loader splits LD_PRELOAD at spaces and colons, and its search path at colons and ';'. In both
 * it expands words such as $LIB. It has no way to quote them.
 */
static bool loader_can_read(const char *path)
{
	return strpbrk(path, strchr(path, ' ') != NULL ? ":$;" : ":$") == NULL;
}

/* Replaces `directory` by a link to it, which stays, since the program's children need it too. */
static int link_from_plain_path(char directory[PATH_MAX])
{
	char root[FALLBACK_LENGTH];
	int parent = directory_open(AT_FDCWD, control_fallback_root(root), DIRECTORY_PRIVATE, true);
	const char *target = strdupa(directory);

	if (parent < 0)
		return refuse("can't use %s for a link to '%s': %s", root, target,
			      strerror(-parent));
	close(parent);
	snprintf(directory, PATH_MAX, "%s/lib-%016" PRIx64, root,
		 crc64_ecma_refl(0, (const uint8_t *)target, strlen(target)));
	if (symlink(target, directory) < 0 && errno != EEXIST)
		return refuse("can't link %s to '%s': %m", directory, target);
	return 0;
}

/* The library has a fixed path relative to this program, so an installed tree may be moved. */
int preload_find(char directory[PATH_MAX])
{
	static const char *const places[] = {"../../lib/verbs", INSTALLED_LIBRARIES};
	char path[2 * PATH_MAX];
	char self[PATH_MAX];
	const char *bin_directory;

	if (realpath("/proc/self/exe", self) == NULL)
		return refuse("can't find myself through /proc/self/exe: %m");
	bin_directory = dirname(self);
	for (size_t i = 0; i < RTE_DIM(places); i++) {
		snprintf(path, sizeof(path), "%s/%s/" LIBRARY, bin_directory, places[i]);
		if (access(path, R_OK) == 0 && realpath(dirname(path), directory) != NULL)
			return loader_can_read(directory) ? 0 : link_from_plain_path(directory);
	}
	return refuse("can't read '%s/%s/" LIBRARY "': %m", bin_directory, INSTALLED_LIBRARIES);
}

static bool has_item(const char *list, const char *item)
{
	for (char *rest = strdupa(list); rest != NULL;)
		if (strcmp(strsep(&rest, ":"), item) == 0)
			return true;
	return false;
}

/* The user's own items in the variable stay in front. */
static int append(const char *variable, const char *item)
{
	const char *list = getenv(variable) ?: "";
	char *longer;
	int result;

	if (has_item(list, item))
		return 0;
	if (asprintf(&longer, "%s%s%s", list, list[0] != '\0' ? ":" : "", item) < 0)
		return refuse("out of memory");
	result = setenv(variable, longer, 1);
	free(longer);
	return result;
}

int preload_set(const char *directory)
{
	char path[PATH_MAX + sizeof(LIBRARY)];
	bool has_space = strchr(directory, ' ') != NULL;

	if (has_space && append("LD_LIBRARY_PATH", directory) < 0)
		return -1;
	snprintf(path, sizeof(path), "%s/" LIBRARY, directory);
	if (append("LD_PRELOAD", has_space ? LIBRARY : path) < 0)
		return -1;
	/* Otherwise ThreadSanitizer ends the child of a fork, because our threads were running. */
	if (append("TSAN_OPTIONS", "die_after_fork=0") < 0)
		return -1;
	/* Otherwise AddressSanitizer insists on being the first library. */
	return append("ASAN_OPTIONS", "verify_asan_link_order=0");
}
