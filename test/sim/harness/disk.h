/* SPDX-License-Identifier: BSD-3-Clause */
/* Stands between the devices and msync, to see its calls and to play a slow or a broken disk. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

struct disk {
	atomic_uint calls;	 /* that have begun */
	_Atomic uintptr_t start; /* these two are of the latest call */
	atomic_size_t length;
	atomic_uint held_calls; /* the calls up to this number wait until it is lowered */
	atomic_uint waiting;	/* the calls that do so now */
	atomic_int error;	/* with which calls fail, or 0 */
};

extern struct disk disk;
