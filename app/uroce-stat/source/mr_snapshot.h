/* SPDX-License-Identifier: BSD-3-Clause */
/* Which of a link's on-demand regions page most. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define REGION_LIST "/rdma/mr/list"

struct link;

/* Both measures are pages that were mapped or invalidated. */
struct region {
	uint32_t number;
	uint64_t total;
	uint64_t recent; /* since the listing before */
};

/* Start with all zeros. */
struct regions {
	struct region *on_demand; /* in the order of numbers */
	size_t count;
	size_t listed; /* with the ordinary ones */
	uint64_t time;
};

/* Lists the link's regions again, for up to `most` `chosen_regions`. On failure there are none. */
void regions_choose(struct link *link, size_t most);
void regions_free(struct regions *regions);
