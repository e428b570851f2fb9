/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/congestion/cc_params.h"

#include <rte_common.h>

_Static_assert(sizeof(struct cc_params) <= STATS_SETTING_SIZE, "they fit in a setting");

#define DEFAULT(name, min, max, value, help) .name = (value),

const struct cc_params cc_default_params = {CC_PARAMS(DEFAULT)};

static uint32_t clamp(uint32_t value, uint32_t min, uint32_t max)
{
	return RTE_MIN(RTE_MAX(value, min), max);
}

#define CLAMP(name, min, max, ...) params->name = clamp(params->name, min, max);

uint32_t cc_params_load(const struct stats_store *store, struct cc_params *params)
{
	uint32_t version = stats_setting_read(store, SETTING_CC, params, sizeof(*params)).version;

	if (version == 0) {
		*params = cc_default_params;
		return 0;
	}
	CC_PARAMS(CLAMP)
	return version;
}

int cc_params_store(const struct stats_store *store, uint32_t seen, const struct cc_params *params)
{
	return stats_setting_write(store, SETTING_CC, seen, params, sizeof(*params));
}
