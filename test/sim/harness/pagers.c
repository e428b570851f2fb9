/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps the fake clock in step with the pager threads, and stops one on request. */
#include <sched.h>
#include <time.h>

#include "device/device.h"
#include "paged.h"

static struct shared_heap {
	struct uroce_allocator inner;
	pthread_t test_thread;
	atomic_size_t bytes;
	atomic_bool stalls, stalled;
} heaps[2];
static pthread_mutex_t heap_lock = PTHREAD_MUTEX_INITIALIZER;

static struct shared_heap *heap_of(const struct sim_node *node)
{
	return &heaps[node - node->sim->nodes];
}

void yield_since(uint64_t *since)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	*since = *since ?: (uint64_t)now.tv_sec;
	if (now.tv_sec - *since > 10)
		fail_msg("Another thread never did its part");
	sched_yield();
}

bool pagers_catch_up(struct sim *sim)
{
	bool any = false;

	FOR_EACH (node, sim->nodes)
		for (unsigned int i = 0; i < node->device->engine_count; i++) {
			const struct fault_queue *queue = &node->device->memory.fault_queues[i];

			if (fault_queue_is_idle(queue) || heap_of(node)->stalls ||
			    (node->paused >> i & 1))
				continue;
			await(queue->served == queue->submitted);
			any = true;
		}
	return any;
}

static void *shared_alloc(void *context, size_t size)
{
	struct shared_heap *heap = context;
	void *memory;

	while (heap->stalls && !pthread_equal(pthread_self(), heap->test_thread)) {
		heap->stalled = true;
		usleep(50);
	}
	heap->bytes += size;
	pthread_mutex_lock(&heap_lock);
	memory = heap->inner.alloc(heap->inner.context, size);
	pthread_mutex_unlock(&heap_lock);
	return memory;
}

static void shared_free(void *context, void *memory)
{
	struct shared_heap *heap = context;

	pthread_mutex_lock(&heap_lock);
	heap->inner.free(heap->inner.context, memory);
	pthread_mutex_unlock(&heap_lock);
}

void pager_share_heap(struct sim_node *node)
{
	struct shared_heap *heap = heap_of(node);

	*heap = (struct shared_heap){.inner = node->heap.allocator, .test_thread = pthread_self()};
	node->device->allocator = (struct uroce_allocator){shared_alloc, shared_free, heap};
}

size_t pager_heap_bytes(const struct sim_node *node)
{
	return heap_of(node)->bytes;
}

void pager_stall(struct sim_node *node)
{
	heap_of(node)->stalled = false;
	heap_of(node)->stalls = true;
}

void pager_await_stall(const struct sim_node *node)
{
	await(heap_of(node)->stalled);
}

void pager_release(struct sim_node *node)
{
	heap_of(node)->stalls = false;
}
