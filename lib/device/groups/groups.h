/* SPDX-License-Identifier: BSD-3-Clause */
/* The groups of counters whose values come from the slabs. Each is a table of descriptors. */
#pragma once

#include "device/device.h"

/* Room for the slots, and behind them for the values that a group derives from the slots. */
#define SLOTS_WITH_DERIVED (CNT_SLOTS + 16)

struct slab_group {
	const char *name;
	/* Each descriptor's `priv` is a slot, or from CNT_SLOTS on the index of a derived value. */
	const struct uroce_stat_desc *descs;
	unsigned int count;
	/* Fills in the derived values. NULL if the group has none. */
	void (*derive)(uint64_t slots[SLOTS_WITH_DERIVED]);
};

extern const struct slab_group hw_counters_group;
extern const struct slab_group port_counters_group;
extern const struct slab_group iw_stats_group;
extern const struct slab_group poll_group;
/* The order is that of the groups' lifespans in the statistics file, so a new group goes last. */
extern const struct slab_group *const slab_groups[DEVICE_SLAB_GROUPS];

/* The names of this build's slots, from stats/counter_table.h. */
extern const struct stats_schema device_schema;
/* The same for a device that is not shared, whose QPs need no slots for a peer. */
extern const struct stats_schema private_device_schema;

/* Copies the slot of each of the provider's descriptors to `values`. */
void slab_group_pick_values(const struct uroce_stats_provider *provider, const uint64_t *slots,
			    uint64_t *values);

/* Adds the slab groups, and then the link's own group. */
int device_add_groups(struct uroce_device *device);
void device_destroy_groups(struct uroce_device *device);

#define DESC(name, priv, unit, help) {name, 0, priv, unit, help}
#define PACKETS(name, priv, help) DESC(name, priv, "packets", help)
#define EVENTS(name, priv, help) DESC(name, priv, "events", help)
