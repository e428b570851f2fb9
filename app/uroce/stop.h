/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The request to exit, from a signal or from the console. It ends every wait of a control thread.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define STOP_NEVER UINT64_MAX

enum stop_wake {
	WAKE_DEADLINE,
	WAKE_READABLE,
	WAKE_STOP,
};

/* Call this before any thread starts, so that all threads block SIGINT and SIGTERM. */
int stop_init(void);
void stop_request(void);
bool stop_requested(void);
/* Waits until `deadline` of host_monotonic_ns, or until `descriptor` (-1: none) is readable. */
enum stop_wake stop_wait(int descriptor, uint64_t deadline);
