/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs the devices' engines on the EAL lcores, the main one too. */
#pragma once

#include "uroce.h"

/* Nanoseconds from the time-stamp counter. */
const struct uroce_clock *lcores_clock(void);
/* Memory for a device whose port is on `numa_node` (-1: any). */
struct uroce_allocator lcores_allocator(int numa_node);
/* The lcore of each engine, the main lcore first. Returns their number. */
unsigned int lcores_list(const unsigned int **lcores);

/* Call on the main lcore. Returns after lcores_stop, when every lcore has left its loop. */
void lcores_run(struct uroce_device *const *devices, unsigned int count, bool busy_poll);
/* From a control thread, once nothing will call into an engine again. */
void lcores_stop(void);
/* From a control thread: returns when every lcore has left the burst that it was in. */
void lcores_visit(void);
/* From any thread: uroce_device_count_error on the first device, while the lcores run. */
void lcores_note_error(int error);
