/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps one entry for each descriptor, across all the tests of the process. */
#include "counter_coverage.h"

#include "sim.h"

struct counter_coverage *counter_coverage(const struct uroce_stat_desc *desc)
{
	static struct counter_coverage entries[SIM_MAX_GROUPS * SIM_MAX_COUNTERS];
	struct counter_coverage *entry = entries;

	while (entry->desc != NULL && entry->desc != desc)
		entry++;
	entry->desc = desc;
	return entry;
}

void counter_coverage_record_moves(struct uroce_device *device)
{
	struct uroce_stats_group *group;

	for (unsigned int i = 0; (group = uroce_device_group(device, i)) != NULL; i++) {
		const struct uroce_stats_provider *table = uroce_stats_provider(group);
		uint64_t values[SIM_MAX_COUNTERS];

		assert_ok(uroce_stats_read(group, UROCE_STATS_ALL_ENGINES, values));
		for (unsigned int j = 0; j < table->count; j++)
			if (values[j] != 0)
				counter_coverage(&table->descs[j])->moved = true;
	}
}
