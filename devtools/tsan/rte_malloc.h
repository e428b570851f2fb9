/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * ThreadSanitizer sees rte_free clear memory, but not the heap's spinlock. So every rte_free of the
 * program, DPDK's own too, goes through a mutex that it can see.
 */
#pragma once

#include <dlfcn.h>
#include <pthread.h>

#include_next <rte_malloc.h>

__attribute__((weak, visibility("default"))) void rte_free(void *memory)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	typeof(rte_free) *dpdk = dlsym(RTLD_NEXT, __func__);

	pthread_mutex_lock(&lock);
	dpdk(memory);
	pthread_mutex_unlock(&lock);
}
