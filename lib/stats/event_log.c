/* SPDX-License-Identifier: BSD-3-Clause */
#include "stats/event_log.h"

#include <string.h>

#define WRITER_BITS 16
#define LAST_NUMBER (UINT64_MAX >> WRITER_BITS)
#define WORDS (EVENT_LOG_ENTRY / sizeof(uint64_t))

static struct event_log_slot *slot_of(const struct stats_store *stats_store, uint64_t number)
{
	return &stats_store->event_log[(number - 1) % EVENT_LOG_LENGTH];
}

/* No ledger lasts until its numbers run out, so a greater one is junk, and they begin again. */
static uint64_t sound(uint64_t last)
{
	return last < LAST_NUMBER ? last : 0;
}

/* A reader looks at each slot that has a number, so the slot is reserved first. 0: it can't be. */
static uint64_t take_number(const struct stats_store *stats_store)
{
	uint64_t last = atomic_load(&stats_store->head->last_entry);
	uint64_t number;

	do {
		number = sound(last) + 1;
		if (number <= EVENT_LOG_LENGTH &&
		    store_reserve(&stats_store->store, slot_of(stats_store, number),
				  sizeof(struct event_log_slot)) != 0)
			return 0;
	} while (!atomic_compare_exchange_strong(&stats_store->head->last_entry, &last, number));
	return number;
}

/* Not from a writer that stands still in it, nor from a later entry, if we have stood still. */
static bool take_slot(const struct stats_store *stats_store, unsigned int writer, uint64_t number)
{
	struct event_log_slot *slot = slot_of(stats_store, number);
	uint64_t state = atomic_load(&slot->state);
	unsigned int owner = state % (1 << WRITER_BITS);
	uint64_t held = state >> WRITER_BITS;

	if ((held > number && held <= atomic_load(&stats_store->head->last_entry)) ||
	    (owner != 0 && owner != writer + 1 && stats_store_is_alive(stats_store, owner - 1)))
		return false;
	return atomic_compare_exchange_strong(&slot->state, &state,
					      number << WRITER_BITS | (writer + 1));
}

void stats_store_add_event(const struct stats_store *stats_store, unsigned int writer,
			   const void *entry)
{
	unsigned int tries = EVENT_LOG_LENGTH;
	uint64_t words[WORDS];
	uint64_t number;

	memcpy(words, entry, sizeof(words));
	do
		number = tries-- != 0 ? take_number(stats_store) : 0;
	while (number != 0 && !take_slot(stats_store, writer, number));
	if (number == 0)
		return;
	for (size_t i = 0; i < WORDS; i++)
		atomic_store(&slot_of(stats_store, number)->words[i], words[i]);
	atomic_store(&slot_of(stats_store, number)->state, number << WRITER_BITS);
}

static bool copy(const struct event_log_slot *slot, uint64_t number, void *entry)
{
	uint64_t words[WORDS];

	if (atomic_load(&slot->state) != number << WRITER_BITS)
		return false;
	for (size_t i = 0; i < WORDS; i++)
		words[i] = atomic_load(&slot->words[i]);
	memcpy(entry, words, sizeof(words));
	return atomic_load(&slot->state) == number << WRITER_BITS;
}

uint64_t stats_store_read_events(const struct stats_store *stats_store, uint64_t from, void *entry)
{
	uint64_t last = sound(atomic_load(&stats_store->head->last_entry));
	uint64_t oldest = last > EVENT_LOG_LENGTH ? last - EVENT_LOG_LENGTH + 1 : 1;

	for (uint64_t number = from > oldest ? from : oldest; number <= last; number++)
		if (copy(slot_of(stats_store, number), number, entry))
			return number;
	return 0;
}
