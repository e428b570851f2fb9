/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs the devices' engines on the EAL lcores, the main one too. */
#pragma once

#include "uroce.h"

struct ports;

/* A clock of nanoseconds from the time-stamp counter. */
const struct uroce_clock *lcores_clock(void);
/* The allocator for a device whose port is on `numa_node` (-1: any). */
struct uroce_allocator lcores_allocator(int numa_node);
/* The lcore of each engine, the main lcore first. Returns their number. */
unsigned int lcores_list(const unsigned int **lcores);

/* Runs the engines. Call it on the main lcore. It returns after lcores_stop. */
void lcores_run(const struct ports *ports, bool busy_poll);
/* Stops the lcores. Call it from a control thread, once nothing will call into an engine again. */
void lcores_stop(void);
/* Returns when every lcore has left the burst that it was in. Call it from a control thread. */
void lcores_quiesce(void);
