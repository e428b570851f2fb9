/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reads a device's state and counters, from any thread. This never starts the device, and leaves
 * nothing open.
 */
#pragma once

#include "verbs/device/device.h"

struct counter_value {
	const char *group;
	const char *name;
	uint64_t value;
};

struct counter_values {
	struct counter_value *list; /* for free() */
	unsigned int count;
	/* The caller sets this to ask for values. It is cleared if only the names can be had. */
	bool has_values;
};

/*
 * `counters` is NULL or empty. It gets the enabled counters of the groups `counters` and
 * `hw_counters`. On a DPDK port, only the process that has the port gets their values.
 */
int device_inspect(struct verbs_device *dev, struct description *description,
		   struct counter_values *counters);
