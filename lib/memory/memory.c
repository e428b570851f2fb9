/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets up a device's struct memory, and creates and destroys protection domains. */
#include "memory/memory.h"

#include <errno.h>

#include "base/host.h"
#include "base/procfs.h"
#include "memory/paging/pager.h"
#include "memory/syncer.h"

int memory_init(struct memory *memory, const struct uroce_allocator *allocator,
		unsigned int engines, const struct stats_store *stats_store, unsigned int proc_slot)
{
	procfs_get();
	memory->stats_store = stats_store;
	memory->first_number = proc_slot * MR_NUMBERS_PER_PROC_SLOT + 1;
	memory->allocator = allocator;
	pthread_mutex_init(&memory->lock, NULL);
	memory->key_table = host_alloc(allocator, (size_t)KEY_SLOTS * sizeof(*memory->key_table));
	memory->readers = host_alloc(allocator, engines * sizeof(*memory->readers));
	memory->fault_queues = host_alloc(allocator, engines * sizeof(*memory->fault_queues));
	if (memory->key_table == NULL || memory->readers == NULL || memory->fault_queues == NULL)
		return -ENOMEM;
	for (unsigned int i = 0; i < engines; i++) {
		memory->fault_queues[i].memory = memory;
		tracker_add_hazard(&memory->fault_queues[i].hazard);
	}
	memory->engine_count = engines;
	memory->paging_unsupported_reason = uffd_monitor_unsupported_reason();
	return memb_rcu_init();
}

void memory_fini(struct memory *memory)
{
	pager_stop(memory);
	syncer_stop(memory);
	procfs_put();
	for (unsigned int i = 0; i < memory->engine_count; i++)
		tracker_remove_hazard(&memory->fault_queues[i].hazard);
	host_free(memory->allocator, memory->fault_queues);
	host_free(memory->allocator, memory->key_table);
	host_free(memory->allocator, memory->readers);
	pthread_mutex_destroy(&memory->lock);
}

void memory_atfork_child(struct memory *memory)
{
	procfs_put();
}

int memory_create_pd(struct memory *memory, struct uroce_pd **pd)
{
	*pd = host_alloc(memory->allocator, sizeof(**pd));
	if (*pd == NULL)
		return -ENOMEM;
	(*pd)->memory = memory;
	return 0;
}

int uroce_pd_destroy(struct uroce_pd *pd)
{
	if (atomic_load(&pd->users) != 0)
		return -EBUSY;
	host_free(pd->memory->allocator, pd);
	return 0;
}
