/* SPDX-License-Identifier: BSD-3-Clause */
/* The engine's side of paging: submits faults to the pager, and reaps their results. */
#include "memory/access.h"
#include "memory/paging/pager.h"

static bool fault_covers(const struct fault *wide, const struct fault *narrow)
{
	return wide->key == narrow->key && wide->write == narrow->write &&
	       wide->pages.first <= narrow->pages.first && wide->pages.end >= narrow->pages.end;
}

/* If the queue is full, the fault is dropped, and the QP's timer tries the access again. */
static void submit_fault(struct memory_waiter *waiter, const struct fault *fault)
{
	struct fault_queue *queue = waiter->queue;
	uint32_t submitted = atomic_load_explicit(&queue->submitted, memory_order_relaxed);
	uint32_t pending = submitted - queue->reaped;
	/* Half of the queue is kept for faults that a QP waits for. */
	uint32_t limit = fault->waits ? FAULT_QUEUE_SIZE : FAULT_QUEUE_SIZE / 2;

	if (pending >= limit)
		return;
	if (fault->waits) {
		bool is_responder = fault->user != MEMORY_FOR_SEND_QUEUE;
		uint32_t *awaited = &waiter->awaited[is_responder];

		/* A QP tries again whenever any of its pages come, so one pending fault will do. */
		if (submitted - *awaited < pending)
			return;
		*awaited = submitted + 1;
	} else if (pending != 0 && fault_covers(&queue->latest, fault)) {
		/* Small messages in a row would each ask for the same page. */
		return;
	}
	queue->faults[submitted % FAULT_QUEUE_SIZE] = *fault;
	queue->latest = *fault;
	/* Pairs with the acquire in serve_engines. */
	atomic_store_explicit(&queue->submitted, submitted + 1, memory_order_release);
	pager_wake(queue->memory);
}

const struct fault *fault_queue_reap(struct fault_queue *queue)
{
	/* Pairs with the release in serve_engines. */
	if (queue->reaped == atomic_load_explicit(&queue->served, memory_order_acquire))
		return NULL;
	return &queue->faults[queue->reaped++ % FAULT_QUEUE_SIZE];
}

void memory_waiter_record(struct memory_waiter *waiter, const struct fault *fault)
{
	struct page_failure *failure;

	if (!fault->waits)
		return;
	if (fault->is_refault && fault->is_prefault)
		waiter->skips_prefault = true;
	/* A page beyond `needed_end` may be there by the time that the message reaches it. */
	if (fault->why == NULL || fault->pages.end >= fault->needed_end)
		return;
	if (fault->write && !fault->is_prefault)
		failure = &waiter->failures->latest[FAILURE_OF_STORE];
	else
		failure = &waiter->failures->latest[FAILURE_OF_LOAD_OR_PREFAULT];
	*failure = (struct page_failure){fault->key, fault->pages.end, fault->why};
}

/* Returns why the pager has failed on one of `pages`, or NULL if it has not. */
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

static bool pages_are_mapped(const struct paging *paging, struct pages pages, bool write,
			     struct fault_queue *queue)
{
	if (paging_first_missing(paging, pages, write) != pages.end)
		return false;
	/* A pending uffd event is mostly about other pages, and is over sooner than a fault. */
	if (!uffd_monitor_catch_up(&queue->stuck_phase))
		return false;
	return paging_first_missing(paging, pages, write) == pages.end;
}

static enum memory_result request_missing_pages(const struct uroce_mr *mr,
						struct memory_request *request, bool waits,
						bool is_prefault)
{
	struct memory_waiter *waiter = request->waiter;
	uintptr_t host = (uintptr_t)mr_host_addr(mr, request->addr);
	struct pages needed = pages_of(host, request->length);
	uint64_t left_in_region = mr->length - (request->addr - mr->iova);
	uint64_t lookahead = RTE_MAX(request->resid, request->ahead);
	struct fault fault = {
		.pages = pages_of(host, RTE_MIN(lookahead, left_in_region)),
		.needed_end = needed.end,
		.key = mr->key,
		.qpn = waiter->qpn,
		.waits = waits,
		.user = request->user,
		.write = request->op != MEMORY_LOAD,
		.is_prefault = is_prefault,
	};

	if (pages_are_mapped(mr->paging, needed, fault.write, waiter->queue))
		return MEMORY_DONE;
	request->why = known_failure(waiter, mr->key, needed);
	if (request->why != NULL)
		return MEMORY_FAULT;
	submit_fault(waiter, &fault);
	return MEMORY_WAIT;
}

enum memory_result memory_request_pages(const struct uroce_mr *mr, struct memory_request *request)
{
	return request_missing_pages(mr, request, true, false);
}

enum memory_result memory_prefault(const struct uroce_pd *pd, struct memory_request request,
				   bool waits)
{
	const struct uroce_mr *mr = memory_find(pd, &request);

	if (mr == NULL)
		return MEMORY_FAULT;
	if (mr->paging == NULL)
		return MEMORY_DONE;
	request.length = request.resid;
	return request_missing_pages(mr, &request, waits, true);
}
