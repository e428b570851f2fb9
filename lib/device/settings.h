/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The settings that stage a network: the impairment, the bottleneck and DCQCN's parameters. They
 * are in the statistics store (stats/setting.h), so they hold for all of a device's processes.
 * Each engine applies a change in its next step. Any thread may make these calls.
 */
#pragma once

#include "link/bottleneck_settings.h"
#include "uroce.h"

const struct stats_store *device_store(const struct uroce_device *device);

typedef void device_settings_handler(struct uroce_device *device, void *context);

/*
 * The first engine's owner calls `handler` at the start of a step, when a setting may have changed.
 * Only that owner may set it.
 */
void device_set_settings_handler(struct uroce_device *device, device_settings_handler *handler,
				 void *context);

/* Reads the bottleneck that is in force, as it was given, and returns its version. */
uint32_t device_get_bottleneck(struct uroce_device *device, struct bottleneck_settings *settings);
/* Fails as stats_setting_write does. */
int device_set_bottleneck(struct uroce_device *device, uint32_t seen,
			  struct bottleneck_settings settings);
/* Sets a bottleneck until the last process that has made this call ends, or another is set. */
int device_set_temporary_bottleneck(struct uroce_device *device,
				    struct bottleneck_settings settings);
/* The bytes that wait in the bottleneck. */
uint64_t device_bottleneck_depth(const struct uroce_device *device);
