/* SPDX-License-Identifier: BSD-3-Clause */
/* How top, export and sysfs, which run until a signal, come to an end. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* From now on SIGINT, SIGTERM and SIGHUP only make stop_requested true. */
void catch_stop_signals(void);
bool stop_requested(void);
/* Sleeps until `time` of host_monotonic_ns. Returns false if a stop was requested. */
bool sleep_until(uint64_t time);
