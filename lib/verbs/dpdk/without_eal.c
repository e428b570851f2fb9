/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Stand-ins for the functions that would link EAL into every process under uroce-run. EAL brings
 * constructors, and 4 KiB of thread-local storage that each thread's stack pays for.
 */
#include <errno.h>

#include "base/trace.h"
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

void trace_qp_state(const char *device, uint32_t qpn, uint8_t from, uint8_t to)
{
}

void trace_qp_retry(const char *device, uint32_t qpn, uint32_t psn, uint8_t retries)
{
}

void trace_event(const char *device, uint32_t qpn, const char *reason)
{
}

void trace_cm_receive(const char *device, uint16_t attribute, uint32_t local_id, uint32_t remote_id)
{
}

void trace_link_state(const char *device, uint8_t up)
{
}
