/* SPDX-License-Identifier: BSD-3-Clause */
/* One engine's page faults, on their way to the pager and back. */
#pragma once

#include <rte_common.h>

#include "memory/paging/page_map.h"
#include "memory/unmap/tracker.h"

#define FAULT_QUEUE_SIZE 1024

struct fault {
	struct pages pages;  /* the pager stops it short where it fails, or after a slice */
	uint64_t needed_end; /* the owner waits for the pages up to here */
	const char *why;     /* the pager's answer, if it failed */
	uint32_t key;
	uint32_t owner;
	bool waits;   /* or else the pages will just be needed soon */
	uint8_t user; /* enum memory_user */
	bool write;
	bool foreseen; /* no access has met these pages yet */
	bool relapsed; /* the pager's answer: the message has lost pages that it had mapped */
};

struct fault_queue {
	/* The engine's. */
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint32_t submitted;
	uint32_t reaped;
	struct tracker_user tracker_user; /* here because each access has the queue at hand */
	struct fault latest;
	uint64_t given_up; /* for watcher_catch_up */
	struct memory *memory;
	/* The pager's. */
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint32_t served;
	struct fault faults[FAULT_QUEUE_SIZE];
};

struct page_failure {
	uint32_t key;
	uint64_t page;
	const char *why;
};

/* A store's is kept apart: later requests must not displace it while a response is due. */
struct page_failures {
	struct page_failure latest[2];
};

/* What a QP brings to each access, so that it can be told when to try again, or why not to. */
struct memory_waiter {
	struct fault_queue *queue;
	struct page_failures *failures; /* its owner's; NULL until it has something to learn */
	uint32_t owner;
	uint32_t asked[2]; /* `submitted` after the last fault that its requester, or responder,
			      waits for */
	bool impatient;	   /* the pages that it foresaw may never all be there at once */
};

static inline void memory_waiter_forget(struct memory_waiter *waiter)
{
	waiter->failures = NULL;
	waiter->impatient = false;
}

static inline bool fault_queue_is_idle(const struct fault_queue *queue)
{
	return queue->reaped == atomic_load_explicit(&queue->submitted, memory_order_relaxed);
}

/* The next fault that has been served, or NULL. */
const struct fault *fault_queue_reap(struct fault_queue *queue);
/* Before the owner tries again. It needs `failures`. */
void memory_waiter_learn(struct memory_waiter *waiter, const struct fault *fault);
