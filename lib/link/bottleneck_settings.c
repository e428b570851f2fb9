/* SPDX-License-Identifier: BSD-3-Clause */
#include "link/bottleneck_settings.h"

#include <rte_common.h>

/* A short queue lowers the default `ecn_max` to this part of it, so that marks precede drops. */
#define QUEUE_PER_ECN_MAX 2
/* A low `ecn_max` lowers the default `ecn_min` to this part of it. */
#define ECN_MAX_PER_MIN 4

static uint32_t value_or(uint32_t value, uint32_t fallback)
{
	return value != BOTTLENECK_DEFAULT ? RTE_MIN(value, BOTTLENECK_MAX_BYTES) : fallback;
}

struct bottleneck_settings bottleneck_resolve(struct bottleneck_settings settings)
{
	uint32_t queue = value_or(settings.queue_bytes, BOTTLENECK_DEFAULT_QUEUE);
	uint32_t max = value_or(settings.ecn_max,
				RTE_MIN(BOTTLENECK_DEFAULT_ECN_MAX, queue / QUEUE_PER_ECN_MAX));
	uint32_t min = value_or(settings.ecn_min,
				RTE_MIN(BOTTLENECK_DEFAULT_ECN_MIN, max / ECN_MAX_PER_MIN));

	if (settings.mbps == 0)
		return (struct bottleneck_settings){0};
	return (struct bottleneck_settings){RTE_MIN(settings.mbps, BOTTLENECK_MAX_MBPS), queue, min,
					    RTE_MAX(min, max)};
}

struct stats_setting bottleneck_load(const struct stats_store *store,
				     struct bottleneck_settings *settings)
{
	struct stored_bottleneck stored;
	struct stats_setting setting =
		stats_setting_read(store, SETTING_BOTTLENECK, &stored, sizeof(stored));

	*settings = stored.temporary.mbps != 0 ? stored.temporary : stored.lasting;
	return setting;
}

uint32_t bottleneck_mbps(const struct stats_store *store)
{
	struct bottleneck_settings settings;

	bottleneck_load(store, &settings);
	return bottleneck_resolve(settings).mbps;
}
