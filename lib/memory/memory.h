/* SPDX-License-Identifier: BSD-3-Clause */
/* A device's domains and regions. Engines read the key table without a lock, under RCU. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "memory/guard.h"
#include "memory/memb_rcu.h"
#include "memory/paging/fault_queue.h"
#include "stats/stats_store.h"
#include "uroce_base.h"
#include "uroce_limits.h"
#include "uroce_memory.h"

#include <rte_branch_prediction.h>
#include <rte_common.h>

/* The key table stays half empty, so a random key soon finds a free slot. */
#define KEY_SLOTS (2 * MAX_REGIONS)
/* A program chooses these low bits of a window's key, so a key's slot lies above them. */
#define KEY_TAG_BITS 8

/* A round figure, so that people can read the process slot in a region's number. */
#define MR_NUMBERS_PER_PROC_SLOT 1000000

_Static_assert(2 * MAX_REGIONS < MR_NUMBERS_PER_PROC_SLOT, "a free number is soon found");

/* The rights with which a peer can change memory. A region needs local write access for them. */
#define ACCESS_REMOTE_CHANGES (UROCE_ACCESS_REMOTE_WRITE | UROCE_ACCESS_REMOTE_ATOMIC)
#define ACCESS_FLUSHES (UROCE_ACCESS_FLUSH_GLOBAL | UROCE_ACCESS_FLUSH_PERSISTENT)

struct memory_request;

struct memory {
	/* Engines read these on each access. */
	struct uroce_mr *_Atomic *key_table;
	struct memb_rcu_reader *readers; /* one for each engine */
	const struct uroce_allocator *allocator;
	unsigned int engine_count;
	struct fault_queue *fault_queues;      /* one for each engine */
	struct grant *_Atomic grant;	       /* NULL unless peers have direct access */
	struct pager *pager;		       /* NULL until the first on-demand region */
	struct syncer *syncer;		       /* NULL until a region allows persistent flushes */
	const char *paging_unsupported_reason; /* NULL if on-demand paging works */

	/* NULL, or what an engine calls when an access fails because its pages were unmapped. */
	void (*on_lost_pages)(void *context, const struct uroce_mr *mr,
			      const struct memory_request *request);
	void *on_lost_pages_context;

	/* The lock is for changing the key table, the fields below and the pager's advice. */
	_Alignas(RTE_CACHE_LINE_SIZE) pthread_mutex_t lock;
	const struct stats_store *stats_store;
	void *cookie_page;	   /* of `grant` */
	unsigned int region_count; /* with windows */
	uint32_t first_number;	   /* of this process's regions */
	uint32_t next_number;	   /* counted from `first_number` */
};

struct uroce_pd {
	struct memory *memory;
	atomic_uint users;	/* regions, windows, QPs, SRQs and address handles */
	atomic_bool has_paging; /* the domain has had an on-demand region */
};

struct uroce_mr {
	uint32_t key;
	unsigned int access;
	struct uroce_pd *pd;
	uint64_t iova;
	uint64_t length;
	uint8_t *start;
	struct paging *paging;	    /* NULL unless the region is on demand */
	struct tracked_range range; /* unused if the region is on demand */
	uint32_t number;
	struct record *record; /* in the statistics store, while the region is in the key table */
	atomic_uint windows;   /* the number of windows that are bound to the region */
	bool is_window;	       /* this is the `entry` of a struct uroce_mw */
};

static inline uint32_t key_slot(uint32_t key)
{
	return (key >> KEY_TAG_BITS) % KEY_SLOTS;
}

/* Returns the entry in the slot of `key`, or NULL. The entry may have another key. */
static inline struct uroce_mr *key_table_get(const struct memory *memory, uint32_t key)
{
	/* Pairs with the stores in key_table_insert and key_table_replace. */
	return atomic_load_explicit(&memory->key_table[key_slot(key)], memory_order_acquire);
}

static inline bool mr_covers(const struct uroce_mr *mr, uint64_t addr, uint64_t length)
{
	/* An address below the region wraps round to an offset that is too large. */
	uint64_t offset = addr - mr->iova;

	return offset <= mr->length && length <= mr->length - offset;
}

/* Turns the address in a request into the program's own address. */
static __rte_always_inline uint8_t *mr_host_addr(const struct uroce_mr *mr, uint64_t addr)
{
	return (uint8_t *)((uintptr_t)mr->start + (addr - mr->iova));
}

/* memory.c */

/* `engines` includes any executors. `proc_slot` is 0 unless the device is shared. */
int memory_init(struct memory *memory, const struct uroce_allocator *allocator,
		unsigned int engines, const struct stats_store *stats_store,
		unsigned int proc_slot);
/* Call this after a failed memory_init too. */
void memory_fini(struct memory *memory);
/* Cleans up in the child of a fork, which leaves the device to its parent. */
void memory_atfork_child(struct memory *memory);
int memory_create_pd(struct memory *memory, struct uroce_pd **pd);

/* keys.c */

/* Ends peers' direct accesses to a region's pages, after a key has lost its right to them. */
void mr_revoke_direct_access(const struct uroce_mr *mr);
/* Chooses a key for `mr`, and writes it to `*key` before any engine can find the entry. */
int key_table_insert(struct uroce_mr *mr, uint32_t *key);
/*
 * Puts `fresh`, which may be NULL, in the slot of `old`. Returns when no engine uses `old` any
 * more. -EBUSY: a window is bound to `old`.
 */
int key_table_replace(struct uroce_mr *old, uint32_t key, struct uroce_mr *fresh);

/* region_record.c. Callers of the region_* functions hold `memory->lock`. */

/* Gives the region its number too. */
int region_add_record(struct uroce_mr *mr);
/* Hands the number and the record of `old` to `fresh`, with the counters at 0. */
void region_move_record(struct uroce_mr *old, struct uroce_mr *fresh);
void region_remove_record(struct uroce_mr *mr);
/* Describes up to `max` regions whose numbers are `from` or more. Returns how many. */
unsigned int memory_list_regions(struct memory *memory, uint32_t from,
				 struct uroce_mr_summary *regions, unsigned int max);

/*
 * An engine uses keys only between memory_enter and memory_leave. It must not block there, since
 * deregistration waits for it.
 */
static inline void memory_enter(struct memory *memory, unsigned int engine)
{
	struct memb_rcu_reader *reader = &memory->readers[engine];

	guard_prepare_thread();
	memb_rcu_read_lock(reader);
}

static inline void memory_leave(struct memory *memory, unsigned int engine)
{
	memb_rcu_read_unlock(&memory->readers[engine]);
}
