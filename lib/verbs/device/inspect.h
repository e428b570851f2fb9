/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The device's state and counters, from any thread. These functions never start the device, and
 * leave nothing open.
 */
#pragma once

#include "verbs/device/config.h"

struct counter_value {
	const char *group;
	const char *name;
	uint64_t value;
};

struct counter_values {
	struct counter_value *list; /* for free() */
	unsigned int count;
	/* The caller sets it to ask for values. It is cleared if there are only names. */
	bool has_values;
};

/*
 * `counters` is NULL or empty. It gets those of `counters` and `hw_counters` that are switched on.
 * Only the process that has a DPDK port gets their values.
 */
int inspect_device(struct description *description, struct counter_values *counters);
