/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/directory.h"
#include "control_sockets.h"

#define DPDK_DIRECTORY "dpdk"

static const char *runtime_directory(void)
{
	const char *runtime = getenv("RUNTIME_DIRECTORY");

	if (runtime == NULL)
		runtime = getuid() == 0 ? "/var/run" : getenv("XDG_RUNTIME_DIR");
	return runtime != NULL ? runtime : "/tmp";
}

const char *control_telemetry_directory(char directory[PATH_MAX])
{
	snprintf(directory, PATH_MAX, "%s/" DPDK_DIRECTORY, runtime_directory());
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

int control_open_prefix(const char *prefix, bool create)
{
	int runtime = directory_open(AT_FDCWD, runtime_directory(), DIRECTORY_NAMED, false);

	return descend(descend(runtime, DPDK_DIRECTORY, create), prefix, create);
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
	int directory;

	if (!eal_keeps_files(words, count))
		return 0;
	directory = control_open_prefix(prefix, true);
	if (directory >= 0)
		return close(directory);
	snprintf(error, CONTROL_PATH_ERROR_LENGTH,
		 "can't use the runtime directory %s/" DPDK_DIRECTORY "/%s: %s. Set "
		 "RUNTIME_DIRECTORY to one of your own",
		 runtime_directory(), prefix,
		 directory == -EPERM ? "it is another user's, or open to all"
				     : strerror(-directory));
	return directory;
}
