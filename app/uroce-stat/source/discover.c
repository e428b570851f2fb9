/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds telemetry sockets where the EAL puts them. */
#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "control_sockets.h"
#include "source.h"

const char *telemetry_directory(void)
{
	static char directory[PATH_MAX];

	return control_telemetry_directory(directory);
}

/* PREFIX names all processes of a prefix, PREFIX:0 the first, and PREFIX:1 the second. */
static bool is_wanted(const char *wanted, const char *prefix, const char *suffix)
{
	if (wanted == NULL || strcmp(wanted, prefix) == 0)
		return true;
	return strncmp(wanted, prefix, strlen(prefix)) == 0 &&
	       strcmp(wanted + strlen(prefix), *suffix != '\0' ? suffix : ":0") == 0;
}

static int is_socket_name(const struct dirent *entry)
{
	const char *suffix = entry->d_name + strlen(TELEMETRY_SOCKET);

	return strncmp(entry->d_name, TELEMETRY_SOCKET, strlen(TELEMETRY_SOCKET)) == 0 &&
	       (*suffix == '\0' || *suffix == ':');
}

static int is_prefix(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

/*
 * A shared device's processes have symbolic links under their prefix. A DPDK program that uses the
 * same prefix has a real socket.
 */
static bool is_local_process(const char *prefix, const char *path)
{
	struct stat status;

	return local_is_prefix(prefix) && (lstat(path, &status) != 0 || S_ISLNK(status.st_mode));
}

/* In another user's directory, that user could answer as uroce. Root may read anyone's. */
static bool is_trusted(const char *prefix)
{
	return control_prefix_is_own(prefix) || geteuid() == 0;
}

static void add_sockets(json_t *found, const char *parent, const char *prefix, const char *wanted)
{
	struct dirent **entries = NULL;
	char directory[PATH_MAX];
	int count;

	snprintf(directory, sizeof(directory), "%s/%s", parent, prefix);
	count = scandir(directory, &entries, is_socket_name, versionsort);
	for (int i = 0; i < count; i++) {
		const char *suffix = entries[i]->d_name + strlen(TELEMETRY_SOCKET);
		char name[2 * NAME_MAX];
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "%s/%s", directory, entries[i]->d_name);
		snprintf(name, sizeof(name), "%s%s", prefix, suffix);
		if (is_wanted(wanted, prefix, suffix) && !is_local_process(prefix, path))
			json_object_set_new_nocheck(found, path, json_string_nocheck(name));
		free(entries[i]);
	}
	free(entries);
}

static void add_prefixes(json_t *found, const char *parent, bool is_private, const char *wanted)
{
	struct dirent **prefixes = NULL;
	int count = scandir(parent, &prefixes, is_prefix, versionsort);

	for (int i = 0; i < count; i++) {
		if (is_private || is_trusted(prefixes[i]->d_name))
			add_sockets(found, parent, prefixes[i]->d_name, wanted);
		free(prefixes[i]);
	}
	free(prefixes);
}

json_t *telemetry_find(const char *wanted)
{
	json_t *found = json_object();
	char fallback_path[PATH_MAX];

	add_prefixes(found, telemetry_directory(), false, wanted);
	if (control_fallback_directory(fallback_path) != NULL)
		add_prefixes(found, fallback_path, true, wanted);
	return found;
}
