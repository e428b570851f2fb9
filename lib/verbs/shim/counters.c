/* SPDX-License-Identifier: BSD-3-Clause */
/* The port's counters in sysfs. Only these start the device. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../runtime.h"
#include "detour.h"

/* Steps over one name of a path, and the slashes before it. */
static bool take_name(const char **path, const char *name)
{
	const char *start = *path + strspn(*path, "/");
	size_t length = strlen(name);

	if (strncmp(start, name, length) != 0 || !ends_name(start[length]))
		return false;
	*path = start + length;
	return true;
}

static int write_counter(int tree, const struct uroce_stats_group *group, unsigned int index,
			 uint64_t value)
{
	const struct uroce_stats_provider *provider = uroce_stats_provider(group);
	char path[PATH_MAX];
	char line[sizeof("18446744073709551615")];

	snprintf(path, sizeof(path), PORT "/%s/%s", provider->name, provider->descs[index].name);
	if (!uroce_stats_is_enabled(group, index))
		return unlinkat(tree, path + 1, 0) == 0 || errno == ENOENT ? 0 : -errno;
	snprintf(line, sizeof(line), "%" PRIu64, value);
	return tree_write(tree, path, line);
}

/* `only` names one counter, or is empty. */
static int write_group(int tree, struct uroce_stats_group *group, const char *only)
{
	const struct uroce_stats_provider *provider = uroce_stats_provider(group);
	uint64_t *values = calloc(provider->count, sizeof(*values));
	int error;

	if (values == NULL)
		return -ENOMEM;
	error = uroce_stats_read(group, UROCE_STATS_ALL_ENGINES, values);
	for (unsigned int i = 0; i < provider->count && error == 0; i++)
		if (only[0] == '\0' || strcmp(only, provider->descs[i].name) == 0)
			error = write_counter(tree, group, i, values[i]);
	free(values);
	return error;
}

static int refresh(int tree, const char *name, const char *only)
{
	struct uroce_stats_group *group;
	/* A DPDK port has one process, and a mere reader must not take it. */
	int error = site_get()->is_local || runtime.device != NULL ? runtime_enter() : -ENODATA;

	if (error != 0)
		return error;
	runtime_get(&(struct runtime_ref){0});
	runtime_leave();
	for (unsigned int i = 0; (group = uroce_device_group(runtime.device, i)) != NULL; i++)
		if (strcmp(uroce_stats_provider(group)->name, name) == 0)
			return write_group(tree, group, only);
	return -ENOENT;
}

int counters_refresh(int tree, const char *path, enum purpose purpose)
{
	const char *group;

	if (!STARTS_WITH(path, DEVICES))
		return 0;
	path += strlen(DEVICES);
	if (!take_name(&path, DEVICE_NAME) || !take_name(&path, "ports") || !take_name(&path, "1"))
		return 0;
	if (take_name(&path, "counters"))
		group = "counters";
	else if (take_name(&path, "hw_counters"))
		group = "hw_counters";
	else
		return 0;
	path += strspn(path, "/.");
	return path[0] == '\0' && purpose == TO_LOOK ? 0 : refresh(tree, group, path);
}
