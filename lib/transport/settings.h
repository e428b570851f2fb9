/* SPDX-License-Identifier: BSD-3-Clause */
/* What an operator sets for a whole device. It lies in the ledger, and each change is one store. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define AUTO_MODES 4

struct device_settings {
	_Atomic uint64_t link_changes; /* odd while the link is set down */
	atomic_uint auto_changes;      /* a count, times AUTO_MODES, plus the mode */
};

static inline bool settings_link_is_down(const struct device_settings *settings)
{
	return atomic_load_explicit(&settings->link_changes, memory_order_relaxed) % 2 != 0;
}

static inline unsigned int settings_auto_mode(const struct device_settings *settings)
{
	return atomic_load(&settings->auto_changes) % AUTO_MODES;
}
