/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens a device's link stack as uroce-run asked: the driver, and the wrappers above it. */
#pragma once

#include "verbs/device/device.h"

/* On failure, the cause has been printed. */
int device_link_open(struct verbs_device *dev);
/* Applies the options that need the open core device, before its first step. */
int device_link_apply_settings(struct verbs_device *dev);
void device_link_close(struct verbs_device *dev);
/* The process ends with the link open. The caller has the lock, and steps the engine no more. */
void device_link_at_exit(struct verbs_device *dev);
