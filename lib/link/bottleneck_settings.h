/* SPDX-License-Identifier: BSD-3-Clause */
/* A bottleneck's settings, their defaults, and their place in the statistics store. */
#pragma once

#include "stats/setting.h"

#define BOTTLENECK_MAX_MBPS 1000000U
#define BOTTLENECK_MAX_BYTES (256U << 20)
/* For a number of bytes that the user has not chosen. */
#define BOTTLENECK_DEFAULT UINT32_MAX
#define BOTTLENECK_DEFAULT_QUEUE (1U << 20)
/* The depths of the DCQCN paper. */
#define BOTTLENECK_DEFAULT_ECN_MIN 5000U
#define BOTTLENECK_DEFAULT_ECN_MAX 200000U

struct bottleneck_settings {
	uint32_t mbps; /* 0: the bottleneck is off, and the rest means nothing */
	uint32_t queue_bytes;
	uint32_t ecn_min;
	uint32_t ecn_max;
};

/* The value of SETTING_BOTTLENECK. Its state is the `free_at` of struct bottleneck. */
struct stored_bottleneck {
	struct bottleneck_settings lasting;
	/* While this is on, it takes the place of `lasting`. It ends with the processes that set
	 * it.
	 */
	struct bottleneck_settings temporary;
};

/* Fills in the defaults, and brings each value within its limits. Off becomes all zeros. */
struct bottleneck_settings bottleneck_resolve(struct bottleneck_settings settings);
/* Reads the settings that are in force, as they were given. */
struct stats_setting bottleneck_load(const struct stats_store *store,
				     struct bottleneck_settings *settings);
/* The rate that is in force, or 0. */
uint32_t bottleneck_mbps(const struct stats_store *store);
