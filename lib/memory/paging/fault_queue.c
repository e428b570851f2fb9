/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine's side of paging: asking for pages, and hearing back. */
#include "memory/access.h"
#include "memory/paging/pager.h"

/* When the queue is full nothing is asked, and the owner's timer tries again. */
static void submit(struct memory_waiter *waiter, const struct fault *fault)
{
	struct fault_queue *queue = waiter->queue;
	uint32_t *asked = &waiter->asked[fault->user != MEMORY_FOR_SEND_QUEUE];
	uint32_t submitted = atomic_load_explicit(&queue->submitted, memory_order_relaxed);
	uint32_t room = fault->waits ? FAULT_QUEUE_SIZE : FAULT_QUEUE_SIZE / 2;
	const struct fault *latest = &queue->latest;

	/* An owner tries again whenever any of its pages come, and need not ask twice. */
	if (submitted - queue->reaped >= room ||
	    (fault->waits && submitted - *asked < submitted - queue->reaped))
		return;
	if (fault->waits)
		*asked = submitted + 1;
	/* Small messages in a row would each ask for the same page. */
	if (!fault->waits && submitted != queue->reaped && latest->key == fault->key &&
	    latest->write == fault->write && latest->pages.first <= fault->pages.first &&
	    latest->pages.end >= fault->pages.end)
		return;
	queue->latest = queue->faults[submitted % FAULT_QUEUE_SIZE] = *fault;
	/* Pairs with the pager's acquire. */
	atomic_store_explicit(&queue->submitted, submitted + 1, memory_order_release);
	pager_wake(queue->memory);
}

const struct fault *fault_queue_reap(struct fault_queue *queue)
{
	/* Pairs with the pager's release. */
	if (queue->reaped == atomic_load_explicit(&queue->served, memory_order_acquire))
		return NULL;
	return &queue->faults[queue->reaped++ % FAULT_QUEUE_SIZE];
}

void memory_waiter_learn(struct memory_waiter *waiter, const struct fault *fault)
{
	waiter->impatient |= fault->relapsed && fault->foreseen && fault->waits;
	/* A later page may be there by the time that the message reaches it. */
	if (!fault->waits || fault->why == NULL || fault->pages.end >= fault->needed_end)
		return;
	waiter->failures->latest[fault->write && !fault->foreseen] =
		(struct page_failure){fault->key, fault->pages.end, fault->why};
}

static const char *known_failure(const struct memory_waiter *waiter, uint32_t key,
				 struct pages pages)
{
	if (waiter->failures == NULL)
		return NULL;
	for (size_t i = 0; i < RTE_DIM(waiter->failures->latest); i++) {
		const struct page_failure *failure = &waiter->failures->latest[i];

		if (failure->why != NULL && failure->key == key && pages.first <= failure->page &&
		    failure->page < pages.end)
			return failure->why;
	}
	return NULL;
}

static enum memory_result ask(const struct uroce_mr *mr, struct memory_request *request, bool waits,
			      bool foreseen)
{
	struct memory_waiter *waiter = request->waiter;
	uint64_t offset = request->addr - mr->iova;
	uintptr_t place = (uintptr_t)mr->start + offset;
	struct pages needed = pages_of(place, request->length);
	uint64_t ahead =
		RTE_MIN((uint64_t)RTE_MAX(request->reach, request->ahead), mr->length - offset);
	bool write = request->op != MEMORY_LOAD;

	/* A notice is mostly about other pages, and is over sooner than a fault would be. */
	if (paging_first_missing(mr->paging, needed, write) == needed.end &&
	    watcher_catch_up(&waiter->queue->given_up) &&
	    paging_first_missing(mr->paging, needed, write) == needed.end)
		return MEMORY_DONE;
	request->fault = known_failure(waiter, mr->key, needed);
	if (request->fault != NULL)
		return MEMORY_FAULT;
	submit(waiter, &(struct fault){
			       .pages = pages_of(place, ahead),
			       .needed_end = needed.end,
			       .key = mr->key,
			       .owner = waiter->owner,
			       .waits = waits,
			       .user = request->user,
			       .write = write,
			       .foreseen = foreseen,
		       });
	return MEMORY_WAIT;
}

enum memory_result memory_await(const struct uroce_mr *mr, struct memory_request *request)
{
	return ask(mr, request, true, false);
}

enum memory_result memory_prefault(const struct uroce_pd *pd, struct memory_request request,
				   bool waits)
{
	const struct uroce_mr *mr = memory_find(pd, &request);

	request.length = request.reach;
	if (mr == NULL)
		return MEMORY_FAULT;
	return mr->paging != NULL ? ask(mr, &request, waits, true) : MEMORY_DONE;
}
