/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A memory barrier in two unequal halves. A fence on the data path would wait for every cache line
 * that the last frames lie in. So the frequent side has none, and the rare side has the kernel
 * interrupt the process's other threads.
 */
#pragma once

#include <errno.h>
#include <linux/membarrier.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/raw_syscall.h"

/* Before a process uses the pair. */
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
