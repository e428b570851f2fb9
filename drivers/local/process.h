/* SPDX-License-Identifier: BSD-3-Clause */
/* Tells a stopped process from one that waits for a CPU, where /proc shows it. */
#pragma once

#include <stdint.h>

/* In another PID namespace the pid names another process, but that one started at another time. */
struct process_id {
	uint32_t pid; /* 0 if unknown */
	uint32_t start_time;
};

enum process_state {
	PROCESS_UNKNOWN,  /* it sleeps or is frozen, or /proc does not show it */
	PROCESS_RUNNABLE, /* its first thread runs, or waits for a CPU */
	PROCESS_STOPPED,
};

struct process_id process_own_id(void);
enum process_state process_state(struct process_id id);
