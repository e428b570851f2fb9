/* SPDX-License-Identifier: BSD-3-Clause */
/* The provider that all groups on the slabs share. */
#include "device/groups/groups.h"

#include <errno.h>

#include <rte_jhash.h>

#include "memory/paging/paging.h"
#include "stats/group.h"

_Static_assert(CNT_SLOTS - CNT_PAGING == UROCE_PAGING_COUNTERS, "each has its slot");

static const struct slab_group *const slab_groups[DEVICE_SLAB_GROUPS] = {
	&hw_counters_group,
	&port_counters_group,
	&iw_stats_group,
	&poll_group,
};

static const struct slab_group *group_of(const struct uroce_stats_provider *provider)
{
	const struct slab_group *const *group = slab_groups;

	while ((*group)->descs != provider->descs)
		group++;
	return *group;
}

/* `derived` starts as zeros. */
static const uint64_t *quantities_of(const struct slab_group *group, const uint64_t *slots,
				     uint64_t *derived)
{
	if (group->derive == NULL)
		return slots;
	group->derive(slots, derived);
	return derived;
}

void slab_group_values(const struct uroce_stats_provider *provider, const uint64_t *slots,
		       uint64_t *values)
{
	uint64_t derived[CNT_SLOTS] = {0};
	const uint64_t *quantities = quantities_of(group_of(provider), slots, derived);

	for (unsigned int i = 0; i < provider->count; i++)
		values[i] = quantities[provider->descs[i].priv];
}

static uint32_t hash_group(const struct slab_group *group, const uint64_t *slots, uint32_t hash)
{
	uint64_t derived[CNT_SLOTS] = {0};
	const uint64_t *quantities = quantities_of(group, slots, derived);

	for (unsigned int i = 0; i < group->count; i++) {
		const struct uroce_stat_desc *desc = &group->descs[i];
		uint32_t entry = quantities[desc->priv];

		for (const char *letter = desc->name; *letter != '\0'; letter++)
			entry = rte_jhash_1word(*letter, entry);
		/* A sum, since the order of the names does not matter. */
		hash += entry;
	}
	return hash;
}

/* Each slot gets a value of its own, so a name's value tells which slots it comes from. */
uint32_t slab_groups_hash(void)
{
	uint32_t hash = CNT_PER_QP;
	uint64_t slots[CNT_SLOTS];

	for (unsigned int i = 0; i < CNT_SLOTS; i++)
		slots[i] = rte_jhash_1word(i, 0);
	for (size_t i = 0; i < RTE_DIM(slab_groups); i++)
		hash = hash_group(slab_groups[i], slots, hash);
	return hash;
}

/* What no engine counts. */
static void add_link_counts(struct uroce_device *device, uint64_t *slots)
{
	if (stats_store_is_shared(&device->stats_store)) {
		slots[CNT_LINK_DOWNED] =
			(atomic_load(&device->notes->settings.link_changes) + 1) / 2;
		slots[CNT_PORT_MISSED_PKTS] += missed_count(device);
	} else {
		struct uroce_link_losses losses = device->link->ops->losses(device->link);

		slots[CNT_PORT_MISSED_PKTS] += losses.missed;
		slots[CNT_PORT_NO_MBUF] += losses.no_buffer;
	}
}

static int read_slabs(const struct uroce_stats_provider *provider, int engine, uint64_t *values)
{
	struct uroce_device *device = provider->context;
	uint64_t slots[CNT_SLOTS];

	if (!STATS_COUNTING)
		return -ENOTSUP;
	if (engine >= (int)RTE_MAX(device->engine_count, 1U))
		return -EINVAL;
	/* The lock waits until all that this process has unmapped is counted. */
	uffd_monitor_lock();
	/* A shared device has one engine, which all its processes are. */
	stats_store_read(&device->stats_store,
			 stats_store_is_shared(&device->stats_store) ? -1 : engine, slots);
	uffd_monitor_unlock();
	/* It goes to the first, so that the shares add up. */
	if (engine <= 0)
		add_link_counts(device, slots);
	slab_group_values(provider, slots, values);
	return 0;
}

int uroce_device_add_group(struct uroce_device *device, const struct uroce_stats_provider *provider)
{
	struct uroce_stats_group *group;

	if (device->group_count == DEVICE_MAX_GROUPS)
		return -ENOSPC;
	group = stats_group_create(provider, &device->clock);
	if (group == NULL)
		return -ENOMEM;
	device->groups[device->group_count++] = group;
	return 0;
}

static unsigned int supported(const struct uroce_device *device, const struct slab_group *group)
{
	bool lacks_paging =
		group == &hw_counters_group && device->memory.paging_unsupported_reason != NULL;

	return group->count - (lacks_paging ? UROCE_PAGING_COUNTERS : 0);
}

int device_add_groups(struct uroce_device *device)
{
	int error = 0;

	for (size_t i = 0; i < RTE_DIM(slab_groups) && error == 0; i++)
		error = uroce_device_add_group(device,
					       &(struct uroce_stats_provider){
						       .name = slab_groups[i]->name,
						       .descs = slab_groups[i]->descs,
						       .count = supported(device, slab_groups[i]),
						       .read = read_slabs,
						       .context = device,
					       });
	for (size_t i = 0; i < RTE_DIM(slab_groups) && error == 0; i++)
		stats_group_share(device->groups[i], &device->notes->groups[i],
				  device->notes->settings.optional);
	if (error == 0 && device->link->stats != NULL)
		error = uroce_device_add_group(device, device->link->stats);
	return error;
}

struct uroce_stats_group *uroce_device_group(struct uroce_device *device, unsigned int index)
{
	return index < device->group_count ? device->groups[index] : NULL;
}
