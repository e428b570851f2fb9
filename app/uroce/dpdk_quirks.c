/* SPDX-License-Identifier: BSD-3-Clause */
/* Functions that DPDK's libraries bind to in place of their own, each to close a race there. */
#include <dlfcn.h>
#include <string.h>

#include <rte_interrupts.h>

#include "lcores.h"

/* Telemetry parses each client's request with strtok, on that client's thread. */
char *strtok(char *restrict text, const char *restrict delimiters)
{
	static _Thread_local char *rest;

	return strtok_r(text, delimiters, &rest);
}

/*
 * When its peer leaves, memif's interrupt handler marks the port as disconnected, makes this call,
 * and unmaps the rings, which an lcore in mid-burst would still read. So wait for the lcores here.
 */
int rte_intr_callback_unregister(const struct rte_intr_handle *handle,
				 rte_intr_callback_fn callback, void *argument)
{
	typeof(rte_intr_callback_unregister) *dpdk = dlsym(RTLD_NEXT, __func__);

	if (rte_thread_is_intr())
		lcores_visit();
	return dpdk(handle, callback, argument);
}
