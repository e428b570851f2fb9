/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A set is forgotten once it has no member and STATS_KEPT_SETS others have emptied since. Every
 * reader works that out from the shares, and only then does a writer reuse one. So no sum falls.
 */
#include "stats/set.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* For each that empties, so that reuse keeps up. */
#define SHARES_TO_REVIEW 8

_Static_assert(sizeof(struct stats_set_info) == RECORD_FACTS, "it is a share's facts");

static struct records *shares_of(const struct ledger *ledger, unsigned int account)
{
	return &ledger->accounts[account].shares;
}

static struct stats_set_info facts_of(const struct record *share)
{
	struct stats_set_info facts;

	record_get_facts(share, &facts);
	return facts;
}

struct stats_set_rule stats_set_rule_of(const struct record *share)
{
	return facts_of(share).rule;
}

static bool is_recent(const struct ledger *ledger, uint32_t emptied)
{
	return emptied != 0 && atomic_load(&ledger->head->sets_emptied) - emptied < STATS_KEPT_SETS;
}

/* Sums the set's shares, and their counters too if there are `values`. False: it is forgotten. */
static bool survey(const struct ledger *ledger, uint32_t number, struct stats_set_info *set,
		   uint64_t *values)
{
	unsigned int slots = values != NULL ? ledger->shape.set_slots : 0;
	uint64_t counters[slots + 1];
	bool is_held = false; /* by members, if only by those of a dead process */
	uint32_t members = 0;
	uint32_t emptied = 0;

	*set = (struct stats_set_info){0};
	for (unsigned int i = 0; i < ledger_account_count(ledger); i++) {
		struct record *share = records_find(&ledger->store, shares_of(ledger, i), number);
		struct stats_set_info facts;

		if (share == NULL || !record_read(share, number, &facts, counters, slots))
			continue;
		*set = facts;
		is_held |= facts.members != 0;
		if (facts.members != 0 && ledger_is_alive(ledger, i))
			members += facts.members;
		if (facts.emptied > emptied)
			emptied = facts.emptied;
		for (unsigned int slot = 0; slot < slots; slot++)
			values[slot] += counters[slot];
	}
	set->members = members;
	set->emptied = emptied;
	return is_held || is_recent(ledger, emptied);
}

static bool is_listed(const struct ledger *ledger, uint32_t number, struct stats_set_info *set)
{
	return survey(ledger, number, set, NULL) &&
	       (set->members != 0 || (set->rule.by_process && ledger_is_shared(ledger)));
}

static int prepare(const struct ledger *ledger, unsigned int account)
{
	return records_prepare(&ledger->store, shares_of(ledger, account), ledger->shape.set_slots);
}

/* After `prepare`. */
static struct record *enter(const struct ledger *ledger, unsigned int account, uint32_t number,
			    struct stats_set_rule rule)
{
	struct record *share = records_find(&ledger->store, shares_of(ledger, account), number);
	struct stats_set_info facts = {.rule = rule, .members = 1};

	if (share != NULL) {
		facts = facts_of(share);
		facts.members++;
		record_set_facts(share, &facts);
		return share;
	}
	if (rule.by_process)
		facts.pid = ledger->accounts[account].pid;
	if (rule.by_process && ledger_is_shared(ledger))
		snprintf(facts.program, sizeof(facts.program), "%s", program_invocation_short_name);
	return records_add(&ledger->store, shares_of(ledger, account), ledger->shape.set_slots,
			   number, &facts);
}

static void undo_entry(const struct ledger *ledger, unsigned int account, struct record *share)
{
	struct stats_set_info facts = facts_of(share);

	if (--facts.members == 0 && facts.emptied == 0)
		records_remove(&ledger->store, shares_of(ledger, account), share);
	else
		record_set_facts(share, &facts);
}

static int take_number(const struct ledger *ledger, uint32_t *number)
{
	uint32_t last = atomic_load(&ledger->head->last_set);

	do {
		if (last == UINT32_MAX)
			return -EOVERFLOW;
	} while (!atomic_compare_exchange_weak(&ledger->head->last_set, &last, last + 1));
	*number = last + 1;
	return 0;
}

int stats_set_join(const struct ledger *ledger, unsigned int account, uint32_t number,
		   struct record **share)
{
	struct stats_set_info set = {0};
	int error;

	if (number != 0 && !survey(ledger, number, &set, NULL))
		return -ENOENT;
	if (set.rule.mode != 0)
		return -EPERM;
	error = prepare(ledger, account);
	if (error == 0 && number == 0)
		error = take_number(ledger, &number);
	if (error == 0)
		*share = enter(ledger, account, number, set.rule);
	return error;
}

static bool has_members_here(const struct ledger *ledger, unsigned int account, uint32_t number)
{
	const struct record *share =
		records_find(&ledger->store, shares_of(ledger, account), number);

	return share != NULL && facts_of(share).members != 0;
}

/*
 * A rule's word has the number of its set, above a count of entries. So whoever finds that set
 * empty can replace it only if nobody has entered since.
 */
int stats_set_join_like(const struct ledger *ledger, unsigned int account,
			struct stats_set_rule rule, struct record **share)
{
	_Atomic uint64_t *word = rule.by_process
					 ? &ledger->accounts[ledger->first_own].own_sets[rule.kind]
					 : &ledger->head->common_sets[rule.kind];

	for (;;) {
		uint64_t seen = atomic_load(word);
		uint32_t number = seen >> 32;
		int error = prepare(ledger, account);

		if (error == 0 && !has_members_here(ledger, account, number) &&
		    !is_listed(ledger, number, &(struct stats_set_info){0}))
			error = take_number(ledger, &number);
		if (error != 0)
			return error;
		*share = enter(ledger, account, number, rule);
		if (atomic_compare_exchange_strong(word, &seen,
						   (uint64_t)number << 32 | (uint32_t)(seen + 1)))
			return 0;
		undo_entry(ledger, account, *share);
	}
}

static void reuse_forgotten(const struct ledger *ledger, unsigned int account)
{
	uint32_t *next = &ledger->accounts[account].next_to_forget;
	struct records *shares = shares_of(ledger, account);

	for (unsigned int i = 0; i < SHARES_TO_REVIEW; i++) {
		uint32_t number;
		struct record *share = records_next(&ledger->store, shares, *next, &number);
		struct stats_set_info set;

		*next = share != NULL ? number + 1 : 0;
		if (share == NULL)
			return;
		set = facts_of(share);
		if (set.members == 0 && !is_recent(ledger, set.emptied) &&
		    !survey(ledger, number, &set, NULL))
			records_remove(&ledger->store, shares, share);
	}
}

/* Only a set's first emptying ages the others, or one that comes and goes would age them all. */
static void empty(const struct ledger *ledger, struct record *share, uint32_t living_members)
{
	_Atomic uint32_t *clock = &ledger->head->sets_emptied;
	struct stats_set_info facts = facts_of(share);
	struct stats_set_info set = {0};

	if (facts.emptied == 0)
		survey(ledger, record_key(share), &set, NULL);
	if (facts.emptied == 0 && (set.members <= living_members || atomic_load(clock) == 0))
		atomic_fetch_add(clock, 1);
	facts.members = 0;
	facts.emptied = atomic_load(clock);
	record_set_facts(share, &facts);
}

void stats_set_leave(const struct ledger *ledger, unsigned int account, struct record *share)
{
	struct stats_set_info facts = facts_of(share);

	if (--facts.members != 0) {
		record_set_facts(share, &facts);
		return;
	}
	empty(ledger, share, 1);
	reuse_forgotten(ledger, account);
}

void stats_sets_take_over(const struct ledger *ledger, unsigned int account)
{
	struct record *share;
	uint32_t number;

	for (unsigned int i = 0; i < LEDGER_SET_KINDS; i++)
		atomic_store(&ledger->accounts[account].own_sets[i], 0);
	for (uint64_t from = 0;
	     (share = records_next(&ledger->store, shares_of(ledger, account), from, &number));
	     from = number + UINT64_C(1)) {
		if (facts_of(share).members != 0) {
			empty(ledger, share, 0);
			reuse_forgotten(ledger, account);
		}
	}
}

static uint32_t next_with_a_share(const struct ledger *ledger, uint64_t from)
{
	uint32_t least = 0;
	uint32_t number;

	for (unsigned int i = 0; i < ledger_account_count(ledger); i++)
		if (records_next(&ledger->store, shares_of(ledger, i), from, &number) != NULL &&
		    (least == 0 || number < least))
			least = number;
	return least;
}

uint32_t stats_sets_next(const struct ledger *ledger, uint64_t from, struct stats_set_info *info)
{
	uint32_t number;

	while ((number = next_with_a_share(ledger, from)) != 0 && !is_listed(ledger, number, info))
		from = number + UINT64_C(1);
	return number;
}

int stats_set_read(const struct ledger *ledger, uint32_t number, uint64_t *values)
{
	memset(values, 0, ledger->shape.set_slots * sizeof(*values));
	return survey(ledger, number, &(struct stats_set_info){0}, values) ? 0 : -ENOENT;
}
