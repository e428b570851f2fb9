/* SPDX-License-Identifier: BSD-3-Clause */
/* How each part tells its device what has run out, which an errno alone does not say. */
#pragma once

#include <stddef.h>

enum shortage {
	SHORT_OF_MEMORY,
	SHORT_OF_DISK,
	SHORT_OF_DESCRIPTORS,
	/* The limits that doc/limits.md states. */
	SHORT_OF_QPS,
	SHORT_OF_REGIONS,
	SHORT_OF_MEMBERS,
	SHORT_OF_NEIGHBOURS,
	SHORT_OF_IDS,
	SHORT_OF_XRC_SRQS,
	SHORTAGES,
};

struct shortages {
	/* Counts and logs a shortage. Safe from any thread, and under any lock. */
	void (*report)(struct shortages *shortages, enum shortage shortage);
};

/* Does nothing if `shortages` is NULL. */
static inline void shortage_report(struct shortages *shortages, enum shortage shortage)
{
	if (shortages != NULL)
		shortages->report(shortages, shortage);
}
