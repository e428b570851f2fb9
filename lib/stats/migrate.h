/* SPDX-License-Identifier: BSD-3-Clause */
/* Converts a statistics file of format 2, whose slots had no labels, to the present format. */
#pragma once

#include "stats/stats_store.h"

/* Whether stats_migrate can convert a file that begins with the word `format`. */
bool stats_can_migrate(uint64_t format);
/*
 * Converts the store's file in place. After a failure nothing is lost, and a later call finishes.
 * -EBUSY: a process that writes format 2 is still running, so the file is left as it is.
 */
int stats_migrate(const struct stats_store *store);
