/* SPDX-License-Identifier: BSD-3-Clause */
/* A group of counters: its cached snapshot, and the settings of its optional counters. */
#include "stats/group.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/host.h"

struct uroce_stats_group {
	struct uroce_stats_provider provider;
	struct uroce_clock clock;
	struct stats_group_state *state; /* in `store`, or else `own_state` */
	const struct stats_store *store; /* NULL unless the group is attached */
	struct stats_group_state own_state;
	atomic_bool *own_enabled; /* by descriptor; behind the snapshot */

	/* Held across a refresh, so that readers who arrive meanwhile share that refresh. */
	pthread_mutex_t lock;
	uint64_t snapshot_expiry;
	uint32_t snapshot_changes; /* state->changes when the snapshot was taken */
	uint64_t snapshot[];
};

struct uroce_stats_group *stats_group_create(const struct uroce_stats_provider *provider,
					     const struct uroce_clock *clock)
{
	size_t per_descriptor = sizeof(uint64_t) + sizeof(atomic_bool);
	struct uroce_stats_group *group =
		calloc(1, sizeof(*group) + provider->count * per_descriptor);

	if (group == NULL)
		return NULL;
	group->provider = *provider;
	group->clock = *clock;
	group->state = &group->own_state;
	group->own_enabled = (atomic_bool *)&group->snapshot[provider->count];
	pthread_mutex_init(&group->lock, NULL);
	return group;
}

void stats_group_attach(struct uroce_stats_group *group, const struct stats_store *store,
			struct stats_group_state *state)
{
	group->store = store;
	group->state = state;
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
	return UROCE_STATS_DEFAULT_LIFESPAN_MS + (unsigned int)group->state->extra_lifespan_ms;
}

static int refresh_snapshot(struct uroce_stats_group *group, uint32_t changes)
{
	uint64_t lifespan_ns = lifespan_ms(group) * NS_PER_MS;
	int error =
		group->provider.read(&group->provider, UROCE_STATS_ALL_ENGINES, group->snapshot);

	group->state->refreshes++;
	if (error != 0)
		return error;
	/* The lifespan begins after the read, or a slow provider's snapshot would start stale. */
	group->snapshot_expiry = lifespan_ns == 0 ? 0 : host_now(&group->clock) + lifespan_ns;
	group->snapshot_changes = changes;
	return 0;
}

static int read_snapshot(struct uroce_stats_group *group, uint64_t *values)
{
	uint32_t changes = group->state->changes;

	if (changes == group->snapshot_changes &&
	    host_now(&group->clock) < group->snapshot_expiry) {
		group->state->hits++;
	} else {
		int error = refresh_snapshot(group, changes);

		if (error != 0)
			return error;
	}
	memcpy(values, group->snapshot, group->provider.count * sizeof(*values));
	return 0;
}

int uroce_stats_read(struct uroce_stats_group *group, int engine, uint64_t *values)
{
	int error;

	pthread_mutex_lock(&group->lock);
	if (engine == UROCE_STATS_ALL_ENGINES)
		error = read_snapshot(group, values);
	else
		error = group->provider.read(&group->provider, engine, values);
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
	if (!is_optional(group, index))
		return true;
	if (group->store != NULL)
		return stats_store_is_enabled(group->store, group->provider.descs[index].priv);
	return atomic_load(&group->own_enabled[index]);
}

static int set_enabled(struct uroce_stats_group *group, unsigned int index, bool on)
{
	const struct uroce_stats_provider *provider = &group->provider;
	int error = provider->modify != NULL ? provider->modify(provider, index, on) : 0;

	if (error != 0)
		return error;
	if (group->store != NULL)
		stats_store_set_enabled(group->store, provider->descs[index].priv, on);
	else
		atomic_store(&group->own_enabled[index], on);
	return 0;
}

int uroce_stats_switch(struct uroce_stats_group *group, const unsigned int *indices,
		       unsigned int count, bool on)
{
	unsigned int changed[group->provider.count + 1]; /* an array may not be empty */
	unsigned int changed_count = 0;
	int error = 0;

	for (unsigned int i = 0; i < count; i++)
		if (!is_optional(group, indices[i]))
			return -EINVAL;
	pthread_mutex_lock(&group->lock);
	for (unsigned int i = 0; i < count; i++) {
		if (uroce_stats_is_enabled(group, indices[i]) == on)
			continue;
		error = set_enabled(group, indices[i], on);
		if (error != 0)
			break;
		changed[changed_count++] = indices[i];
	}
	/* A failure undoes the whole request. */
	while (error != 0 && changed_count != 0)
		set_enabled(group, changed[--changed_count], !on);
	group->state->changes++;
	pthread_mutex_unlock(&group->lock);
	return error;
}

struct uroce_stats_cache uroce_stats_cache(struct uroce_stats_group *group)
{
	return (struct uroce_stats_cache){
		.lifespan_ms = lifespan_ms(group),
		.refreshes = group->state->refreshes,
		.hits = group->state->hits,
	};
}

int uroce_stats_set_lifespan(struct uroce_stats_group *group, unsigned int ms)
{
	if (ms > UROCE_STATS_MAX_LIFESPAN_MS)
		return -EINVAL;
	group->state->extra_lifespan_ms = (int32_t)ms - UROCE_STATS_DEFAULT_LIFESPAN_MS;
	group->state->changes++;
	return 0;
}
