/* SPDX-License-Identifier: BSD-3-Clause */
#include "stats/group.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct uroce_stats_group {
	struct uroce_stats_provider provider;
};

struct uroce_stats_group *stats_group_create(const struct uroce_stats_provider *provider)
{
	struct uroce_stats_group *group = calloc(1, sizeof(*group));

	if (group != NULL)
		group->provider = *provider;
	return group;
}

void stats_group_destroy(struct uroce_stats_group *group)
{
	free(group);
}

const struct uroce_stats_provider *uroce_stats_provider(const struct uroce_stats_group *group)
{
	return &group->provider;
}

int uroce_stats_find(const struct uroce_stats_group *group, const char *name)
{
	for (unsigned int i = 0; i < group->provider.count; i++)
		if (strcmp(group->provider.descs[i].name, name) == 0)
			return (int)i;
	return -ENOENT;
}

int uroce_stats_read(struct uroce_stats_group *group, int engine, uint64_t *values)
{
	return group->provider.read(&group->provider, engine, values);
}
