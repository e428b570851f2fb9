/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The order in which the device's parts start and stop. runtime.c decides when, and calls these one
 * at a time, without holding the engine.
 */
#pragma once

int startup_start(void);
/* Tells the peers, and ends our threads. The program's own calls still step the engine. */
void startup_wind_down(void);
/* Winds down, and frees the device. No object may be left in it. */
void startup_stop(void);
