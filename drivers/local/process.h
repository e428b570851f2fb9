/* SPDX-License-Identifier: BSD-3-Clause */
/* Tells a stopped process from one that waits for a CPU, where /proc shows it. */
#pragma once

#include <stdint.h>

/* In another PID namespace `pid` may name another process. `start_time` tells the two apart. */
struct process_id {
	uint32_t pid; /* 0 if unknown */
	uint32_t start_time;
};

enum process_state {
	PROCESS_UNKNOWN,  /* the process sleeps or is frozen, or /proc does not show it */
	PROCESS_RUNNABLE, /* the main thread runs, or waits for a CPU */
	PROCESS_STOPPED,
};

/* Both need a procfs_get. */
struct process_id process_own_id(void);
enum process_state process_state(struct process_id id);
