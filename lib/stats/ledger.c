/* SPDX-License-Identifier: BSD-3-Clause */
#include "stats/ledger.h"

#include <errno.h>
#include <unistd.h>

#include "stats/journal.h"
#include "stats/set.h"

/* Counts the changes to what this directory's code keeps in a file. */
#define FORMAT 2
#define ALIGNED(size) (((size) + 127) / 128 * 128)

/* A process claims an account, puts it in order, and only then shows that it lives. */
#define CLAIM_OF(account) (2 * (account))
#define LIFE_OF(account) (2 * (account) + 1)

static size_t size_for(const struct ledger_shape *shape, unsigned int accounts)
{
	return sizeof(struct ledger_head) + ALIGNED(shape->notes) +
	       accounts * sizeof(struct account) + stats_slabs_size(accounts, shape->slots) +
	       JOURNAL_LENGTH * sizeof(struct journal_slot);
}

static void lay_out(struct ledger *ledger, const struct ledger_shape *shape, unsigned int accounts)
{
	ledger->shape = *shape;
	ledger->head = ledger->store.fixed;
	ledger->notes = ledger->head + 1;
	ledger->accounts = (struct account *)((char *)ledger->notes + ALIGNED(shape->notes));
	stats_slabs_init(&ledger->slabs, &ledger->accounts[accounts], accounts, shape->slots);
	ledger->journal = (struct journal_slot *)stats_slab(&ledger->slabs, accounts);
}

int ledger_create(struct ledger *ledger, const struct ledger_shape *shape,
		  const struct uroce_allocator *allocator, unsigned int accounts)
{
	int error = store_allocate(&ledger->store, allocator, size_for(shape, accounts));

	if (error != 0)
		return error;
	lay_out(ledger, shape, accounts);
	ledger->head->account_count = ledger->own_count = accounts;
	for (unsigned int i = 0; i < accounts; i++)
		ledger->accounts[i].pid = getpid();
	return 0;
}

/* Makes the accounts and their slabs safe to touch, and all that lies before. */
static int reserve(const struct ledger *ledger, unsigned int accounts)
{
	return store_reserve(&ledger->store, ledger->head,
			     (char *)&ledger->accounts[accounts] - (char *)ledger->head)
		       ?: store_reserve(&ledger->store, ledger->slabs.slots,
					stats_slabs_size(accounts, ledger->shape.slots));
}

int ledger_open(struct ledger *ledger, const struct ledger_shape *shape, int directory)
{
	size_t size = size_for(shape, LEDGER_MAX_PROCESSES);
	uint64_t version = (uint64_t)FORMAT << 56 | (uint64_t)shape->version << 48 |
			   (uint64_t)shape->slots << 36 | (uint64_t)shape->set_slots << 24 | size;
	int error =
		store_map(&ledger->store, directory, LEDGER_FILE, version ^ shape->labels, size);

	if (error != 0)
		return error;
	lay_out(ledger, shape, LEDGER_MAX_PROCESSES);
	return reserve(ledger, 1);
}

/* It may be done any number of times, and left at any point. */
static void take_over(struct ledger *ledger, unsigned int index)
{
	struct account *account = &ledger->accounts[index];
	uint32_t count = atomic_load(&ledger->head->account_count);

	while (count <= index &&
	       !atomic_compare_exchange_weak(&ledger->head->account_count, &count, index + 1))
		;
	for (unsigned int i = 0; i < LEDGER_LISTS; i++)
		records_clear(&ledger->store, &account->lists[i]);
	stats_sets_take_over(ledger, index);
	atomic_store(&stats_slab(&ledger->slabs, index)[ledger->shape.gauge], 0);
	account->pid = getpid();
}

int ledger_enrol(struct ledger *ledger)
{
	unsigned int index = 0;
	int error;

	while ((error = store_claim(&ledger->store, CLAIM_OF(index))) == -EAGAIN)
		if (++index == LEDGER_MAX_PROCESSES)
			return -EUSERS;
	error = error ?: reserve(ledger, index + 1);
	if (error != 0)
		return error;
	take_over(ledger, index);
	ledger->first_own = index;
	ledger->own_count = 1;
	return store_claim(&ledger->store, LIFE_OF(index));
}

void ledger_close(struct ledger *ledger)
{
	store_close(&ledger->store);
}

bool ledger_is_alive(const struct ledger *ledger, unsigned int account)
{
	return ledger_is_own(ledger, account) ||
	       store_is_claimed_by_another(&ledger->store, LIFE_OF(account));
}

void ledger_visit_dead(const struct ledger *ledger, void (*visit)(unsigned int account))
{
	for (unsigned int i = 0; i < ledger_account_count(ledger); i++) {
		if (ledger_is_own(ledger, i) || store_claim(&ledger->store, CLAIM_OF(i)) != 0)
			continue;
		visit(i);
		store_unclaim(&ledger->store, CLAIM_OF(i));
	}
}

void ledger_read(const struct ledger *ledger, int account, uint64_t *values)
{
	unsigned int gauge = ledger->shape.gauge;
	struct stats_slabs used = ledger->slabs;

	used.writers = ledger_account_count(ledger);
	stats_slabs_read(&used, account, values, ledger->shape.slots);
	if (account >= 0)
		return;
	values[gauge] = 0;
	for (unsigned int i = 0; i < used.writers; i++) {
		const stats_slot *slot = &stats_slab(&used, i)[gauge];

		if (stats_get(slot) != 0 && ledger_is_alive(ledger, i))
			values[gauge] += stats_get(slot);
	}
}

static struct record *next_in(const struct ledger *ledger, unsigned int account,
			      const struct ledger_cursor *cursor, uint32_t *key)
{
	return records_next(&ledger->store, &ledger->accounts[account].lists[cursor->list],
			    cursor->from, key);
}

/* Moves to the account with the least key. False: there is none. */
static bool choose_account(const struct ledger *ledger, struct ledger_cursor *cursor)
{
	uint64_t least = UINT64_MAX;

	cursor->until = UINT64_MAX;
	for (unsigned int i = 0; i < ledger_account_count(ledger); i++) {
		uint32_t key;

		if (next_in(ledger, i, cursor, &key) == NULL || key >= cursor->until ||
		    !ledger_is_alive(ledger, i))
			continue;
		cursor->until = key < least ? least : key;
		if (key < least) {
			least = key;
			cursor->account = i;
		}
	}
	/* A process that is dying may have a key of its successor's. */
	cursor->until += cursor->until == least;
	return least != UINT64_MAX;
}

const struct record *ledger_next(const struct ledger *ledger, struct ledger_cursor *cursor)
{
	while (cursor->from < cursor->until || choose_account(ledger, cursor)) {
		const struct record *record =
			next_in(ledger, cursor->account, cursor, &cursor->key);

		if (record != NULL && cursor->key < cursor->until) {
			cursor->from = cursor->key + UINT64_C(1);
			return record;
		}
		cursor->until = 0;
	}
	return NULL;
}
