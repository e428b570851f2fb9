/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The pager's thread. Each round serves one fault of each engine, then maps a little of one long
 * message's remainder, and then a little of the oldest advice.
 */
#include "memory/paging/pager.h"

#include <errno.h>
#include <semaphore.h>

#include "base/host.h"
#include "base/thread.h"

#define MAX_ADVICE 65536
/* A message whose remainder finds no room faults again for each slice. */
#define MAX_REMAINDERS 1024
/* Remainders and advice are mapped this many pages at a time, so that no fault waits for long. */
#define BACKGROUND_PAGES 256

/* The pages of a long message that were left when its fault was answered. */
struct remainder {
	struct fault fault;
	uint64_t next; /* the pages before this one have been mapped once */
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
	atomic_bool is_woken; /* the doorbell has been posted since the thread last looked */
	atomic_bool stopping;
	/* `memory->lock` protects these. */
	STAILQ_HEAD(, advice) advice;
	unsigned int advice_count;
	/* Only the pager's thread uses these. */
	unsigned int remainder_count;
	unsigned int round_robin;
	struct remainder remainders[MAX_REMAINDERS];
};

static enum uroce_advice advice_for(const struct fault *fault)
{
	return fault->write ? UROCE_ADVICE_WRITE : UROCE_ADVICE_READ;
}

/* Returns the remainder that contains the fault's missing pages: traffic has overtaken it. */
static struct remainder *find_remainder(struct pager *pager, const struct fault *fault,
					uint64_t missing)
{
	for (unsigned int i = 0; i < pager->remainder_count; i++) {
		const struct fault *earlier = &pager->remainders[i].fault;

		if (earlier->key == fault->key && earlier->user == fault->user &&
		    earlier->write == fault->write && earlier->pages.first <= missing &&
		    fault->pages.end <= earlier->pages.end)
			return &pager->remainders[i];
	}
	return NULL;
}

static enum paging_counter counter_for(const struct fault *fault)
{
	return PAGE_FAULTS_SQ + fault->user;
}

/* Maps one slice of the fault's pages, and leaves the others to a remainder. */
static void serve_fault(struct pager *pager, struct fault *fault)
{
	struct paging *paging = paging_get(pager->memory, fault->key);
	const struct fault whole = *fault;
	struct remainder *remainder;
	bool is_new_fault;
	uint64_t missing;

	/* If the region has gone, the QP finds that out when it tries again. */
	if (paging == NULL)
		return;
	missing = paging_first_missing(paging, whole.pages, whole.write);
	remainder = find_remainder(pager, fault, missing);
	fault->is_refault =
		remainder != NULL && missing < RTE_MIN(remainder->next, whole.pages.end);
	/* Overtaking a remainder continues the message's first fault, and is not counted again. */
	is_new_fault = remainder == NULL || fault->is_refault;
	fault->why = paging_map(paging, &fault->pages, advice_for(fault), counter_for(fault),
				is_new_fault);
	paging_put(paging);
	if (remainder != NULL) {
		if (whole.pages.first <= remainder->next)
			remainder->next = RTE_MAX(remainder->next, fault->pages.end);
	} else if (fault->why == NULL && fault->pages.end < whole.pages.end &&
		   pager->remainder_count < MAX_REMAINDERS) {
		pager->remainders[pager->remainder_count++] =
			(struct remainder){whole, fault->pages.end};
	}
}

/* Maps up to BACKGROUND_PAGES from `*next` on, and advances it. Returns whether more are left. */
static bool map_in_background(struct memory *memory, uint32_t key, uint64_t *next, uint64_t end,
			      enum uroce_advice how, enum paging_counter cause)
{
	struct pages part = {*next, RTE_MIN(end, *next + BACKGROUND_PAGES)};
	struct paging *paging = paging_get(memory, key);
	const char *why;

	if (paging == NULL)
		return false;
	why = paging_map(paging, &part, how, cause, false);
	paging_put(paging);
	*next = part.end;
	return why == NULL && *next < end;
}

/* Serves the remainders round robin. Returns whether there was any. */
static bool map_next_remainder(struct pager *pager)
{
	struct remainder *remainder;

	if (pager->remainder_count == 0)
		return false;
	remainder = &pager->remainders[pager->round_robin++ % pager->remainder_count];
	if (!map_in_background(pager->memory, remainder->fault.key, &remainder->next,
			       remainder->fault.pages.end, advice_for(&remainder->fault),
			       counter_for(&remainder->fault)))
		*remainder = pager->remainders[--pager->remainder_count];
	return true;
}

/* Serves one fault of each engine. Returns whether there was any. */
static bool serve_engines(struct pager *pager)
{
	struct memory *memory = pager->memory;
	bool any = false;

	for (unsigned int i = 0; i < memory->engine_count; i++) {
		struct fault_queue *queue = &memory->fault_queues[i];
		uint32_t served = atomic_load_explicit(&queue->served, memory_order_relaxed);

		/* Pairs with the release in submit_fault. */
		if (served == atomic_load_explicit(&queue->submitted, memory_order_acquire))
			continue;
		serve_fault(pager, &queue->faults[served % FAULT_QUEUE_SIZE]);
		/* Pairs with the acquire in fault_queue_reap. */
		atomic_store_explicit(&queue->served, served + 1, memory_order_release);
		any = true;
	}
	return any;
}

static void drop_first_advice(struct pager *pager)
{
	struct advice *advice;

	pthread_mutex_lock(&pager->memory->lock);
	advice = STAILQ_FIRST(&pager->advice);
	STAILQ_REMOVE_HEAD(&pager->advice, link);
	pager->advice_count--;
	pthread_mutex_unlock(&pager->memory->lock);
	host_free(pager->memory->allocator, advice);
}

/* Maps a part of the oldest advice. Returns whether there was any. */
static bool map_next_advice(struct pager *pager)
{
	struct advice *advice;

	pthread_mutex_lock(&pager->memory->lock);
	advice = STAILQ_FIRST(&pager->advice);
	pthread_mutex_unlock(&pager->memory->lock);
	if (advice == NULL)
		return false;
	if (!map_in_background(pager->memory, advice->key, &advice->pages.first, advice->pages.end,
			       advice->how, PAGE_PREFETCH))
		drop_first_advice(pager);
	return true;
}

static void *pager_main(void *argument)
{
	struct pager *pager = argument;

	while (!atomic_load(&pager->stopping)) {
		bool had_faults = serve_engines(pager);
		bool had_remainder = map_next_remainder(pager);
		bool had_advice = map_next_advice(pager);

		if (had_faults || had_remainder || had_advice)
			continue;
		/* Clearing `is_woken` leads to one more round, so no wake-up is lost. */
		if (!atomic_exchange(&pager->is_woken, false))
			sem_wait(&pager->doorbell);
	}
	return NULL;
}

void pager_wake(struct memory *memory)
{
	if (!atomic_exchange(&memory->pager->is_woken, true))
		sem_post(&memory->pager->doorbell);
}

static int create_pager(struct memory *memory)
{
	struct pager *pager = host_alloc(memory->allocator, sizeof(*pager));
	int error;

	if (pager == NULL)
		return -ENOMEM;
	pager->memory = memory;
	sem_init(&pager->doorbell, 0, 0);
	STAILQ_INIT(&pager->advice);
	error = uffd_monitor_get();
	if (error != 0)
		goto free_pager;
	error = thread_start(&pager->thread, "uroce-pager", pager_main, pager);
	if (error != 0)
		goto put_monitor;
	memory->pager = pager;
	return 0;

put_monitor:
	uffd_monitor_put();
free_pager:
	host_free(memory->allocator, pager);
	return error;
}

int pager_start(struct memory *memory)
{
	int error = 0;

	pthread_mutex_lock(&memory->lock);
	if (memory->pager == NULL)
		error = create_pager(memory);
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
	uffd_monitor_put();
	while (pager->advice_count != 0)
		drop_first_advice(pager);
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
