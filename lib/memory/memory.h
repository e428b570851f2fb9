/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's domains and regions. Engines read the key table without a lock, under RCU. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include <rte_rcu_qsbr.h>

#include "uroce_base.h"
#include "uroce_limits.h"
#include "uroce_memory.h"

/* A key's low bits are its slot. The table stays half empty, so a random key soon fits. */
#define KEY_SLOTS (2 * MAX_REGIONS)

struct memory {
	struct uroce_mr *_Atomic *regions;
	struct rte_rcu_qsbr *rcu;
	const struct uroce_allocator *allocator;
	pthread_mutex_t lock; /* for changing the table */
	unsigned int region_count;
};

struct uroce_pd {
	struct memory *memory;
	atomic_uint users; /* its regions and QPs */
};

struct memory_request;

struct uroce_mr {
	uint32_t key;
	unsigned int access;
	struct uroce_pd *pd;
	uint64_t iova;
	uint64_t length;
	uint8_t *start;
	/* Whether a request's pages are there. NULL if they always are. */
	bool (*pager)(struct uroce_mr *mr, const struct memory_request *request);
};

int memory_init(struct memory *memory, const struct uroce_allocator *allocator,
		unsigned int engines);
/* Also after memory_init failed. */
void memory_fini(struct memory *memory);
int memory_create_pd(struct memory *memory, struct uroce_pd **pd);
/* Returns when every engine has left the section that it was in. */
void memory_synchronize(struct memory *memory);

/* An engine uses keys only between these two, and waits for nothing there. */
static inline void memory_enter(struct memory *memory, unsigned int engine)
{
	rte_rcu_qsbr_thread_online(memory->rcu, engine);
}

static inline void memory_leave(struct memory *memory, unsigned int engine)
{
	rte_rcu_qsbr_thread_offline(memory->rcu, engine);
}
