/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The order in which a device's parts start and stop. lifecycle.c decides when. It calls these with
 * the startup lock, and without the engine lock.
 */
#pragma once

#include "verbs/device/device.h"

/* A recursive mutex, held to start or stop any device. Take it before an engine lock. */
void startup_lock(void);
void startup_unlock(void);
void startup_atfork_child(void);

/* On failure, the cause has been printed. */
int device_start(struct verbs_device *dev);
/* Disconnects from peers and ends the threads. The program's own calls still step the engine. */
void device_wind_down(struct verbs_device *dev);
/* Winds down, and frees the core device. No object may be left in it. */
void device_stop(struct verbs_device *dev);
