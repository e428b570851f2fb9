/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * In place of device/inbox.c, which would bring EAL into every process under uroce-run: its
 * constructors, and 4 KiB of thread-local storage that each thread's stack pays for.
 */
#include "device/engine.h"

struct rte_ring *engine_create_inbox(const struct uroce_allocator *allocator)
{
	return NULL;
}
