/* SPDX-License-Identifier: BSD-3-Clause */
/* The one way to user memory. Call it between memory_enter and memory_leave. */
#pragma once

#include <string.h>

#include "memory/guard.h"
#include "memory/paging/paging.h"
#include "memory/window.h"

enum memory_result {
	MEMORY_DONE,
	MEMORY_WAIT, /* nothing was touched; its waiter is told when to try again */
	MEMORY_FAULT,
};

enum memory_op {
	MEMORY_LOAD,
	MEMORY_STORE,
	MEMORY_FETCH_ADD,
	MEMORY_CMP_SWAP,
};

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
	uint32_t length; /* to move now; 0 only checks */
	uint32_t reach;	 /* from `addr` to the end of the message, all of which must be allowed */
	uint32_t ahead;	 /* how far to map pages ahead, if that is more */
	struct memory_waiter *waiter;
	union {
		uint8_t *to;	     /* MEMORY_LOAD */
		const uint8_t *from; /* MEMORY_STORE */
	};
	uint64_t operand; /* what an atomic adds or swaps in; it leaves what it found */
	uint64_t compare;
	const char *fault; /* after MEMORY_FAULT: why, to follow "key K" in a sentence */
};

static __rte_always_inline unsigned int memory_rights(const struct memory_request *request)
{
	if (request->user != MEMORY_FOR_PEER)
		return request->op == MEMORY_LOAD ? 0 : UROCE_ACCESS_LOCAL_WRITE;
	if (request->op == MEMORY_LOAD)
		return UROCE_ACCESS_REMOTE_READ;
	return request->op == MEMORY_STORE ? UROCE_ACCESS_REMOTE_WRITE : UROCE_ACCESS_REMOTE_ATOMIC;
}

static __rte_always_inline struct uroce_mr *memory_find(const struct uroce_pd *pd,
							struct memory_request *request)
{
	struct uroce_mr *mr = memory_slot(pd->memory, request->key);
	unsigned int rights = memory_rights(request);

	if (unlikely(mr != NULL && mr->key != request->key) && mr->is_window) {
		struct memory_request copy = *request;

		mr = window_resolve(mr, pd, &copy);
		request->addr = copy.addr;
		request->fault = copy.fault;
		return mr;
	}
	if (unlikely(mr == NULL || mr->key != request->key))
		request->fault = "names no region";
	else if (unlikely(mr->pd != pd))
		request->fault = "belongs to another protection domain";
	else if (unlikely((mr->access & rights) != rights))
		request->fault = "does not allow this access";
	else if (unlikely(!mr_covers(mr, request->addr, request->reach)))
		request->fault = "does not cover this range";
	else
		return mr;
	return NULL;
}

static __rte_always_inline uint8_t *memory_place(const struct uroce_mr *mr, uint64_t addr)
{
	return (uint8_t *)((uintptr_t)mr->start + (addr - mr->iova));
}

/* Where in a cache line the access begins, or 0 if it is not allowed. */
static __rte_always_inline uint32_t memory_line_offset(const struct uroce_pd *pd,
						       struct memory_request request)
{
	const struct uroce_mr *mr = memory_find(pd, &request);

	return mr != NULL ? (uintptr_t)memory_place(mr, request.addr) % RTE_CACHE_LINE_SIZE : 0;
}

/* Moves a load past `bytes` of its length. */
static inline void memory_request_skip(struct memory_request *request, uint32_t bytes)
{
	request->addr += bytes;
	request->to += bytes;
	request->length -= bytes;
	request->reach -= bytes;
}

/* Asks the pager for whatever an on-demand region lacks. */
enum memory_result memory_await(const struct uroce_mr *mr, struct memory_request *request);
/* The same for all of `reach`, before it is accessed. The waiter hears back if it `waits`. */
enum memory_result memory_prefault(const struct uroce_pd *pd, struct memory_request request,
				   bool waits);

/* A packet's bytes lie in two pages at most. */
static __rte_always_inline bool memory_is_mapped(const struct paging *paging, const uint8_t *place,
						 const struct memory_request *request)
{
	uint64_t first = (uintptr_t)place >> PAGE_BITS;
	uint64_t last = ((uintptr_t)place + request->length - 1) >> PAGE_BITS;
	bool write = request->op != MEMORY_LOAD;

	return !uffd_monitor_is_pending() && page_map_has(&paging->map, first, write) &&
	       (last == first || page_map_has(&paging->map, last, write));
}

static __rte_always_inline const char *memory_touch(uint8_t *place, struct memory_request *request)
{
	uint64_t operand = request->operand;
	const char *fault;

	if (request->op == MEMORY_LOAD && request->user == MEMORY_FOR_PEER)
		return guard_load_lines(request->to, place, request->length);
	if (request->op == MEMORY_LOAD)
		return guard_load(request->to, place, request->length);
	if (request->op == MEMORY_STORE)
		return guard_store(place, request->from, request->length);
	fault = request->op == MEMORY_FETCH_ADD
			? guard_fetch_add((uint64_t *)place, &operand)
			: guard_cmp_swap((uint64_t *)place, request->compare, &operand);
	request->operand = operand;
	return fault;
}

/* memory_touch for a region that may have lost pages. */
void memory_touch_checked(const struct uroce_mr *mr, uint8_t *place, struct memory_request *request)
	__attribute__((cold));

static __rte_always_inline enum memory_result memory_access(const struct uroce_pd *pd,
							    struct memory_request *request)
{
	struct uroce_mr *mr = memory_find(pd, request);
	struct tracker_user *user;
	uint8_t *place;

	if (unlikely(mr == NULL))
		return MEMORY_FAULT;
	if (request->length == 0)
		return MEMORY_DONE;
	place = memory_place(mr, request->addr);
	if (mr->paging != NULL && unlikely(!memory_is_mapped(mr->paging, place, request))) {
		/* A copy, so that the compiler can keep the original in registers. */
		struct memory_request copy = *request;
		enum memory_result result = memory_await(mr, &copy);

		request->fault = copy.fault;
		if (result != MEMORY_DONE)
			return result;
	}
	user = &request->waiter->queue->tracker_user;
	if (likely(tracker_enter(user, &mr->range))) {
		request->fault = memory_touch(place, request);
		tracker_leave(user);
	} else {
		struct memory_request copy = *request;

		tracker_leave(user);
		memory_touch_checked(mr, place, &copy);
		request->fault = copy.fault;
		request->operand = copy.operand;
	}
	return likely(request->fault == NULL) ? MEMORY_DONE : MEMORY_FAULT;
}
