/* SPDX-License-Identifier: BSD-3-Clause */
/* What the tests have done with each counter. The topic `coverage` checks that. */
#pragma once

#include "uroce.h"

struct counter_coverage {
	intptr_t place; /* of the descriptor, the same in every process of this program */
	bool moved;	/* the counter was not 0 when a device closed */
	bool asserted;	/* a test stated an exact value other than zero, and was right */
};

/* The entry of `desc`, which is made at its first use. */
struct counter_coverage *counter_coverage(const struct uroce_stat_desc *desc);
/* Sets `moved` for each counter of the device that is not 0. */
void counter_coverage_record_moves(struct uroce_device *device);
