/* SPDX-License-Identifier: BSD-3-Clause */
/* An operator's settings for a device, in the statistics store. Each change is one atomic write. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define AUTO_MODES 4

struct device_settings {
	_Atomic uint64_t link_changes; /* odd while the link is set down */
	atomic_uint auto_changes;      /* the number of changes * AUTO_MODES + the mode */
};

/* The settings publish no other data, so the data path reads them with relaxed loads. */
static inline bool settings_link_is_down(const struct device_settings *settings)
{
	return atomic_load_explicit(&settings->link_changes, memory_order_relaxed) % 2 != 0;
}

static inline unsigned int settings_auto_mode(const struct device_settings *settings)
{
	return atomic_load(&settings->auto_changes) % AUTO_MODES;
}
