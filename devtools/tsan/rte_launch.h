/* SPDX-License-Identifier: BSD-3-Clause */
/* ThreadSanitizer can't see into EAL, so it is told when lcores begin and end their work. */
#pragma once

#include <sanitizer/tsan_interface.h>

#include_next <rte_launch.h>

static inline lcore_function_t **tsan_work(void)
{
	static lcore_function_t *work;

	return &work;
}

static inline int tsan_do_work(void *argument)
{
	int result;

	__tsan_acquire(tsan_work());
	result = __atomic_load_n(tsan_work(), __ATOMIC_RELAXED)(argument);
	__tsan_release(tsan_work());
	return result;
}

/* All lcores must get the same function. */
#define rte_eal_remote_launch(work, argument, lcore)                                               \
	(__atomic_store_n(tsan_work(), work, __ATOMIC_RELEASE),                                    \
	 rte_eal_remote_launch(tsan_do_work, argument, lcore))
#define rte_eal_mp_wait_lcore() (rte_eal_mp_wait_lcore(), __tsan_acquire(tsan_work()))
