/* SPDX-License-Identifier: BSD-3-Clause */
/* Functions that DPDK's libraries bind to in place of the real ones, each to mend a fault. */
#include <dlfcn.h>
#include <string.h>

#include <rte_interrupts.h>
#include <rte_version.h>

#include "lcores.h"
#include "link/dpdk/fanout.h"

/* Before DPDK 26.07, telemetry parses each request with strtok, on its client's own thread. */
#if RTE_VERSION < RTE_VERSION_NUM(26, 7, 0, 0)
char *strtok(char *restrict text, const char *restrict delimiters)
{
	static _Thread_local char *rest;

	return strtok_r(text, delimiters, &rest);
}
#endif

/*
 * When a memif port's peer leaves, the interrupt handler marks the port as disconnected, calls this
 * function, and unmaps the rings. An lcore in mid-burst would still read the rings, so the handler
 * waits here until each has left its burst.
 */
int rte_intr_callback_unregister(const struct rte_intr_handle *handle,
				 rte_intr_callback_fn callback, void *argument)
{
	typeof(rte_intr_callback_unregister) *dpdk = dlsym(RTLD_NEXT, __func__);

	if (rte_thread_is_intr())
		lcores_quiesce();
	return dpdk(handle, callback, argument);
}

int setsockopt(int descriptor, int level, int name, const void *value, socklen_t length)
{
	return setsockopt_with_free_fanout(dlsym(RTLD_NEXT, __func__), descriptor, level, name,
					   value, length);
}
