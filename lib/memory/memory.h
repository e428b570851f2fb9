/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's domains and regions. Engines read the key table without a lock, under RCU. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/barrier.h"
#include "memory/guard.h"
#include "memory/paging/fault_queue.h"
#include "stats/stats_store.h"
#include "uroce_base.h"
#include "uroce_limits.h"
#include "uroce_memory.h"

#include <rte_branch_prediction.h>
#include <rte_common.h>

/* The table stays half empty, so a random key soon fits. */
#define KEY_SLOTS (2 * MAX_REGIONS)
/* A program picks these low bits of a window's key, so a key's slot lies above them. */
#define KEY_TAG_BITS 8

/* A round figure, so that people can read the seat in a region's number. */
#define NUMBERS_OF_A_PROC_SLOT 1000000

_Static_assert(2 * MAX_REGIONS < NUMBERS_OF_A_PROC_SLOT, "a free number is soon found");

static inline uint32_t key_slot(uint32_t key)
{
	return (key >> KEY_TAG_BITS) % KEY_SLOTS;
}

/* DPDK's RCU has a fence here, which would wait for every cache line of the last frames. */
struct rcu_reader {
	_Alignas(
		RTE_CACHE_LINE_SIZE) _Atomic uint64_t sequence; /* odd while it may be using keys */
};

struct memory {
	struct uroce_mr *_Atomic *regions;
	struct rcu_reader *readers; /* one for each engine */
	const struct uroce_allocator *allocator;
	unsigned int engine_count;
	struct fault_queue *fault_queues;      /* one for each engine */
	struct pager *pager;		       /* once there has been an on-demand region */
	const char *paging_unsupported_reason; /* why there can be none, or NULL */

	_Alignas(RTE_CACHE_LINE_SIZE) pthread_mutex_t lock; /* for changing the tables */
	const struct stats_store *stats_store;
	unsigned int region_count;
	uint32_t first_number;
	uint32_t next_number; /* above the first */
};

struct uroce_pd {
	struct memory *memory;
	atomic_uint users;	/* its regions and QPs */
	atomic_bool has_paging; /* it has had an on-demand region */
};

struct uroce_mr {
	uint32_t key;
	unsigned int access;
	struct uroce_pd *pd;
	uint64_t iova;
	uint64_t length;
	uint8_t *start;
	struct paging *paging;	    /* NULL unless it is on demand */
	struct tracked_range range; /* unless it is on demand */
	uint32_t number;
	struct record *record; /* in the ledger, while it is published */
	atomic_uint windows;   /* that are bound to it */
	bool is_window;
};

/* What is in a key's slot, which may have another key. */
static inline struct uroce_mr *memory_slot(const struct memory *memory, uint32_t key)
{
	/* Pairs with the release that publishes a region. */
	return atomic_load_explicit(&memory->regions[key_slot(key)], memory_order_acquire);
}

static inline bool mr_covers(const struct uroce_mr *mr, uint64_t addr, uint64_t length)
{
	return addr - mr->iova <= mr->length && length <= mr->length - (addr - mr->iova);
}

/* `seat` is 0 unless the device is shared. */
int memory_init(struct memory *memory, const struct uroce_allocator *allocator,
		unsigned int engines, const struct stats_store *stats_store,
		unsigned int proc_slot);
/* Also after memory_init failed. */
void memory_fini(struct memory *memory);
/* In the child of a fork, which leaves the device to its parent. */
void memory_atfork_child(struct memory *memory);
int memory_create_pd(struct memory *memory, struct uroce_pd **pd);
/* Picks its key, and writes that to `key` before anyone can see it. */
int memory_publish(struct uroce_mr *mr, uint32_t *key);
/* `fresh` may be NULL. Returns when no engine uses `old`. -EBUSY while it has windows. */
int memory_replace(struct uroce_mr *old, uint32_t key, struct uroce_mr *fresh);
/* Returns when every engine has left the section that it was in. */
void memory_synchronize(struct memory *memory);

/* region_record.c. The first three are under the lock. */
/* Gives it its number. */
int region_add_record(struct uroce_mr *mr);
void region_pass_record(struct uroce_mr *old, struct uroce_mr *fresh);
void region_remove_record(struct uroce_mr *mr);
unsigned int memory_list_regions(struct memory *memory, uint32_t from,
				 struct uroce_mr_summary *regions, unsigned int max);

/* An engine uses keys only between these two, and waits for nothing there. */
static inline void memory_enter(struct memory *memory, unsigned int engine)
{
	_Atomic uint64_t *sequence = &memory->readers[engine].sequence;

	guard_prepare_thread();
	atomic_store_explicit(sequence, atomic_load_explicit(sequence, memory_order_relaxed) | 1,
			      memory_order_release);
	/* Pairs with the barrier in memory_synchronize: it sees us here, or we see its change. */
	barrier_light();
}

static inline void memory_leave(struct memory *memory, unsigned int engine)
{
	_Atomic uint64_t *sequence = &memory->readers[engine].sequence;

	/* Pairs with the acquire in memory_synchronize. */
	atomic_store_explicit(sequence,
			      (atomic_load_explicit(sequence, memory_order_relaxed) | 1) + 1,
			      memory_order_release);
}
