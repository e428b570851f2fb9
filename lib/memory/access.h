/* SPDX-License-Identifier: BSD-3-Clause */
/* The one way to user memory. Call it between memory_enter and memory_leave. */
#pragma once

#include <string.h>

#include "memory/memory.h"

enum memory_result {
	MEMORY_DONE,
	MEMORY_WAIT, /* nothing was touched; try again later */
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
	/* Pairs with the release that publishes a region. */
	struct uroce_mr *mr = atomic_load_explicit(&pd->memory->regions[request->key % KEY_SLOTS],
						   memory_order_acquire);
	unsigned int rights = memory_rights(request);

	if (unlikely(mr == NULL || mr->key != request->key))
		request->fault = "names no region";
	else if (unlikely(mr->pd != pd))
		request->fault = "belongs to another protection domain";
	else if (unlikely((mr->access & rights) != rights))
		request->fault = "does not allow this access";
	else if (unlikely(request->addr - mr->iova > mr->length ||
			  request->reach > mr->length - (request->addr - mr->iova)))
		request->fault = "does not cover this range";
	else
		return mr;
	return NULL;
}

/* Programs poll on a message's last bytes, and memcpy may write those early or twice. */
static __rte_always_inline void memory_store_in_order(uint8_t *to, const uint8_t *from,
						      uint32_t length)
{
	uint32_t body = length - sizeof(uint64_t);

	if (unlikely(length < sizeof(uint64_t))) {
		for (uint32_t i = 0; i < length; i++)
			__atomic_store_n(&to[i], from[i], __ATOMIC_RELEASE);
		return;
	}
	memcpy(to, from, body);
	/* Pairs with the program's own read of the last bytes. */
	atomic_thread_fence(memory_order_release);
	memcpy(to + body, from + body, sizeof(uint64_t));
}

static __rte_always_inline enum memory_result memory_access(const struct uroce_pd *pd,
							    struct memory_request *request)
{
	struct uroce_mr *mr = memory_find(pd, request);
	uint8_t *place;

	if (unlikely(mr == NULL))
		return MEMORY_FAULT;
	if (request->length == 0)
		return MEMORY_DONE;
	if (unlikely(mr->pager != NULL)) {
		/* A copy, so that the compiler can keep the original in registers. */
		struct memory_request copy = *request;

		if (!mr->pager(mr, &copy))
			return MEMORY_WAIT;
	}
	place = mr->start + (request->addr - mr->iova);
	switch (request->op) {
	case MEMORY_LOAD:
		memcpy(request->to, place, request->length);
		break;
	case MEMORY_STORE:
		memory_store_in_order(place, request->from, request->length);
		break;
	case MEMORY_FETCH_ADD:
		request->operand =
			__atomic_fetch_add((uint64_t *)place, request->operand, __ATOMIC_SEQ_CST);
		break;
	case MEMORY_CMP_SWAP:
		request->operand = __sync_val_compare_and_swap((uint64_t *)place, request->compare,
							       request->operand);
		break;
	}
	return MEMORY_DONE;
}
