/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads a few fields of /proc/PID/stat. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process_stat {
	pid_t pid; /* as /proc numbers it */
	pid_t parent;
	uint64_t start_time;
	char state;
};

/* `pid` 0 is the caller. It needs a procfs_get. */
bool process_stat_read(pid_t pid, struct process_stat *stat);
