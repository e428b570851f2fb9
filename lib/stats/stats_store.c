/* SPDX-License-Identifier: BSD-3-Clause */
#include "stats/stats_store.h"

#include <errno.h>
#include <unistd.h>

#include "stats/event_log.h"
#include "stats/set.h"

/* Counts the changes to what this directory's code keeps in a file. */
#define FORMAT 2
#define ALIGNED(size) (((size) + 127) / 128 * 128)

/* A process claims an account, puts it in order, and only then shows that it lives. */
#define CLAIM_OF(writer) (2 * (writer))
#define LIFE_OF(writer) (2 * (writer) + 1)

static size_t size_for(const struct stats_store_layout *shape, unsigned int writers)
{
	return sizeof(struct stats_store_head) + ALIGNED(shape->notes) +
	       writers * sizeof(struct stats_writer) + stats_slabs_size(writers, shape->slots) +
	       EVENT_LOG_LENGTH * sizeof(struct event_log_slot);
}

static void lay_out(struct stats_store *stats_store, const struct stats_store_layout *shape,
		    unsigned int writers)
{
	stats_store->shape = *shape;
	stats_store->head = stats_store->store.fixed;
	stats_store->notes = stats_store->head + 1;
	stats_store->writers =
		(struct stats_writer *)((char *)stats_store->notes + ALIGNED(shape->notes));
	stats_slabs_init(&stats_store->slabs, &stats_store->writers[writers], writers,
			 shape->slots);
	stats_store->event_log = (struct event_log_slot *)stats_slab(&stats_store->slabs, writers);
}

int stats_store_create(struct stats_store *stats_store, const struct stats_store_layout *shape,
		       const struct uroce_allocator *allocator, unsigned int writers)
{
	int error = store_allocate(&stats_store->store, allocator, size_for(shape, writers));

	if (error != 0)
		return error;
	lay_out(stats_store, shape, writers);
	stats_store->head->writer_count = stats_store->own_count = writers;
	for (unsigned int i = 0; i < writers; i++)
		stats_store->writers[i].pid = getpid();
	return 0;
}

/* Makes the accounts and their slabs safe to touch, and all that lies before. */
static int reserve(const struct stats_store *stats_store, unsigned int writers)
{
	return store_reserve(&stats_store->store, stats_store->head,
			     (char *)&stats_store->writers[writers] - (char *)stats_store->head)
		       ?: store_reserve(&stats_store->store, stats_store->slabs.slots,
					stats_slabs_size(writers, stats_store->shape.slots));
}

int stats_store_open(struct stats_store *stats_store, const struct stats_store_layout *shape,
		     int directory)
{
	size_t size = size_for(shape, STATS_STORE_MAX_PROCESSES);
	uint64_t version = (uint64_t)FORMAT << 56 | (uint64_t)shape->version << 48 |
			   (uint64_t)shape->slots << 36 | (uint64_t)shape->set_slots << 24 | size;
	int error = store_map(&stats_store->store, directory, STATS_STORE_FILE,
			      version ^ shape->labels, size);

	if (error != 0)
		return error;
	lay_out(stats_store, shape, STATS_STORE_MAX_PROCESSES);
	return reserve(stats_store, 1);
}

/* It may be done any number of times, and left at any point. */
static void take_over(struct stats_store *stats_store, unsigned int index)
{
	struct stats_writer *writer = &stats_store->writers[index];
	uint32_t count = atomic_load(&stats_store->head->writer_count);

	while (count <= index &&
	       !atomic_compare_exchange_weak(&stats_store->head->writer_count, &count, index + 1))
		;
	for (unsigned int i = 0; i < STATS_STORE_LISTS; i++)
		records_clear(&stats_store->store, &writer->lists[i]);
	stats_sets_take_over(stats_store, index);
	atomic_store(&stats_slab(&stats_store->slabs, index)[stats_store->shape.gauge], 0);
	writer->pid = getpid();
}

int stats_store_add_writer(struct stats_store *stats_store)
{
	unsigned int index = 0;
	int error;

	while ((error = store_claim(&stats_store->store, CLAIM_OF(index))) == -EAGAIN)
		if (++index == STATS_STORE_MAX_PROCESSES)
			return -EUSERS;
	error = error ?: reserve(stats_store, index + 1);
	if (error != 0)
		return error;
	take_over(stats_store, index);
	stats_store->first_own = index;
	stats_store->own_count = 1;
	return store_claim(&stats_store->store, LIFE_OF(index));
}

void stats_store_close(struct stats_store *stats_store)
{
	store_close(&stats_store->store);
}

bool stats_store_is_alive(const struct stats_store *stats_store, unsigned int writer)
{
	return stats_store_is_own(stats_store, writer) ||
	       store_is_claimed_by_another(&stats_store->store, LIFE_OF(writer));
}

void stats_store_visit_dead(const struct stats_store *stats_store,
			    void (*visit)(unsigned int writer))
{
	for (unsigned int i = 0; i < stats_store_writer_count(stats_store); i++) {
		if (stats_store_is_own(stats_store, i) ||
		    store_claim(&stats_store->store, CLAIM_OF(i)) != 0)
			continue;
		visit(i);
		store_unclaim(&stats_store->store, CLAIM_OF(i));
	}
}

void stats_store_read(const struct stats_store *stats_store, int writer, uint64_t *values)
{
	unsigned int gauge = stats_store->shape.gauge;
	struct stats_slabs used = stats_store->slabs;

	used.writers = stats_store_writer_count(stats_store);
	stats_slabs_read(&used, writer, values, stats_store->shape.slots);
	if (writer >= 0)
		return;
	values[gauge] = 0;
	for (unsigned int i = 0; i < used.writers; i++) {
		const stats_slot *slot = &stats_slab(&used, i)[gauge];

		if (stats_get(slot) != 0 && stats_store_is_alive(stats_store, i))
			values[gauge] += stats_get(slot);
	}
}

static struct record *next_in(const struct stats_store *stats_store, unsigned int writer,
			      const struct stats_store_cursor *cursor, uint32_t *key)
{
	return records_next(&stats_store->store, &stats_store->writers[writer].lists[cursor->list],
			    cursor->from, key);
}

/* Moves to the account with the least key. False: there is none. */
static bool choose_writer(const struct stats_store *stats_store, struct stats_store_cursor *cursor)
{
	uint64_t least = UINT64_MAX;

	cursor->until = UINT64_MAX;
	for (unsigned int i = 0; i < stats_store_writer_count(stats_store); i++) {
		uint32_t key;

		if (next_in(stats_store, i, cursor, &key) == NULL || key >= cursor->until ||
		    !stats_store_is_alive(stats_store, i))
			continue;
		cursor->until = key < least ? least : key;
		if (key < least) {
			least = key;
			cursor->writer = i;
		}
	}
	/* A process that is dying may have a key of its successor's. */
	cursor->until += cursor->until == least;
	return least != UINT64_MAX;
}

const struct record *stats_store_next(const struct stats_store *stats_store,
				      struct stats_store_cursor *cursor)
{
	while (cursor->from < cursor->until || choose_writer(stats_store, cursor)) {
		const struct record *record =
			next_in(stats_store, cursor->writer, cursor, &cursor->key);

		if (record != NULL && cursor->key < cursor->until) {
			cursor->from = cursor->key + UINT64_C(1);
			return record;
		}
		cursor->until = 0;
	}
	return NULL;
}
