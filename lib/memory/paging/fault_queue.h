/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One engine's page faults, on their way to the pager and back. The queue is a ring with three
 * indices: the engine fills an entry and advances `submitted`, the pager writes its result into
 * that entry and advances `served`, and the engine reads the result and advances `reaped`.
 */
#pragma once

#include <rte_common.h>

#include "memory/paging/page_map.h"
#include "memory/unmap/tracker.h"

#define FAULT_QUEUE_SIZE 1024

/* A request for pages, and the pager's result. */
struct fault {
	struct pages pages;  /* the pager lowers `pages.end` to where it failed, or a slice ended */
	uint64_t needed_end; /* the QP needs the pages up to here now; the others are lookahead */
	const char *why;     /* result: why page `pages.end` can't be mapped, or NULL */
	uint32_t key;
	uint32_t qpn;
	bool waits;   /* the QP has paused for these pages */
	uint8_t user; /* enum memory_user */
	bool write;
	bool is_prefault; /* no access has met these pages yet */
	bool is_refault;  /* result: the message has lost pages that were mapped for it before */
};

struct fault_queue {
	/* The engine writes these. */
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint32_t submitted;
	uint32_t reaped;
	struct tracker_hazard hazard; /* here, since each access has the queue */
	struct fault latest;	      /* a copy of the last fault submitted, without the result */
	uint64_t stuck_phase;	      /* for uffd_monitor_catch_up */
	struct memory *memory;
	/* The pager writes this. */
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint32_t served;
	struct fault faults[FAULT_QUEUE_SIZE];
};

/* A page that the pager could not map. The QP's next access to that page fails. */
struct page_failure {
	uint32_t key;
	uint64_t page;
	const char *why;
};

/*
 * A QP's last failures. That of a store is kept apart, because later requests must not displace it
 * while a response is due.
 */
enum {
	FAILURE_OF_LOAD_OR_PREFAULT,
	FAILURE_OF_STORE,
	PAGE_FAILURE_KINDS,
};

struct page_failures {
	struct page_failure latest[PAGE_FAILURE_KINDS];
};

/* A QP's paging state, which each of its accesses carries. */
struct memory_waiter {
	struct fault_queue *queue;
	struct page_failures *failures; /* the QP owns them; NULL until it first waits */
	uint32_t qpn;
	/* `submitted` after the last fault that the requester [0] or responder [1] waits for. */
	uint32_t awaited[2];
	/* The next message starts without a prefault: its pages may never all be there at once. */
	bool skips_prefault;
};

static inline void memory_waiter_reset(struct memory_waiter *waiter)
{
	waiter->failures = NULL;
	waiter->skips_prefault = false;
}

static inline bool fault_queue_is_idle(const struct fault_queue *queue)
{
	/* Relaxed, because only the calling engine writes `submitted`. */
	return queue->reaped == atomic_load_explicit(&queue->submitted, memory_order_relaxed);
}

/* Returns the next fault that the pager has served, or NULL. */
const struct fault *fault_queue_reap(struct fault_queue *queue);
/* Records a reaped fault's result, before the QP tries again. `waiter->failures` must be set. */
void memory_waiter_record(struct memory_waiter *waiter, const struct fault *fault);
