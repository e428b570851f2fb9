/* SPDX-License-Identifier: BSD-3-Clause */
/* An operator's settings for a device, in the statistics store. Each change is one atomic write. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "link/counter.h"

#define OPTIONAL_WORDS ((CNT_PER_SET + 63) / 64)
#define AUTO_MODES 4

struct device_settings {
	_Atomic uint64_t optional[OPTIONAL_WORDS]; /* a bit for each optional counter that is on */
	_Atomic uint64_t link_changes;		   /* odd while the link is set down */
	atomic_uint auto_changes; /* the number of changes * AUTO_MODES + the mode */
};

/* The settings publish no other data, so the data path reads them with relaxed loads. */
static inline bool settings_have_optional(const struct device_settings *settings)
{
	uint64_t any = 0;

	for (unsigned int i = CNT_CC_RX_CE_PKTS / 64; i < OPTIONAL_WORDS; i++)
		any |= atomic_load_explicit(&settings->optional[i], memory_order_relaxed);
	return any != 0;
}

static inline bool settings_counter_is_on(const struct device_settings *settings,
					  unsigned int counter)
{
	return atomic_load_explicit(&settings->optional[counter / 64], memory_order_relaxed) &
	       UINT64_C(1) << counter % 64;
}

static inline bool settings_link_is_down(const struct device_settings *settings)
{
	return atomic_load_explicit(&settings->link_changes, memory_order_relaxed) % 2 != 0;
}

static inline unsigned int settings_auto_mode(const struct device_settings *settings)
{
	return atomic_load(&settings->auto_changes) % AUTO_MODES;
}
