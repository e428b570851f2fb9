/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Open files of sysfs whose text can change. As in the kernel, each open has a text of its own,
 * which is made anew whenever it is read from its start. Functions keep errno unless they fail.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "verbs/shim/sysfs/tree.h"

/* The most descriptors that Linux gives a process by default. */
#define TRACKED_DESCRIPTORS (1U << 20)

/* A bit for each descriptor that was found not to be an attribute. */
extern uint64_t attribute_ruled_out[TRACKED_DESCRIPTORS / 64];

/* This test is all that a read of any other file pays, after the first read on that descriptor. */
static inline bool attribute_is_ruled_out(int descriptor)
{
	unsigned int number = descriptor;

	if (number >= TRACKED_DESCRIPTORS)
		return descriptor < 0;
	return __atomic_load_n(&attribute_ruled_out[number / 64], __ATOMIC_RELAXED) >> number % 64 &
	       1;
}

/* The descriptor may be an attribute now. */
void attribute_forget(int descriptor);
/* The process has reached a tree, so from now on any open may be of an attribute. */
void attribute_expect(void);
/* After any open. -1, with errno, if the file is an attribute that has no value. */
int attribute_opened(int descriptor);
/*
 * Makes an attribute's text anew, and returns its length. 0 for any other file, and -1 with errno
 * on failure.
 */
int attribute_renew(int descriptor, char text[ENTRY_TEXT_LENGTH]);
bool attribute_is_open_at(int descriptor);
/* After fstat: makes an attribute seem the file that stat finds at its path, as cp requires. */
void attribute_fix_stat(int descriptor, struct stat *status);
