/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Stand-ins for the functions that would link EAL into every process under uroce-run. EAL brings
 * constructors, and 4 KiB of thread-local storage that each thread's stack pays for.
 */
#include <errno.h>

#include "device/engine.h"
#include "link_drivers.h"

/* Only a device with several engines has inboxes, and a verbs device has one engine. */
struct rte_ring *engine_create_inbox(const struct uroce_allocator *allocator)
{
	return NULL;
}

/* device/link.c opens a driver that needs EAL through the plugin, which has the real functions. */
int link_open_ethdev(const struct link_config *config, struct link_stack *stack,
		     char error[LINK_ERROR_LENGTH])
{
	return -ENOTSUP;
}

int link_open_pair(const struct link_config *config, struct link_stack *stack,
		   char error[LINK_ERROR_LENGTH])
{
	return -ENOTSUP;
}
