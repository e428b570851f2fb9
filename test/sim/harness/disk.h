/* SPDX-License-Identifier: BSD-3-Clause */
/* Stands between the devices and msync, to see its calls and to play a slow or a broken disk. */
#pragma once

#include <stdatomic.h>

#include "sim.h"

#define DISK_LOG 4096

struct disk_call {
	const uint8_t *start;
	size_t length;
};

extern struct disk {
	struct disk_call log[DISK_LOG]; /* call n, in the order of their ends, is at n % DISK_LOG */
	atomic_uint ended;
	atomic_bool is_stalled; /* calls wait until this is cleared */
	atomic_uint waiting;
	atomic_int error; /* with which calls fail, or 0 */
} disk;

/* Waits until the devices' syncs have ended, or are held by a stall. */
void disk_catch_up(const struct sim *sim);
/* Whether a call from number `first` on has written all of these bytes. */
bool disk_has_written(unsigned int first, const uint8_t *start, size_t length);
