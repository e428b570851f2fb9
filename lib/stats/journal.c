/* SPDX-License-Identifier: BSD-3-Clause */
#include "stats/journal.h"

#include <string.h>

#define WRITER_BITS 16
#define LAST_NUMBER (UINT64_MAX >> WRITER_BITS)
#define WORDS (JOURNAL_ENTRY / sizeof(uint64_t))

static struct journal_slot *slot_of(const struct ledger *ledger, uint64_t number)
{
	return &ledger->journal[(number - 1) % JOURNAL_LENGTH];
}

/* No ledger lasts until its numbers run out, so a greater one is junk, and they begin again. */
static uint64_t sound(uint64_t last)
{
	return last < LAST_NUMBER ? last : 0;
}

/* A reader looks at each slot that has a number, so the slot is reserved first. 0: it can't be. */
static uint64_t take_number(const struct ledger *ledger)
{
	uint64_t last = atomic_load(&ledger->head->last_entry);
	uint64_t number;

	do {
		number = sound(last) + 1;
		if (number <= JOURNAL_LENGTH &&
		    store_reserve(&ledger->store, slot_of(ledger, number),
				  sizeof(struct journal_slot)) != 0)
			return 0;
	} while (!atomic_compare_exchange_strong(&ledger->head->last_entry, &last, number));
	return number;
}

/* Not from a writer that stands still in it, nor from a later entry, if we have stood still. */
static bool take_slot(const struct ledger *ledger, unsigned int account, uint64_t number)
{
	struct journal_slot *slot = slot_of(ledger, number);
	uint64_t state = atomic_load(&slot->state);
	unsigned int writer = state % (1 << WRITER_BITS);
	uint64_t held = state >> WRITER_BITS;

	if ((held > number && held <= atomic_load(&ledger->head->last_entry)) ||
	    (writer != 0 && writer != account + 1 && ledger_is_alive(ledger, writer - 1)))
		return false;
	return atomic_compare_exchange_strong(&slot->state, &state,
					      number << WRITER_BITS | (account + 1));
}

void journal_add(const struct ledger *ledger, unsigned int account, const void *entry)
{
	unsigned int tries = JOURNAL_LENGTH;
	uint64_t words[WORDS];
	uint64_t number;

	memcpy(words, entry, sizeof(words));
	do
		number = tries-- != 0 ? take_number(ledger) : 0;
	while (number != 0 && !take_slot(ledger, account, number));
	if (number == 0)
		return;
	for (size_t i = 0; i < WORDS; i++)
		atomic_store(&slot_of(ledger, number)->words[i], words[i]);
	atomic_store(&slot_of(ledger, number)->state, number << WRITER_BITS);
}

static bool copy(const struct journal_slot *slot, uint64_t number, void *entry)
{
	uint64_t words[WORDS];

	if (atomic_load(&slot->state) != number << WRITER_BITS)
		return false;
	for (size_t i = 0; i < WORDS; i++)
		words[i] = atomic_load(&slot->words[i]);
	memcpy(entry, words, sizeof(words));
	return atomic_load(&slot->state) == number << WRITER_BITS;
}

uint64_t journal_read(const struct ledger *ledger, uint64_t from, void *entry)
{
	uint64_t last = sound(atomic_load(&ledger->head->last_entry));
	uint64_t oldest = last > JOURNAL_LENGTH ? last - JOURNAL_LENGTH + 1 : 1;

	for (uint64_t number = from > oldest ? from : oldest; number <= last; number++)
		if (copy(slot_of(ledger, number), number, entry))
			return number;
	return 0;
}
