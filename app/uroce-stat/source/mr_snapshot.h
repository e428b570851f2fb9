/* SPDX-License-Identifier: BSD-3-Clause */
/* A snapshot of a link's on-demand MRs, to find those that page most. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MR_LIST "/rdma/mr/list"

struct link;

/* An MR's pages that were faulted in or invalidated. */
struct mr_activity {
	uint32_t number;
	uint64_t total;
	uint64_t recent; /* since the last snapshot */
};

/* Start with all zeros. */
struct mr_snapshot {
	struct mr_activity *on_demand; /* sorted by number */
	size_t count;
	size_t listed; /* all MRs, on demand or not */
	uint64_t time;
};

/* Refreshes the snapshot, and picks up to `most` `top_mrs`. On failure there are none. */
void mr_snapshot_pick_top(struct link *link, size_t most);
void mr_snapshot_free(struct mr_snapshot *snapshot);
