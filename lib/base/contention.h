/* SPDX-License-Identifier: BSD-3-Clause */
/* Tells whether a thread has to share its CPU, from the scheduler's own account. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Whether the calling thread has lately spent a good part of its time waiting for a CPU. `now` is
 * CLOCK_MONOTONIC. It reads /proc once in a few milliseconds, and so needs a procfs_get. Where the
 * kernel does not tell, the answer is true.
 */
bool cpu_is_contended(uint64_t now);
/* The thread's last answer, at no cost. */
bool cpu_was_contended(void);
/* This thread's mean wait for a CPU, between the last two samples. */
uint64_t cpu_delay_ns(void);
