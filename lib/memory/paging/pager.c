/* SPDX-License-Identifier: BSD-3-Clause */
#include "memory/paging/pager.h"

#include <errno.h>
#include <semaphore.h>

#include "base/host.h"
#include "base/thread.h"

#define MAX_ADVICE 65536
/* A message that finds no room here faults again for each slice. */
#define MAX_RESTS 1024
/* A fault waits for no more advice than this, and for no more of another message's rest. */
#define BACKGROUND_PAGES 256

/* What is left of a long message after its fault was answered. */
struct rest {
	struct fault fault;
	uint64_t next; /* the pages before this one have had their turn */
};

struct advice {
	struct pages pages;
	uint32_t key;
	enum uroce_advice how;
	STAILQ_ENTRY(advice) link;
};

struct pager {
	struct memory *memory;
	struct thread thread;
	sem_t doorbell;
	atomic_bool rung;
	atomic_bool stopping;
	/* Under the memory's lock. */
	STAILQ_HEAD(, advice) advice;
	unsigned int advice_count;
	/* The thread's own. */
	unsigned int rest_count;
	unsigned int turn;
	struct rest rests[MAX_RESTS];
};

static enum uroce_advice advice_for(const struct fault *fault)
{
	return fault->write ? UROCE_ADVICE_WRITE : UROCE_ADVICE_READ;
}

/* The rest that traffic has caught up with, if this fault is no more than that. */
static struct rest *find_rest(struct pager *pager, const struct fault *fault, uint64_t missing)
{
	for (unsigned int i = 0; i < pager->rest_count; i++) {
		const struct fault *earlier = &pager->rests[i].fault;

		if (earlier->key == fault->key && earlier->user == fault->user &&
		    earlier->write == fault->write && earlier->pages.first <= missing &&
		    fault->pages.end <= earlier->pages.end)
			return &pager->rests[i];
	}
	return NULL;
}

static void serve(struct pager *pager, struct fault *fault)
{
	struct paging *paging = paging_get(pager->memory, fault->key);
	const struct fault whole = *fault;
	struct rest *rest;
	uint64_t missing;

	/* If the region has gone, the owner will find that out by trying again. */
	if (paging == NULL)
		return;
	missing = paging_first_missing(paging, whole.pages, whole.write);
	rest = find_rest(pager, fault, missing);
	fault->relapsed = rest != NULL && missing < RTE_MIN(rest->next, whole.pages.end);
	fault->why = paging_map(paging, &fault->pages, advice_for(fault),
				PAGE_FAULTS_SQ + fault->user, rest == NULL || fault->relapsed);
	paging_put(paging);
	if (rest != NULL) {
		if (whole.pages.first <= rest->next)
			rest->next = RTE_MAX(rest->next, fault->pages.end);
	} else if (fault->why == NULL && fault->pages.end < whole.pages.end &&
		   pager->rest_count < MAX_RESTS) {
		pager->rests[pager->rest_count++] = (struct rest){whole, fault->pages.end};
	}
}

/* Maps a little from `*next` on, and moves that. Returns whether there is more to do. */
static bool map_in_background(struct memory *memory, uint32_t key, uint64_t *next, uint64_t end,
			      enum uroce_advice how, enum paging_counter cause)
{
	struct pages part = {*next, RTE_MIN(end, *next + BACKGROUND_PAGES)};
	struct paging *paging = paging_get(memory, key);
	const char *fault;

	if (paging == NULL)
		return false;
	fault = paging_map(paging, &part, how, cause, false);
	paging_put(paging);
	*next = part.end;
	return fault == NULL && *next < end;
}

/* Long messages take turns. Returns whether there was any. */
static bool follow_rest(struct pager *pager)
{
	struct rest *rest;

	if (pager->rest_count == 0)
		return false;
	rest = &pager->rests[pager->turn++ % pager->rest_count];
	if (!map_in_background(pager->memory, rest->fault.key, &rest->next, rest->fault.pages.end,
			       advice_for(&rest->fault), PAGE_FAULTS_SQ + rest->fault.user))
		*rest = pager->rests[--pager->rest_count];
	return true;
}

/* One fault of each engine. Returns whether there was any. */
static bool serve_engines(struct pager *pager)
{
	struct memory *memory = pager->memory;
	bool any = false;

	for (unsigned int i = 0; i < memory->engine_count; i++) {
		struct fault_queue *queue = &memory->fault_queues[i];
		uint32_t served = atomic_load_explicit(&queue->served, memory_order_relaxed);

		/* These two pair with the engine's release and acquire. */
		if (served == atomic_load_explicit(&queue->submitted, memory_order_acquire))
			continue;
		serve(pager, &queue->faults[served % FAULT_QUEUE_SIZE]);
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

	pthread_mutex_lock(&pager->memory->lock);
	advice = STAILQ_FIRST(&pager->advice);
	pthread_mutex_unlock(&pager->memory->lock);
	if (advice == NULL)
		return false;
	if (!map_in_background(pager->memory, advice->key, &advice->pages.first, advice->pages.end,
			       advice->how, PAGE_PREFETCH))
		drop_advice(pager);
	return true;
}

static void *run(void *argument)
{
	struct pager *pager = argument;

	while (!atomic_load(&pager->stopping)) {
		bool served = serve_engines(pager);

		served |= follow_rest(pager);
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
	error = watcher_get();
	if (error == 0) {
		error = thread_start(&pager->thread, "uroce-pager", run, pager);
		if (error != 0)
			watcher_put();
	}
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
	thread_join(&pager->thread);
	watcher_put();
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
