/* SPDX-License-Identifier: BSD-3-Clause */
/* Periodic work that any process does for all. Its total cost must not grow with their number. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define CHORE_RUNS_PER_PERIOD 16

/*
 * Call it once in each period. `runs` is shared, and `seen` is the process's own. Returns false if
 * the others have done the work often enough since the last call.
 */
static inline bool shared_chore_is_due(_Atomic uint32_t *runs, uint32_t *seen)
{
	bool is_due = atomic_load(runs) - *seen < CHORE_RUNS_PER_PERIOD;

	*seen = is_due ? ++*runs : *runs;
	return is_due;
}
