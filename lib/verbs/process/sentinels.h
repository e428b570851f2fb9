/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two spare descriptors, one below and one above those of a running device. When the program closes
 * one of them, it is closing all its descriptors, as daemons do. The device must then stop, before
 * its descriptors' numbers are reused for the program's files.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

struct sentinels {
	atomic_int low; /* -1 if there is none */
	atomic_int high;
	atomic_uint first_free; /* the device had no descriptor from here on, when it started */
};

void sentinels_init(struct sentinels *sentinels);
/* Before and after the device opens its descriptors. A failure only leaves a sentinel out. */
void sentinels_open_low(struct sentinels *sentinels);
void sentinels_open_high(struct sentinels *sentinels);
void sentinels_close(struct sentinels *sentinels);
/* Whether closing `first` to `last` closes the device's descriptors, or begins a loop that will. */
bool sentinels_detect_close_all(const struct sentinels *sentinels, unsigned int first,
				unsigned int last);
