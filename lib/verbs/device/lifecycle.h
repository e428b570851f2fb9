/* SPDX-License-Identifier: BSD-3-Clause */
/* What process/handlers.c does to a device at a fork, at the exit, and when descriptors close. */
#pragma once

#include "verbs/device/device.h"

/* If this process has ever started the device, keeps it running from now on. */
void device_keep_running(struct verbs_device *dev);
/* Stops the device although the program still uses it, as when an adapter's file is closed. */
void device_disassociate(struct verbs_device *dev);

/* Tells the peers, and ends the threads and the capture. */
void device_at_exit(struct verbs_device *dev);

void device_atfork_prepare(struct verbs_device *dev);
void device_atfork_parent(struct verbs_device *dev);
void device_atfork_child(struct verbs_device *dev);
