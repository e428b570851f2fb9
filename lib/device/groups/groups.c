/* SPDX-License-Identifier: BSD-3-Clause */
/* The provider that all groups on the slabs share. */
#include "device/groups/groups.h"

#include <errno.h>

#include "memory/paging/paging.h"
#include "stats/group.h"

_Static_assert(CNT_SLOTS - CNT_PAGING == UROCE_PAGING_COUNTERS, "each has its slot");

static const struct slab_group *const slab_groups[] = {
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

void slab_group_values(const struct uroce_stats_provider *provider, const uint64_t *slots,
		       uint64_t *values)
{
	const struct slab_group *group = group_of(provider);
	uint64_t derived[CNT_SLOTS] = {0};

	if (group->derive != NULL) {
		group->derive(slots, derived);
		slots = derived;
	}
	for (unsigned int i = 0; i < provider->count; i++)
		values[i] = slots[provider->descs[i].priv];
}

static int read_slabs(const struct uroce_stats_provider *provider, int engine, uint64_t *values)
{
	struct uroce_device *device = provider->context;
	uint64_t slots[CNT_SLOTS];

	if (!STATS_COUNTING)
		return -ENOTSUP;
	if (engine >= (int)device->engine_count)
		return -EINVAL;
	stats_slabs_read(&device->slabs, engine, slots, CNT_SLOTS);
	/* What no engine counts goes to the first, so that the shares add up. */
	if (engine <= 0) {
		struct uroce_link_losses losses = device->link->ops->losses(device->link);

		slots[CNT_PORT_MISSED_PKTS] += losses.missed;
		slots[CNT_PORT_NO_MBUF] = losses.no_buffer;
		slots[CNT_IP_NO_ROUTES] = atomic_load(&device->net.no_routes);
		paging_read(device->memory.paging_totals, &slots[CNT_PAGING]);
	}
	slab_group_values(provider, slots, values);
	return 0;
}

static int switch_slot(const struct uroce_stats_provider *provider, unsigned int index, bool on)
{
	struct transport_shared *shared = &((struct uroce_device *)provider->context)->shared;

	atomic_store(&shared->optional_on[provider->descs[index].priv], on);
	atomic_fetch_add(&shared->optional_count, on ? 1 : -1);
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
	bool lacks_paging = group == &hw_counters_group && device->memory.paging_obstacle != NULL;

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
						       .modify = switch_slot,
						       .context = device,
					       });
	if (error == 0 && device->link->stats != NULL)
		error = uroce_device_add_group(device, device->link->stats);
	return error;
}

struct uroce_stats_group *uroce_device_group(struct uroce_device *device, unsigned int index)
{
	return index < device->group_count ? device->groups[index] : NULL;
}
