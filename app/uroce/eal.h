/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts and ends DPDK's environment. */
#pragma once

#include <sched.h>

#include "options.h"

/* Logs a failure. `control_cpus` gets the CPUs for control threads. */
int eal_start(char *program, const struct options *options, cpu_set_t *control_cpus);
void eal_finish(void);
