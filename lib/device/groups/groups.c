/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's list of groups, and the provider that reads the slabs for every slab group. */
#include "device/groups/groups.h"

#include <errno.h>

#include "device/settings.h"
#include "memory/paging/paging.h"

const struct slab_group *const slab_groups[DEVICE_SLAB_GROUPS] = {
	&hw_counters_group,
	&port_counters_group,
	&iw_stats_group,
	&poll_group,
};

static const struct slab_group *slab_group_of(const struct uroce_stats_provider *provider)
{
	unsigned int i = 0;

	while (slab_groups[i]->descs != provider->descs)
		i++;
	return slab_groups[i];
}

void slab_group_pick_values(const struct uroce_stats_provider *provider, const uint64_t *slots,
			    uint64_t *values)
{
	for (unsigned int i = 0; i < provider->count; i++)
		values[i] = slots[provider->descs[i].priv];
}

/* Adds what happens to the link as a whole, which no engine counts. */
static void add_link_counts(struct uroce_device *device, uint64_t *slots)
{
	slots[CNT_BOTTLENECK_QUEUE_BYTES] = device_bottleneck_depth(device);
	if (stats_store_is_shared(&device->stats_store)) {
		/* The first change, and every second one after it, is to "down". */
		slots[CNT_LINK_DOWNED] = (atomic_load(&device->settings->link_changes) + 1) / 2 +
					 (atomic_load(&device->priv->carrier_changes) + 1) / 2;
		slots[CNT_PORT_MISSED_PKTS] += missed_count(device);
	} else {
		struct uroce_link_losses losses = device->link->ops->losses(device->link);

		slots[CNT_PORT_MISSED_PKTS] += losses.missed;
		slots[CNT_PORT_NO_MBUF] += losses.no_buffer;
	}
}

static int read_slab_group(const struct uroce_stats_provider *provider, int engine,
			   uint64_t *values)
{
	const struct slab_group *group = slab_group_of(provider);
	struct uroce_device *device = provider->context;
	uint64_t slots[SLOTS_WITH_DERIVED];
	int writer = engine;

	if (!STATS_COUNTING)
		return -ENOTSUP;
	if (engine >= (int)RTE_MAX(device->engine_count, 1U))
		return -EINVAL;
	/* All the processes of a shared device together are its engine 0. */
	if (engine < 0 || stats_store_is_shared(&device->stats_store))
		writer = STATS_ALL_WRITERS;

	/* Taking the lock waits until the pages that this process has unmapped are counted. */
	uffd_monitor_lock();
	stats_store_read(&device->stats_store, writer, slots);
	uffd_monitor_unlock();
	/* The link's counts go to engine 0, so that the engines' values add up to the totals. */
	if (engine <= 0)
		add_link_counts(device, slots);
	if (group->derive != NULL)
		group->derive(slots);
	slab_group_pick_values(provider, slots, values);
	return 0;
}

int uroce_device_add_group(struct uroce_device *device, const struct uroce_stats_provider *provider)
{
	struct device_groups *groups = &device->groups;
	struct uroce_stats_group *group;

	if (groups->count == DEVICE_MAX_GROUPS)
		return -ENOSPC;
	group = stats_group_create(provider, &device->clock);
	if (group == NULL)
		return -ENOMEM;
	groups->all[groups->count++] = group;
	return 0;
}

int device_add_groups(struct uroce_device *device)
{
	for (unsigned int i = 0; i < DEVICE_SLAB_GROUPS; i++) {
		const struct slab_group *group = slab_groups[i];
		struct uroce_stats_provider provider = {
			.name = group->name,
			.descs = group->descs,
			.count = group->count,
			.read = read_slab_group,
			.context = device,
		};
		int error;

		/* Without on-demand paging, leave out its counters rather than show false zeros. */
		if (group == &hw_counters_group && device->memory.paging_unsupported_reason != NULL)
			provider.count -= PAGING_COUNTERS;
		error = uroce_device_add_group(device, &provider);
		if (error != 0)
			return error;
		stats_group_attach(device->groups.all[i], &device->stats_store,
				   &device->priv->groups[i]);
	}
	if (device->link->stats == NULL)
		return 0;
	return uroce_device_add_group(device, device->link->stats);
}

void device_destroy_groups(struct uroce_device *device)
{
	for (unsigned int i = 0; i < device->groups.count; i++)
		stats_group_destroy(device->groups.all[i]);
}

struct uroce_stats_group *uroce_device_group(struct uroce_device *device, unsigned int index)
{
	return index < device->groups.count ? device->groups.all[index] : NULL;
}
