/* SPDX-License-Identifier: BSD-3-Clause */
/* The event log's ring. Each slot is a sequence lock, which a dead writer does not keep. */
#include "stats/event_log.h"

#include <string.h>

#define WRITER_BITS 16
#define MAX_NUMBER (UINT64_MAX >> WRITER_BITS)
#define ENTRY_WORDS (EVENT_LOG_ENTRY_SIZE / sizeof(uint64_t))

static struct event_log_slot *slot_of(const struct stats_store *store, uint64_t number)
{
	return &store->event_log[(number - 1) % EVENT_LOG_LENGTH];
}

/* No store lasts until MAX_NUMBER, so a greater `last_event` is junk, and numbering restarts. */
static uint64_t valid_or_zero(uint64_t last_event)
{
	return last_event < MAX_NUMBER ? last_event : 0;
}

/*
 * Returns the next event's number, or 0 on a full disk. Readers look at the slot of every number
 * that is given out, so the slot gets its room on the disk first.
 */
static uint64_t allocate_number(const struct stats_store *store)
{
	uint64_t last = atomic_load(&store->head->last_event);
	uint64_t number;

	do {
		number = valid_or_zero(last) + 1;
		if (number <= EVENT_LOG_LENGTH &&
		    arena_reserve(&store->arena, slot_of(store, number),
				  sizeof(struct event_log_slot)) != 0)
			return 0;
	} while (!atomic_compare_exchange_strong(&store->head->last_event, &last, number));
	return number;
}

static bool try_lock_slot(const struct stats_store *store, unsigned int writer, uint64_t number)
{
	struct event_log_slot *slot = slot_of(store, number);
	uint64_t state = atomic_load(&slot->state);
	unsigned int locker = state % (1 << WRITER_BITS); /* a writer plus 1, or 0 */
	uint64_t present_number = state >> WRITER_BITS;

	/* The caller was stopped for a whole round of the ring, and a later event has the slot. */
	if (present_number > number && present_number <= atomic_load(&store->head->last_event))
		return false;
	/* Another writer was stopped within the slot, and may yet finish its event. */
	if (locker != 0 && locker != writer + 1 && stats_store_is_alive(store, locker - 1))
		return false;
	return atomic_compare_exchange_strong(&slot->state, &state,
					      number << WRITER_BITS | (writer + 1));
}

static void fill_and_unlock_slot(struct event_log_slot *slot, uint64_t number, const void *entry)
{
	uint64_t words[ENTRY_WORDS];

	memcpy(words, entry, sizeof(words));
	for (size_t i = 0; i < ENTRY_WORDS; i++)
		atomic_store(&slot->words[i], words[i]);
	atomic_store(&slot->state, number << WRITER_BITS);
}

void stats_store_add_event(const struct stats_store *store, unsigned int writer, const void *entry)
{
	for (unsigned int tries = 0; tries < EVENT_LOG_LENGTH; tries++) {
		uint64_t number = allocate_number(store);

		if (number == 0)
			return;
		if (try_lock_slot(store, writer, number)) {
			fill_and_unlock_slot(slot_of(store, number), number, entry);
			return;
		}
	}
}

/* Returns false unless the slot held the complete event `number` throughout the copy. */
static bool copy_event(const struct event_log_slot *slot, uint64_t number, void *entry)
{
	uint64_t words[ENTRY_WORDS];

	if (atomic_load(&slot->state) != number << WRITER_BITS)
		return false;
	for (size_t i = 0; i < ENTRY_WORDS; i++)
		words[i] = atomic_load(&slot->words[i]);
	memcpy(entry, words, sizeof(words));
	return atomic_load(&slot->state) == number << WRITER_BITS;
}

uint64_t stats_store_read_event(const struct stats_store *store, uint64_t from, void *entry)
{
	uint64_t last = valid_or_zero(atomic_load(&store->head->last_event));
	uint64_t oldest = last > EVENT_LOG_LENGTH ? last - EVENT_LOG_LENGTH + 1 : 1;

	for (uint64_t number = from > oldest ? from : oldest; number <= last; number++)
		if (copy_event(slot_of(store, number), number, entry))
			return number;
	return 0;
}
