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
	/* First the chosen ones and then the others, each part in the order of numbers. */
	struct region *on_demand;
	size_t count;
	size_t chosen;
	size_t listed; /* with the ordinary ones */
	uint64_t time;
};

/* Lists the link's regions again, and chooses up to `most`. On failure there are none. */
void regions_choose(struct link *link, size_t most);
void regions_free(struct regions *regions);
