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

/* A view of the statistics of a device that processes share. */
struct device_reader {
	struct uroce_local_rundir *rundir; /* NULL if there is none yet */
	int directory;			   /* its descriptor, or -1 */
	struct uroce_device *device;	   /* its name is DEVICE_NAME */
};

/*
 * Without `create`, a device that has never run gets no statistics file, since uroce-stat shows the
 * device once there is one. It then reads as blank. device_reader_close must follow even a failure.
 */
int device_reader_open(struct device_reader *reader, const struct dev_config *config, bool create);
void device_reader_close(struct device_reader *reader);

static inline bool device_reader_has_file(const struct device_reader *reader)
{
	return uroce_device_directory(reader->device) >= 0;
}
