/* SPDX-License-Identifier: BSD-3-Clause */
/* How the commands that run for ever come to an end. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* From now on SIGINT, SIGTERM and SIGHUP only ask for a stop. */
void catch_stop_signals(void);
bool stop_is_asked(void);
/* False if a stop was asked for first. */
bool sleep_until(uint64_t time);
