/* SPDX-License-Identifier: BSD-3-Clause */
/* The groups whose values follow from the slabs. A new one is a table and a function. */
#pragma once

#include "device/device.h"

struct slab_group {
	const char *name;
	const struct uroce_stat_desc *descs;
	unsigned int count;
	/* From the slots to the quantities that `priv` names, which start at 0. NULL: the slots. */
	void (*derive)(const uint64_t *slots, uint64_t *quantities);
};

extern const struct slab_group hw_counters_group;
extern const struct slab_group port_counters_group;
extern const struct slab_group iw_stats_group;
extern const struct slab_group poll_group;

/* Fills one value for each of the provider's descriptors. */
void slab_group_values(const struct uroce_stats_provider *provider, const uint64_t *slots,
		       uint64_t *values);

/* A hash of which slots each counter's name reads. */
uint32_t slab_groups_hash(void);

/* Adds them all, and the link's own. */
int device_add_groups(struct uroce_device *device);

#define PACKETS(name, priv, help) {name, 0, priv, "packets", help}
#define BYTES(name, priv, help) {name, 0, priv, "bytes", help}
#define MESSAGES(name, priv, help) {name, 0, priv, "messages", help}
#define EVENTS(name, priv, help) {name, 0, priv, "events", help}
