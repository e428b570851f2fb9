/* SPDX-License-Identifier: BSD-3-Clause */
/* Launches and stops the poll loop on each lcore, and gives devices DPDK's clock and heap. */
#include "lcores.h"

#include <pthread.h>

#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_launch.h>
#include <rte_lcore.h>
#include <rte_malloc.h>

#include "base/host.h"
#include "ports.h"

static struct {
	const struct ports *ports;
	bool busy_poll;
	/* lcores_quiesce holds this, so that the lcores don't stop while it waits for them. */
	pthread_mutex_t lock;
	pthread_cond_t launched;
	enum {
		LCORES_WAITING,
		LCORES_RUNNING,
		LCORES_STOPPED
	} state;
} run = {.lock = PTHREAD_MUTEX_INITIALIZER, .launched = PTHREAD_COND_INITIALIZER};

/* The clock's scale, in nanoseconds per cycle, has this many fractional bits. */
#define CLOCK_SHIFT 32

static uint64_t tsc_now(void *context)
{
	return (unsigned __int128)rte_rdtsc() * *(const uint64_t *)context >> CLOCK_SHIFT;
}

const struct uroce_clock *lcores_clock(void)
{
	static uint64_t scale;
	static struct uroce_clock clock = {.now = tsc_now, .context = &scale};

	clock.hz = rte_get_tsc_hz();
	scale = (NS_PER_SECOND << CLOCK_SHIFT) / clock.hz;
	return &clock;
}

static void *heap_alloc(void *node, size_t size)
{
	return rte_zmalloc_socket("uroce", size, RTE_CACHE_LINE_SIZE, (int)(intptr_t)node);
}

static void heap_free(void *node, void *memory)
{
	rte_free(memory);
}

struct uroce_allocator lcores_allocator(int numa_node)
{
	/*
	 * Without hugepages DPDK's heap is ordinary memory of a fixed size, which would only limit
	 * the number of QPs. The C library's grows, and lands on the node of the lcore using it.
	 */
	if (!rte_eal_has_hugepages())
		return uroce_libc_allocator;
	return (struct uroce_allocator){heap_alloc, heap_free, (void *)(intptr_t)numa_node};
}

unsigned int lcores_list(const unsigned int **lcores)
{
	static unsigned int list[RTE_MAX_LCORE];
	static unsigned int count;
	unsigned int lcore;

	if (count == 0) {
		list[count++] = rte_get_main_lcore();
		RTE_LCORE_FOREACH_WORKER (lcore)
			list[count++] = lcore;
	}
	*lcores = list;
	return count;
}

static int run_lcore(void *argument)
{
	unsigned int index = (uintptr_t)argument;
	struct uroce_engine *engines[RTE_MAX_ETHPORTS];

	for (unsigned int i = 0; i < run.ports->count; i++)
		engines[i] = ports_engine(run.ports, i, index);
	uroce_loop_run(engines, run.ports->count, run.busy_poll);
	return 0;
}

void lcores_run(const struct ports *ports, bool busy_poll)
{
	const unsigned int *lcores;
	unsigned int lcore_count = lcores_list(&lcores);

	pthread_mutex_lock(&run.lock);
	run.ports = ports;
	run.busy_poll = busy_poll;
	run.state = LCORES_RUNNING;
	pthread_cond_broadcast(&run.launched);
	pthread_mutex_unlock(&run.lock);
	for (uintptr_t i = 1; i < lcore_count; i++)
		rte_eal_remote_launch(run_lcore, (void *)i, lcores[i]);
	run_lcore(NULL);
	rte_eal_mp_wait_lcore();
}

void lcores_stop(void)
{
	const unsigned int *lcores;
	unsigned int lcore_count;

	pthread_mutex_lock(&run.lock);
	while (run.state == LCORES_WAITING)
		pthread_cond_wait(&run.launched, &run.lock);
	run.state = LCORES_STOPPED;
	lcore_count = lcores_list(&lcores);
	for (unsigned int i = 0; i < lcore_count; i++)
		uroce_loop_stop(ports_engine(run.ports, 0, i));
	pthread_mutex_unlock(&run.lock);
}

void lcores_quiesce(void)
{
	const unsigned int *lcores;

	pthread_mutex_lock(&run.lock);
	for (unsigned int i = 0; run.state == LCORES_RUNNING && i < lcores_list(&lcores); i++)
		control_wait_for_engine(ports_engine(run.ports, 0, i));
	pthread_mutex_unlock(&run.lock);
}
