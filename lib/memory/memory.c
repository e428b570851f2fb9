/* SPDX-License-Identifier: BSD-3-Clause */
#include "memory/memory.h"

#include <errno.h>
#include <sched.h>

#include "base/host.h"
#include "memory/paging/pager.h"
#include "base/proc.h"

int memory_init(struct memory *memory, const struct uroce_allocator *allocator,
		unsigned int engines, const struct ledger *ledger, unsigned int seat)
{
	proc_hold();
	memory->ledger = ledger;
	memory->first_number = seat * NUMBERS_OF_A_SEAT + 1;
	memory->allocator = allocator;
	pthread_mutex_init(&memory->lock, NULL);
	pthread_mutex_init(&memory->synchronizing, NULL);
	memory->regions = host_alloc(allocator, (size_t)KEY_SLOTS * sizeof(*memory->regions));
	memory->rcu = host_alloc(allocator, rte_rcu_qsbr_get_memsize(engines));
	memory->fault_queues = host_alloc(allocator, engines * sizeof(*memory->fault_queues));
	if (memory->regions == NULL || memory->rcu == NULL || memory->fault_queues == NULL)
		return -ENOMEM;
	rte_rcu_qsbr_init(memory->rcu, engines);
	for (unsigned int i = 0; i < engines; i++) {
		rte_rcu_qsbr_thread_register(memory->rcu, i);
		memory->fault_queues[i].memory = memory;
		tracker_add_user(&memory->fault_queues[i].tracker_user);
	}
	memory->engine_count = engines;
	memory->paging_obstacle = watcher_obstacle();
	return barrier_prepare();
}

void memory_fini(struct memory *memory)
{
	pager_stop(memory);
	proc_release();
	for (unsigned int i = 0; i < memory->engine_count; i++)
		tracker_remove_user(&memory->fault_queues[i].tracker_user);
	host_free(memory->allocator, memory->fault_queues);
	host_free(memory->allocator, memory->regions);
	host_free(memory->allocator, memory->rcu);
	pthread_mutex_destroy(&memory->synchronizing);
	pthread_mutex_destroy(&memory->lock);
}

void memory_disown(struct memory *memory)
{
	proc_release();
}

void memory_synchronize(struct memory *memory)
{
	uint64_t token;

	/*
	 * DPDK remembers the least token that a check saw, and skips the checks that this covers.
	 * An earlier check could so vouch for an engine that came online after it had looked.
	 */
	pthread_mutex_lock(&memory->synchronizing);
	token = rte_rcu_qsbr_start(memory->rcu);
	barrier_heavy();
	/* The engine that we wait for may need this CPU. */
	while (!rte_rcu_qsbr_check(memory->rcu, token, false))
		sched_yield();
	pthread_mutex_unlock(&memory->synchronizing);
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
