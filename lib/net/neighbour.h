/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The MACs of next hops. An entry stays while it has references, so its holders read it without
 * a lock; the others are a cache. Every function is safe from any thread.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "base/shortage.h"
#include "uroce_base.h"

#define NEIGHBOUR_BUCKETS 8192

struct neighbour {
	_Atomic uint64_t mac;	       /* 0: not known yet */
	_Atomic uint64_t next_solicit; /* no ARP request before this time */
	_Atomic uint64_t stale_at;     /* 0: not used since it was last heard from */
	struct uroce_addr addr;
	unsigned int references;
	LIST_ENTRY(neighbour) bucket;
	TAILQ_ENTRY(neighbour) idle;
};

struct neighbours {
	pthread_mutex_t lock;
	const struct uroce_allocator *allocator;
	struct shortages *shortages;
	unsigned int count;
	unsigned int idle_count;
	TAILQ_HEAD(, neighbour) idle; /* without references, the oldest first */
	LIST_HEAD(neighbour_bucket, neighbour) buckets[NEIGHBOUR_BUCKETS];
};

/* The table starts as zeros. */
void neighbours_init(struct neighbours *table, const struct uroce_allocator *allocator);
void neighbours_fini(struct neighbours *table);

/* Takes a reference. -ENOBUFS: every entry is in use. */
int neighbour_get(struct neighbours *table, const struct uroce_addr *addr,
		  struct neighbour **neighbour);
/* Takes NULL too. */
void neighbour_put(struct neighbours *table, struct neighbour *neighbour);
bool neighbour_is_known(struct neighbours *table, const struct uroce_addr *addr);
/* Changes an entry only if there is one. */
void neighbour_update(struct neighbours *table, const struct uroce_addr *addr, uint64_t mac);

static inline uint64_t neighbour_mac(const struct neighbour *neighbour)
{
	return atomic_load_explicit(&neighbour->mac, memory_order_relaxed);
}

static inline void neighbour_set_mac(struct neighbour *neighbour, uint64_t mac)
{
	atomic_store_explicit(&neighbour->mac, mac, memory_order_relaxed);
}

static inline const char *neighbour_protocol(const struct neighbour *neighbour)
{
	return uroce_addr_is_ipv4(&neighbour->addr) ? "ARP" : "neighbour discovery";
}

/* A packet came by way of `mac`, which will do until ARP says otherwise. */
static inline void neighbour_hint(struct neighbour *neighbour, uint64_t mac)
{
	if (neighbour_mac(neighbour) == 0)
		neighbour_set_mac(neighbour, mac);
}
