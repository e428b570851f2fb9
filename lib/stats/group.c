/* SPDX-License-Identifier: BSD-3-Clause */
#include "stats/group.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/host.h"

struct uroce_stats_group {
	struct uroce_stats_provider provider;
	struct uroce_clock clock;
	/* Held across a refresh, so that readers who come meanwhile share it. */
	pthread_mutex_t lock;
	struct uroce_stats_cache cache;
	uint64_t fresh_until;
	_Atomic uint64_t *enabled; /* a bit for each optional descriptor that is on */
	uint64_t snapshot[];
};

struct uroce_stats_group *stats_group_create(const struct uroce_stats_provider *provider,
					     const struct uroce_clock *clock)
{
	size_t words = provider->count + provider->count / 64 + 1;
	struct uroce_stats_group *group = calloc(1, sizeof(*group) + words * sizeof(uint64_t));

	if (group == NULL)
		return NULL;
	group->provider = *provider;
	group->clock = *clock;
	group->cache.lifespan_ms = UROCE_STATS_DEFAULT_LIFESPAN_MS;
	group->enabled = (_Atomic uint64_t *)&group->snapshot[provider->count];
	pthread_mutex_init(&group->lock, NULL);
	return group;
}

void stats_group_destroy(struct uroce_stats_group *group)
{
	pthread_mutex_destroy(&group->lock);
	free(group);
}

const struct uroce_stats_provider *uroce_stats_provider(const struct uroce_stats_group *group)
{
	return &group->provider;
}

int uroce_stats_find(const struct uroce_stats_group *group, const char *name)
{
	for (unsigned int i = 0; i < group->provider.count; i++)
		if (strcasecmp(group->provider.descs[i].name, name) == 0)
			return (int)i;
	return -ENOENT;
}

static int read_snapshot(struct uroce_stats_group *group, uint64_t *values)
{
	if (host_now(&group->clock) < group->fresh_until) {
		group->cache.hits++;
	} else {
		int error = group->provider.read(&group->provider, UROCE_STATS_ALL_ENGINES,
						 group->snapshot);

		group->cache.refreshes++;
		if (error != 0)
			return error;
		/* Counted from the end, or a slow provider's snapshot would be born stale. */
		group->fresh_until =
			group->cache.lifespan_ms == 0
				? 0
				: host_now(&group->clock) + group->cache.lifespan_ms * NS_PER_MS;
	}
	memcpy(values, group->snapshot, group->provider.count * sizeof(*values));
	return 0;
}

int uroce_stats_read(struct uroce_stats_group *group, int engine, uint64_t *values)
{
	int error;

	pthread_mutex_lock(&group->lock);
	error = engine == UROCE_STATS_ALL_ENGINES
			? read_snapshot(group, values)
			: group->provider.read(&group->provider, engine, values);
	pthread_mutex_unlock(&group->lock);
	return error;
}

static bool is_optional(const struct uroce_stats_group *group, unsigned int index)
{
	return index < group->provider.count &&
	       (group->provider.descs[index].flags & UROCE_STAT_OPTIONAL);
}

bool uroce_stats_is_enabled(const struct uroce_stats_group *group, unsigned int index)
{
	return !is_optional(group, index) || (group->enabled[index / 64] >> index % 64 & 1);
}

static int switch_one(struct uroce_stats_group *group, unsigned int index, bool on)
{
	int error = group->provider.modify(&group->provider, index, on);

	if (error == 0)
		group->enabled[index / 64] ^= UINT64_C(1) << index % 64;
	return error;
}

int uroce_stats_switch(struct uroce_stats_group *group, const unsigned int *indices,
		       unsigned int count, bool on)
{
	unsigned int switched[group->provider.count + 1];
	unsigned int done = 0;
	int error = 0;

	for (unsigned int i = 0; i < count; i++)
		if (!is_optional(group, indices[i]))
			return -EINVAL;
	pthread_mutex_lock(&group->lock);
	for (unsigned int i = 0; i < count && error == 0; i++) {
		if (uroce_stats_is_enabled(group, indices[i]) == on)
			continue;
		error = switch_one(group, indices[i], on);
		if (error == 0)
			switched[done++] = indices[i];
	}
	while (error != 0 && done != 0)
		switch_one(group, switched[--done], !on);
	group->fresh_until = 0;
	pthread_mutex_unlock(&group->lock);
	return error;
}

struct uroce_stats_cache uroce_stats_cache(struct uroce_stats_group *group)
{
	struct uroce_stats_cache cache;

	pthread_mutex_lock(&group->lock);
	cache = group->cache;
	pthread_mutex_unlock(&group->lock);
	return cache;
}

int uroce_stats_set_lifespan(struct uroce_stats_group *group, unsigned int ms)
{
	if (ms > UROCE_STATS_MAX_LIFESPAN_MS)
		return -EINVAL;
	pthread_mutex_lock(&group->lock);
	group->cache.lifespan_ms = ms;
	group->fresh_until = 0;
	pthread_mutex_unlock(&group->lock);
	return 0;
}
