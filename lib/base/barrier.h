/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An asymmetric memory barrier. A fence on the data path would wait for the cache lines of the
 * last frames sent. So the frequent side, barrier_light, only stops the compiler from reordering.
 * The rare side, barrier_heavy, calls membarrier, which runs a fence on each running thread of the
 * process. As a pair, they order accesses as a full fence on both sides would.
 */
#pragma once

#include <errno.h>
#include <linux/membarrier.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/raw_syscall.h"

/*
 * Whether other processors see a thread's plain stores in the order in which it made them. arm64's
 * don't. test/order defines this as 0, to check arm64's paths on any processor.
 */
#ifndef STORES_KEEP_ORDER
#ifdef __x86_64__
#define STORES_KEEP_ORDER 1
#else
#define STORES_KEEP_ORDER 0
#endif
#endif

/* Registers the process for barrier_heavy. Returns 0 or a negative errno. */
static inline int barrier_prepare(void)
{
	return raw_syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

static inline void barrier_light(void)
{
	atomic_signal_fence(memory_order_seq_cst);
}

static inline void barrier_heavy(void)
{
	raw_syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}
