/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The impairment of a device that processes share. It lies in the statistics store, and each
 * process copies it into its own wrapper.
 */
#pragma once

#include "uroce.h"
#include "uroce_impair.h"

/* Reads the device's settings, each within its range, and returns their version. */
uint32_t shared_impairment_load(struct uroce_device *device,
				struct uroce_impair_settings *settings);
/* Fails as stats_setting_write does. */
int shared_impairment_store(struct uroce_device *device, uint32_t seen,
			    const struct uroce_impair_settings *settings);

/* Gives `impair` the device's settings, if they are newer than its own. From any thread. */
int shared_impairment_apply(struct uroce_device *device, struct uroce_impair *impair);
/* Does so now, and after every change. Call it before the device's first step. */
int shared_impairment_follow(struct uroce_device *device, struct uroce_impair *impair);
/*
 * Before that: gives this process other settings, until the device's next change. The processes
 * that give the same `key` count their frames together for `nth`.
 */
int shared_impairment_override(struct uroce_device *device, struct uroce_impair *impair,
			       const struct uroce_impair_settings *settings, uint32_t key);
