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
	uint64_t fresh_until;
	uint32_t changes; /* that the snapshot knows of */
	struct stats_settings *settings;
	struct stats_settings own_settings;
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
	group->settings = &group->own_settings;
	group->enabled = (_Atomic uint64_t *)&group->snapshot[provider->count];
	pthread_mutex_init(&group->lock, NULL);
	return group;
}

void stats_group_share(struct uroce_stats_group *group, struct stats_settings *settings,
		       _Atomic uint64_t *enabled)
{
	group->settings = settings;
	group->enabled = enabled;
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

static unsigned int lifespan_ms(const struct uroce_stats_group *group)
{
	return UROCE_STATS_DEFAULT_LIFESPAN_MS + (unsigned int)group->settings->lifespan_ms;
}

static int read_snapshot(struct uroce_stats_group *group, uint64_t *values)
{
	uint32_t changes = group->settings->changes;

	if (changes == group->changes && host_now(&group->clock) < group->fresh_until) {
		group->settings->hits++;
	} else {
		uint64_t lifespan = lifespan_ms(group) * NS_PER_MS;
		int error = group->provider.read(&group->provider, UROCE_STATS_ALL_ENGINES,
						 group->snapshot);

		group->settings->refreshes++;
		if (error != 0)
			return error;
		/* Counted from the end, or a slow provider's snapshot would be born stale. */
		group->fresh_until = lifespan == 0 ? 0 : host_now(&group->clock) + lifespan;
		group->changes = changes;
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

static unsigned int bit_of(const struct uroce_stats_group *group, unsigned int index)
{
	return group->settings == &group->own_settings ? index : group->provider.descs[index].priv;
}

bool uroce_stats_is_enabled(const struct uroce_stats_group *group, unsigned int index)
{
	unsigned int bit;

	if (!is_optional(group, index))
		return true;
	bit = bit_of(group, index);
	return group->enabled[bit / 64] >> bit % 64 & 1;
}

static int switch_one(struct uroce_stats_group *group, unsigned int index, bool on)
{
	const struct uroce_stats_provider *provider = &group->provider;
	int error = provider->modify != NULL ? provider->modify(provider, index, on) : 0;
	unsigned int bit = bit_of(group, index);

	if (error == 0 && on)
		group->enabled[bit / 64] |= UINT64_C(1) << bit % 64;
	else if (error == 0)
		group->enabled[bit / 64] &= ~(UINT64_C(1) << bit % 64);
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
	group->settings->changes++;
	pthread_mutex_unlock(&group->lock);
	return error;
}

struct uroce_stats_cache uroce_stats_cache(struct uroce_stats_group *group)
{
	return (struct uroce_stats_cache){lifespan_ms(group), group->settings->refreshes,
					  group->settings->hits};
}

int uroce_stats_set_lifespan(struct uroce_stats_group *group, unsigned int ms)
{
	if (ms > UROCE_STATS_MAX_LIFESPAN_MS)
		return -EINVAL;
	group->settings->lifespan_ms = (int32_t)ms - UROCE_STATS_DEFAULT_LIFESPAN_MS;
	group->settings->changes++;
	return 0;
}
