/* SPDX-License-Identifier: BSD-3-Clause */
/* The neighbour table: a hash table under one lock, which evicts the oldest idle entry. */
#include "net/neighbour.h"

#include <errno.h>

#include "base/addr.h"
#include "base/host.h"
#include "uroce_limits.h"

void neighbours_init(struct neighbours *table, const struct uroce_allocator *allocator)
{
	pthread_mutex_init(&table->lock, NULL);
	table->allocator = allocator;
	TAILQ_INIT(&table->idle);
}

static void remove_from_idle_list(struct neighbours *table, struct neighbour *neighbour)
{
	TAILQ_REMOVE(&table->idle, neighbour, idle);
	table->idle_count--;
}

static void evict(struct neighbours *table, struct neighbour *neighbour)
{
	remove_from_idle_list(table, neighbour);
	LIST_REMOVE(neighbour, bucket);
	host_free(table->allocator, neighbour);
	table->count--;
}

void neighbours_fini(struct neighbours *table)
{
	while (!TAILQ_EMPTY(&table->idle))
		evict(table, TAILQ_FIRST(&table->idle));
	pthread_mutex_destroy(&table->lock);
}

static struct neighbour_bucket *bucket_of(struct neighbours *table, const struct uroce_addr *addr)
{
	return &table->buckets[addr_hash(addr) % NEIGHBOUR_BUCKETS];
}

static struct neighbour *lookup(struct neighbours *table, const struct uroce_addr *addr)
{
	struct neighbour *neighbour;

	LIST_FOREACH (neighbour, bucket_of(table, addr), bucket)
		if (uroce_addr_equal(&neighbour->addr, addr))
			return neighbour;
	return NULL;
}

static int add_entry(struct neighbours *table, const struct uroce_addr *addr,
		     struct neighbour **result)
{
	struct neighbour *neighbour;

	if (table->count - table->idle_count == MAX_NEIGHBOURS) {
		shortage_report(table->shortages, SHORT_OF_NEIGHBOURS);
		return -ENOBUFS;
	}
	if (table->count == MAX_NEIGHBOURS)
		evict(table, TAILQ_FIRST(&table->idle));
	neighbour = host_alloc(table->allocator, sizeof(*neighbour));
	if (neighbour == NULL)
		return -ENOMEM;
	neighbour->addr = *addr;
	neighbour->references = 1;
	LIST_INSERT_HEAD(bucket_of(table, addr), neighbour, bucket);
	table->count++;
	*result = neighbour;
	return 0;
}

int neighbour_get(struct neighbours *table, const struct uroce_addr *addr,
		  struct neighbour **neighbour)
{
	int error = 0;

	pthread_mutex_lock(&table->lock);
	*neighbour = lookup(table, addr);
	if (*neighbour == NULL)
		error = add_entry(table, addr, neighbour);
	else if ((*neighbour)->references++ == 0)
		remove_from_idle_list(table, *neighbour);
	pthread_mutex_unlock(&table->lock);
	return error;
}

void neighbour_put(struct neighbours *table, struct neighbour *neighbour)
{
	if (neighbour == NULL)
		return;
	pthread_mutex_lock(&table->lock);
	if (--neighbour->references == 0) {
		TAILQ_INSERT_TAIL(&table->idle, neighbour, idle);
		if (++table->idle_count > MAX_IDLE_NEIGHBOURS)
			evict(table, TAILQ_FIRST(&table->idle));
	}
	pthread_mutex_unlock(&table->lock);
}

bool neighbour_is_known(struct neighbours *table, const struct uroce_addr *addr)
{
	const struct neighbour *neighbour;
	bool known;

	pthread_mutex_lock(&table->lock);
	neighbour = lookup(table, addr);
	known = neighbour != NULL && neighbour_mac(neighbour) != 0;
	pthread_mutex_unlock(&table->lock);
	return known;
}

void neighbour_update(struct neighbours *table, const struct uroce_addr *addr, uint64_t mac)
{
	struct neighbour *neighbour;

	pthread_mutex_lock(&table->lock);
	neighbour = lookup(table, addr);
	if (neighbour != NULL) {
		neighbour_set_mac(neighbour, mac);
		atomic_store(&neighbour->stale_at, 0);
		neighbour->answered = neighbour->next_solicit + 1;
	}
	pthread_mutex_unlock(&table->lock);
}

/* An entry's number is its bucket's, and then its place in the bucket. */
void neighbours_visit(struct neighbours *table, uint64_t from,
		      bool (*visit)(const struct neighbour *neighbour, uint64_t number,
				    void *context),
		      void *context)
{
	bool goes_on = true;

	for (uint64_t bucket = from / MAX_NEIGHBOURS; bucket < NEIGHBOUR_BUCKETS && goes_on;
	     bucket++) {
		uint64_t number = bucket * MAX_NEIGHBOURS;
		const struct neighbour *neighbour;

		pthread_mutex_lock(&table->lock);
		LIST_FOREACH (neighbour, &table->buckets[bucket], bucket) {
			if (number >= from && goes_on)
				goes_on = visit(neighbour, number, context);
			number++;
		}
		pthread_mutex_unlock(&table->lock);
	}
}
