/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts and ends EAL. */
#pragma once

#include <sched.h>

#include "options.h"

/* Starts EAL, and sets `control_cpus` to the CPUs for control threads. Logs a failure. */
int eal_start(char *program, const struct options *options, cpu_set_t *control_cpus);
void eal_finish(void);
