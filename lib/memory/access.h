/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * memory_access, the transport's only way to registered memory. It checks the key, the rights and
 * the range, and then copies. Call these functions between memory_enter and memory_leave.
 */
#pragma once

#include <string.h>

#include "memory/guard.h"
#include "memory/paging/paging.h"
#include "memory/window.h"

enum memory_result {
	MEMORY_DONE,
	MEMORY_WAIT,  /* pages are missing: nothing was touched, and the pager has been asked */
	MEMORY_FAULT, /* the access is refused, and the request's `why` has the reason */
};

enum memory_op {
	MEMORY_LOAD,
	MEMORY_STORE,
	MEMORY_FETCH_ADD,
	MEMORY_CMP_SWAP,
	/* These two move no bytes: see flush.h. */
	MEMORY_FLUSH_GLOBAL,
	MEMORY_FLUSH_PERSISTENT,
};

/* On whose behalf an access is made. That decides the rights needed, and the paging counter. */
enum memory_user {
	MEMORY_FOR_SEND_QUEUE,
	MEMORY_FOR_RECEIVE_QUEUE,
	MEMORY_FOR_PEER,
};

struct memory_request {
	enum memory_op op;
	enum memory_user user;
	uint32_t key;
	uint64_t addr;
	uint32_t length; /* the bytes to move now; 0 only checks */
	uint32_t resid;	 /* the bytes from `addr` to the message's end, which the key must cover */
	uint32_t ahead;	 /* the bytes from `addr` to prefault, if that is more than `resid` */
	struct memory_waiter *waiter;
	union {
		uint8_t *to;	     /* MEMORY_LOAD */
		const uint8_t *from; /* MEMORY_STORE */
	};
	uint64_t operand; /* an atomic's value to add or swap in; afterwards, the original value */
	uint64_t compare;
	const char *why; /* after MEMORY_FAULT: the reason, to follow "key K" in a sentence */
};

/* Returns the access flags that a region needs for the request. */
static __rte_always_inline unsigned int memory_rights(const struct memory_request *request)
{
	if (request->user != MEMORY_FOR_PEER)
		return request->op == MEMORY_LOAD ? 0 : UROCE_ACCESS_LOCAL_WRITE;
	switch (request->op) {
	case MEMORY_LOAD:
		return UROCE_ACCESS_REMOTE_READ;
	case MEMORY_STORE:
		return UROCE_ACCESS_REMOTE_WRITE;
	case MEMORY_FLUSH_GLOBAL:
		return UROCE_ACCESS_FLUSH_GLOBAL;
	case MEMORY_FLUSH_PERSISTENT:
		return UROCE_ACCESS_FLUSH_PERSISTENT;
	case MEMORY_FETCH_ADD:
	case MEMORY_CMP_SWAP:
		break;
	}
	return UROCE_ACCESS_REMOTE_ATOMIC;
}

/* Returns why the region, which may be NULL, refuses the request; or NULL. */
static __rte_always_inline const char *
mr_check(const struct uroce_mr *mr, const struct uroce_pd *pd, const struct memory_request *request)
{
	unsigned int rights = memory_rights(request);

	if (unlikely(mr == NULL || mr->key != request->key))
		return "names no region";
	if (unlikely(mr->pd != pd))
		return "belongs to another protection domain";
	if (unlikely((mr->access & rights) != rights))
		return "does not allow this access";
	if (unlikely(!mr_covers(mr, request->addr, request->resid)))
		return "does not cover this range";
	return NULL;
}

/*
 * Returns the region that allows the request, or NULL with `request->why` set. For a window's key
 * that is the region behind the window, and `request->addr` becomes an address in that region.
 */
static __rte_always_inline struct uroce_mr *memory_find(const struct uroce_pd *pd,
							struct memory_request *request)
{
	struct uroce_mr *mr = key_table_get(pd->memory, request->key);

	if (unlikely(mr != NULL && mr->key != request->key) && mr->is_window) {
		/* Passing a copy lets the compiler keep `*request` in registers. */
		struct memory_request copy = *request;

		mr = window_resolve(mr, pd, &copy);
		request->addr = copy.addr;
		request->why = copy.why;
		return mr;
	}
	request->why = mr_check(mr, pd, request);
	return likely(request->why == NULL) ? mr : NULL;
}

/* Returns the offset of the access within its first cache line, or 0 if it is not allowed. */
static __rte_always_inline uint32_t memory_line_offset(const struct uroce_pd *pd,
						       struct memory_request request)
{
	const struct uroce_mr *mr = memory_find(pd, &request);

	if (mr == NULL)
		return 0;
	return (uintptr_t)mr_host_addr(mr, request.addr) % RTE_CACHE_LINE_MIN_SIZE;
}

/* Advances a MEMORY_LOAD request past its first `bytes`. */
static inline void memory_request_skip(struct memory_request *request, uint32_t bytes)
{
	request->addr += bytes;
	request->to += bytes;
	request->length -= bytes;
	request->resid -= bytes;
}

/* Asks the pager for the pages of an on-demand region that the request lacks. */
enum memory_result memory_request_pages(const struct uroce_mr *mr, struct memory_request *request);
/*
 * Asks the pager for the missing pages among all `resid` bytes, ahead of their access. With
 * `waits`, the QP pauses for the result, and a failure is recorded in its waiter.
 */
enum memory_result memory_prefault(const struct uroce_pd *pd, struct memory_request request,
				   bool waits);

/* Whether the request's pages are mapped. A packet's bytes lie in two pages at most. */
static __rte_always_inline bool memory_is_mapped(const struct paging *paging, const uint8_t *host,
						 const struct memory_request *request)
{
	uint64_t first = (uintptr_t)host >> PAGE_BITS;
	uint64_t last = ((uintptr_t)host + request->length - 1) >> PAGE_BITS;
	bool write = request->op != MEMORY_LOAD;

	/* The page map may be out of date while the uffd monitor handles an event. */
	if (uffd_monitor_is_pending() || !page_map_has(&paging->map, first, write))
		return false;
	return last == first || page_map_has(&paging->map, last, write);
}

/* Makes the copy or the atomic operation at `host`. Returns NULL, or why the memory faulted. */
static __rte_always_inline const char *memory_execute(uint8_t *host, struct memory_request *request)
{
	uint64_t operand = request->operand;
	const char *why;

	if (request->op == MEMORY_LOAD && request->user == MEMORY_FOR_PEER)
		return guard_load_lines(request->to, host, request->length);
	if (request->op == MEMORY_LOAD)
		return guard_load(request->to, host, request->length);
	if (request->op == MEMORY_STORE)
		return guard_store(host, request->from, request->length);
	if (request->op == MEMORY_FETCH_ADD)
		why = guard_fetch_add((uint64_t *)host, &operand);
	else
		why = guard_cmp_swap((uint64_t *)host, request->compare, &operand);
	request->operand = operand;
	return why;
}

/*
 * Continues `*crc` over a local buffer. Returns false unless the key allows all of it, and it can
 * be read without the pager. This is no access of the device's, so nothing is counted.
 */
bool memory_crc(const struct uroce_pd *pd, uint32_t key, uint64_t addr, uint32_t length,
		uint32_t *crc);

/* Like memory_execute, for a region that may have lost pages. Sets `request->why`. */
void memory_execute_checked(const struct uroce_mr *mr, uint8_t *host,
			    struct memory_request *request) __attribute__((cold));

static __rte_always_inline enum memory_result memory_access(const struct uroce_pd *pd,
							    struct memory_request *request)
{
	struct uroce_mr *mr = memory_find(pd, request);
	struct tracker_hazard *hazard;
	uint8_t *host;

	if (unlikely(mr == NULL))
		return MEMORY_FAULT;
	if (request->length == 0)
		return MEMORY_DONE;
	host = mr_host_addr(mr, request->addr);
	if (mr->paging != NULL && unlikely(!memory_is_mapped(mr->paging, host, request))) {
		/* Passing a copy lets the compiler keep `*request` in registers. */
		struct memory_request copy = *request;
		enum memory_result result = memory_request_pages(mr, &copy);

		request->why = copy.why;
		if (result != MEMORY_DONE)
			return result;
	}
	hazard = &request->waiter->queue->hazard;
	if (likely(tracker_begin_copy(hazard, &mr->range))) {
		request->why = memory_execute(host, request);
		tracker_end_copy(hazard);
	} else {
		struct memory_request copy = *request;

		tracker_end_copy(hazard);
		memory_execute_checked(mr, host, &copy);
		request->why = copy.why;
		request->operand = copy.operand;
	}
	return likely(request->why == NULL) ? MEMORY_DONE : MEMORY_FAULT;
}
