/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The MACs of next hops. An entry stays while it has references, so whoever has one reads the entry
 * without a lock. Entries without references are a cache. Every function is safe from any thread.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "base/host.h"
#include "base/shortage.h"
#include "uroce_base.h"
#include "uroce_times.h"

#define NEIGHBOUR_BUCKETS 8192

struct neighbour {
	_Atomic uint64_t mac;	       /* 0: not known yet */
	_Atomic uint64_t next_solicit; /* no ARP request or solicitation before this time */
	_Atomic uint64_t stale_at;     /* when to confirm `mac`; 0: unused since it was learned */
	_Atomic uint64_t answered; /* 1 more than `next_solicit` was at its latest answer; or 0 */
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

/* `table` must be zeroed first. */
void neighbours_init(struct neighbours *table, const struct uroce_allocator *allocator);
void neighbours_fini(struct neighbours *table);

/* Finds or adds an entry, and takes a reference. Fails with -ENOBUFS if every entry is in use. */
int neighbour_get(struct neighbours *table, const struct uroce_addr *addr,
		  struct neighbour **neighbour);
/* Drops a reference. `neighbour` may be NULL. */
void neighbour_put(struct neighbours *table, struct neighbour *neighbour);
bool neighbour_is_known(struct neighbours *table, const struct uroce_addr *addr);
/* Sets the MAC of `addr` if the table has an entry for it, and adds no entry. */
void neighbour_update(struct neighbours *table, const struct uroce_addr *addr, uint64_t mac);

/* Calls `visit` in the order of the entries' numbers, from `from` on, until it returns false. */
void neighbours_visit(struct neighbours *table, uint64_t from,
		      bool (*visit)(const struct neighbour *neighbour, uint64_t number,
				    void *context),
		      void *context);

/* `mac` is one word and publishes nothing else, so its load and store are relaxed. */
static inline uint64_t neighbour_mac(const struct neighbour *neighbour)
{
	return atomic_load_explicit(&neighbour->mac, memory_order_relaxed);
}

static inline void neighbour_set_mac(struct neighbour *neighbour, uint64_t mac)
{
	atomic_store_explicit(&neighbour->mac, mac, memory_order_relaxed);
}

/* Whether it has answered the latest request for its MAC. */
static inline bool neighbour_is_confirmed(const struct neighbour *neighbour)
{
	return neighbour->answered > neighbour->next_solicit;
}

/* Whether it has answered a request that was sent in the `span_ns` before `now`. */
static inline bool neighbour_answered_lately(const struct neighbour *neighbour, uint64_t span_ns,
					     uint64_t now)
{
	uint64_t answered = neighbour->answered;

	return answered > SOLICIT_INTERVAL_NS && answered - SOLICIT_INTERVAL_NS + span_ns > now;
}

static inline const char *neighbour_protocol(const struct neighbour *neighbour)
{
	return uroce_addr_is_ipv4(&neighbour->addr) ? "ARP" : "neighbour discovery";
}

/* Uses the source MAC of a received packet for a neighbour whose MAC is not known yet. */
static inline void neighbour_hint(struct neighbour *neighbour, uint64_t mac)
{
	if (neighbour_mac(neighbour) == 0)
		neighbour_set_mac(neighbour, mac);
}
