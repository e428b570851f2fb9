/* SPDX-License-Identifier: BSD-3-Clause */
#include "memory/paging/pager.h"

#include <errno.h>
#include <semaphore.h>

#include "base/host.h"
#include "base/thread.h"

#define MAX_ADVICE 65536
/* A fault waits for no more advice than this. */
#define ADVICE_PAGES_AT_ONCE 256

struct advice {
	struct pages pages;
	uint32_t key;
	enum uroce_advice how;
	STAILQ_ENTRY(advice) link;
};

struct pager {
	struct memory *memory;
	pthread_t thread;
	sem_t doorbell;
	atomic_bool rung;
	atomic_bool stopping;
	/* Under the memory's lock. */
	STAILQ_HEAD(, advice) advice;
	unsigned int advice_count;
};

static void serve(struct memory *memory, struct fault *fault)
{
	struct paging *paging = paging_get(memory, fault->key);

	/* If the region has gone, the owner will find that out by trying again. */
	if (paging == NULL)
		return;
	fault->why = paging_map(paging, &fault->pages,
				fault->write ? UROCE_ADVICE_WRITE : UROCE_ADVICE_READ,
				PAGE_FAULTS_SQ + fault->user);
	paging_put(paging);
}

/* One fault of each engine. Returns whether there was any. */
static bool serve_engines(struct memory *memory)
{
	bool any = false;

	for (unsigned int i = 0; i < memory->engine_count; i++) {
		struct fault_queue *queue = &memory->fault_queues[i];
		uint32_t served = atomic_load_explicit(&queue->served, memory_order_relaxed);

		/* These two pair with the engine's release and acquire. */
		if (served == atomic_load_explicit(&queue->submitted, memory_order_acquire))
			continue;
		serve(memory, &queue->faults[served % FAULT_QUEUE_SIZE]);
		atomic_store_explicit(&queue->served, served + 1, memory_order_release);
		any = true;
	}
	return any;
}

static void drop_advice(struct pager *pager)
{
	struct advice *advice;

	pthread_mutex_lock(&pager->memory->lock);
	advice = STAILQ_FIRST(&pager->advice);
	STAILQ_REMOVE_HEAD(&pager->advice, link);
	pager->advice_count--;
	pthread_mutex_unlock(&pager->memory->lock);
	host_free(pager->memory->allocator, advice);
}

static bool follow_advice(struct pager *pager)
{
	struct advice *advice;
	struct paging *paging;
	struct pages part;
	bool ended = true;

	pthread_mutex_lock(&pager->memory->lock);
	advice = STAILQ_FIRST(&pager->advice);
	pthread_mutex_unlock(&pager->memory->lock);
	if (advice == NULL)
		return false;
	part = pages_in_both(advice->pages,
			     (struct pages){0, advice->pages.first + ADVICE_PAGES_AT_ONCE});
	paging = paging_get(pager->memory, advice->key);
	if (paging != NULL) {
		ended = paging_map(paging, &part, advice->how, PAGE_PREFETCH) != NULL;
		advice->pages.first = part.end;
		paging_put(paging);
	}
	if (ended || pages_are_empty(advice->pages))
		drop_advice(pager);
	return true;
}

static void *run(void *argument)
{
	struct pager *pager = argument;

	while (!atomic_load(&pager->stopping)) {
		bool served = serve_engines(pager->memory);

		if (follow_advice(pager) || served)
			continue;
		/* Clearing `rung` first, and looking once more, loses no wake-up. */
		if (!atomic_exchange(&pager->rung, false))
			sem_wait(&pager->doorbell);
	}
	return NULL;
}

void pager_wake(struct memory *memory)
{
	if (!atomic_exchange(&memory->pager->rung, true))
		sem_post(&memory->pager->doorbell);
}

static int start(struct memory *memory)
{
	struct pager *pager = host_alloc(memory->allocator, sizeof(*pager));
	int error;

	if (pager == NULL)
		return -ENOMEM;
	pager->memory = memory;
	sem_init(&pager->doorbell, 0, 0);
	STAILQ_INIT(&pager->advice);
	error = thread_start(&pager->thread, "uroce-pager", run, pager);
	if (error == 0)
		memory->pager = pager;
	else
		host_free(memory->allocator, pager);
	return error;
}

int pager_start(struct memory *memory)
{
	int error;

	pthread_mutex_lock(&memory->lock);
	error = memory->pager == NULL ? start(memory) : 0;
	pthread_mutex_unlock(&memory->lock);
	return error;
}

void pager_stop(struct memory *memory)
{
	struct pager *pager = memory->pager;

	if (pager == NULL)
		return;
	atomic_store(&pager->stopping, true);
	sem_post(&pager->doorbell);
	pthread_join(pager->thread, NULL);
	while (pager->advice_count != 0)
		drop_advice(pager);
	sem_destroy(&pager->doorbell);
	host_free(memory->allocator, pager);
}

int pager_advise(struct memory *memory, uint32_t key, struct pages pages, enum uroce_advice how)
{
	struct advice *advice = host_alloc(memory->allocator, sizeof(*advice));
	struct pager *pager = memory->pager;
	bool has_room;

	if (advice == NULL)
		return -ENOMEM;
	*advice = (struct advice){.pages = pages, .key = key, .how = how};
	pthread_mutex_lock(&memory->lock);
	has_room = pager->advice_count < MAX_ADVICE;
	if (has_room) {
		STAILQ_INSERT_TAIL(&pager->advice, advice, link);
		pager->advice_count++;
	}
	pthread_mutex_unlock(&memory->lock);
	if (!has_room) {
		host_free(memory->allocator, advice);
		return -ENOMEM;
	}
	pager_wake(memory);
	return 0;
}
