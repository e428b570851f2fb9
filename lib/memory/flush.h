/* SPDX-License-Identifier: BSD-3-Clause */
/* Which memory a peer may flush. syncer.h writes it to its files. */
#pragma once

#include "memory/access.h"
#include "memory/syncer.h"

/*
 * Gets ready for persistent flushes of a new region. -EINVAL: the region is not on demand, and a
 * part of it is no shared mapping of a file.
 */
int flush_prepare_region(const struct uroce_mr *mr);

/*
 * Checks a request whose `op` is a flush, and gives the memory that it names: its range, or with
 * `is_whole` all of the region, also of that behind a window. Returns false and sets `request->why`
 * if the flush is refused.
 */
bool flush_resolve(const struct uroce_pd *pd, struct memory_request *request, bool is_whole,
		   struct sync_range *range);
