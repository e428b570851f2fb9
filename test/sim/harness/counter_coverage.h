/* SPDX-License-Identifier: BSD-3-Clause */
/* What the tests of this process have done with each counter. The topic `coverage` reviews it. */
#pragma once

#include "uroce.h"

struct stats_store_entry {
	const struct uroce_stat_desc *desc;
	bool moved;    /* it was not zero when a device closed */
	bool asserted; /* a test stated an exact value other than zero, and was right */
};

struct stats_store_entry *stats_store_entry(const struct uroce_stat_desc *desc);
void stats_store_note_moves(struct uroce_device *device);
