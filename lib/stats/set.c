/* SPDX-License-Identifier: BSD-3-Clause */
#include "stats/set.h"

#include <errno.h>
#include <string.h>

#include "base/host.h"

/* A set's slabs follow it, on cache lines of their own. */
#define SET_SIZE 128

_Static_assert(sizeof(struct stats_set) <= SET_SIZE, "a set fits before its slabs");

int stats_sets_init(struct stats_sets *sets, const struct uroce_allocator *allocator,
		    unsigned int writers, unsigned int slots)
{
	pthread_mutex_init(&sets->lock, NULL);
	sets->allocator = allocator;
	sets->writers = writers;
	sets->slots = slots;
	TAILQ_INIT(&sets->automatic);
	TAILQ_INIT(&sets->empty);
	sets->table = host_alloc(allocator,
				 (STATS_MAX_SETS + STATS_KEPT_SETS) * sizeof(struct stats_set *));
	return sets->table != NULL ? 0 : -ENOMEM;
}

void stats_sets_fini(struct stats_sets *sets)
{
	for (unsigned int i = 0; i < sets->count; i++)
		host_free(sets->allocator, sets->table[i]);
	host_free(sets->allocator, sets->table);
	pthread_mutex_destroy(&sets->lock);
}

/* The place of the first set whose number is at least `number`. */
static unsigned int place_of(const struct stats_sets *sets, uint32_t number)
{
	unsigned int low = 0;
	unsigned int high = sets->count;

	while (low < high) {
		unsigned int middle = (low + high) / 2;

		if (sets->table[middle]->info.number < number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct stats_set *find(const struct stats_sets *sets, uint32_t number)
{
	unsigned int place = place_of(sets, number);

	return place < sets->count && sets->table[place]->info.number == number ? sets->table[place]
										: NULL;
}

static int create(struct stats_sets *sets, uint32_t mode, uint64_t key, struct stats_set **result)
{
	struct stats_set *set;

	if (sets->count - sets->empty_count >= STATS_MAX_SETS || sets->last_number == UINT32_MAX)
		return -ENOSPC;
	set = host_alloc(sets->allocator, SET_SIZE + stats_slabs_size(sets->writers, sets->slots));
	if (set == NULL)
		return -ENOMEM;
	set->info = (struct stats_set_info){++sets->last_number, mode, key, 1};
	stats_slabs_init(&set->slabs, (char *)set + SET_SIZE, sets->writers, sets->slots);
	sets->table[sets->count++] = set;
	if (mode != 0)
		TAILQ_INSERT_TAIL(&sets->automatic, set, link);
	*result = set;
	return 0;
}

static int join_manual(struct stats_sets *sets, struct stats_set *set)
{
	if (set == NULL)
		return -ENOENT;
	if (set->info.mode != 0)
		return -EPERM;
	if (set->info.members++ == 0) {
		TAILQ_REMOVE(&sets->empty, set, link);
		sets->empty_count--;
	}
	return 0;
}

int stats_set_join(struct stats_sets *sets, uint32_t number, struct stats_set **set)
{
	int error;

	pthread_mutex_lock(&sets->lock);
	*set = find(sets, number);
	error = number == 0 ? create(sets, 0, 0, set) : join_manual(sets, *set);
	pthread_mutex_unlock(&sets->lock);
	return error;
}

int stats_set_join_like(struct stats_sets *sets, uint32_t mode, uint64_t key,
			struct stats_set **set)
{
	int error = 0;

	pthread_mutex_lock(&sets->lock);
	TAILQ_FOREACH (*set, &sets->automatic, link)
		if ((*set)->info.mode == mode && (*set)->info.key == key)
			break;
	if (*set != NULL)
		(*set)->info.members++;
	else
		error = create(sets, mode, key, set);
	pthread_mutex_unlock(&sets->lock);
	return error;
}

static void forget_oldest(struct stats_sets *sets)
{
	struct stats_set *set = TAILQ_FIRST(&sets->empty);
	unsigned int place = place_of(sets, set->info.number);

	TAILQ_REMOVE(&sets->empty, set, link);
	sets->empty_count--;
	sets->count--;
	memmove(&sets->table[place], &sets->table[place + 1],
		(sets->count - place) * sizeof(struct stats_set *));
	host_free(sets->allocator, set);
}

void stats_set_leave(struct stats_sets *sets, struct stats_set *set)
{
	pthread_mutex_lock(&sets->lock);
	if (--set->info.members == 0) {
		if (set->info.mode != 0)
			TAILQ_REMOVE(&sets->automatic, set, link);
		TAILQ_INSERT_TAIL(&sets->empty, set, link);
		if (++sets->empty_count > STATS_KEPT_SETS)
			forget_oldest(sets);
	}
	pthread_mutex_unlock(&sets->lock);
}

unsigned int stats_sets_list(struct stats_sets *sets, uint32_t from, struct stats_set_info *infos,
			     unsigned int max)
{
	unsigned int count = 0;

	pthread_mutex_lock(&sets->lock);
	for (unsigned int i = place_of(sets, from); i < sets->count && count < max; i++)
		if (sets->table[i]->info.members != 0)
			infos[count++] = sets->table[i]->info;
	pthread_mutex_unlock(&sets->lock);
	return count;
}

int stats_set_read(struct stats_sets *sets, uint32_t number, uint64_t *values)
{
	const struct stats_set *set;

	pthread_mutex_lock(&sets->lock);
	set = find(sets, number);
	if (set != NULL)
		stats_slabs_read(&set->slabs, -1, values, sets->slots);
	pthread_mutex_unlock(&sets->lock);
	return set != NULL ? 0 : -ENOENT;
}
