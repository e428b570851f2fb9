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

_Static_assert(sizeof(struct stats_set_info) == RECORD_ATTRS, "it is a share's facts");

static struct records *shares_of(const struct stats_store *stats_store, unsigned int writer)
{
	return &stats_store->writers[writer].shares;
}

static struct stats_set_info attrs_of(const struct record *share)
{
	struct stats_set_info attrs;

	record_get_attrs(share, &attrs);
	return attrs;
}

struct stats_set_rule stats_set_rule_of(const struct record *share)
{
	return attrs_of(share).rule;
}

static bool is_recent(const struct stats_store *stats_store, uint32_t emptied)
{
	return emptied != 0 &&
	       atomic_load(&stats_store->head->sets_emptied) - emptied < STATS_KEPT_SETS;
}

/* Sums the set's shares, and their counters too if there are `values`. False: it is forgotten. */
static bool survey(const struct stats_store *stats_store, uint32_t number,
		   struct stats_set_info *set, uint64_t *values)
{
	unsigned int slots = values != NULL ? stats_store->shape.set_slots : 0;
	uint64_t counters[slots + 1];
	bool is_held = false; /* by members, if only by those of a dead process */
	uint32_t members = 0;
	uint32_t emptied = 0;

	*set = (struct stats_set_info){0};
	for (unsigned int i = 0; i < stats_store_writer_count(stats_store); i++) {
		struct record *share =
			records_find(&stats_store->store, shares_of(stats_store, i), number);
		struct stats_set_info attrs;

		if (share == NULL || !record_read(share, number, &attrs, counters, slots))
			continue;
		*set = attrs;
		is_held |= attrs.members != 0;
		if (attrs.members != 0 && stats_store_is_alive(stats_store, i))
			members += attrs.members;
		if (attrs.emptied > emptied)
			emptied = attrs.emptied;
		for (unsigned int slot = 0; slot < slots; slot++)
			values[slot] += counters[slot];
	}
	set->members = members;
	set->emptied = emptied;
	return is_held || is_recent(stats_store, emptied);
}

static bool is_listed(const struct stats_store *stats_store, uint32_t number,
		      struct stats_set_info *set)
{
	return survey(stats_store, number, set, NULL) &&
	       (set->members != 0 || (set->rule.by_process && stats_store_is_shared(stats_store)));
}

static int prepare(const struct stats_store *stats_store, unsigned int writer)
{
	return records_prepare(&stats_store->store, shares_of(stats_store, writer),
			       stats_store->shape.set_slots);
}

/* After `prepare`. */
static struct record *enter(const struct stats_store *stats_store, unsigned int writer,
			    uint32_t number, struct stats_set_rule rule)
{
	struct record *share =
		records_find(&stats_store->store, shares_of(stats_store, writer), number);
	struct stats_set_info attrs = {.rule = rule, .members = 1};

	if (share != NULL) {
		attrs = attrs_of(share);
		attrs.members++;
		record_set_attrs(share, &attrs);
		return share;
	}
	if (rule.by_process)
		attrs.pid = stats_store->writers[writer].pid;
	if (rule.by_process && stats_store_is_shared(stats_store))
		snprintf(attrs.program, sizeof(attrs.program), "%s", program_invocation_short_name);
	return records_add(&stats_store->store, shares_of(stats_store, writer),
			   stats_store->shape.set_slots, number, &attrs);
}

static void undo_entry(const struct stats_store *stats_store, unsigned int writer,
		       struct record *share)
{
	struct stats_set_info attrs = attrs_of(share);

	if (--attrs.members == 0 && attrs.emptied == 0)
		records_remove(&stats_store->store, shares_of(stats_store, writer), share);
	else
		record_set_attrs(share, &attrs);
}

static int take_number(const struct stats_store *stats_store, uint32_t *number)
{
	uint32_t last = atomic_load(&stats_store->head->last_set);

	do {
		if (last == UINT32_MAX)
			return -EOVERFLOW;
	} while (!atomic_compare_exchange_weak(&stats_store->head->last_set, &last, last + 1));
	*number = last + 1;
	return 0;
}

int stats_set_join(const struct stats_store *stats_store, unsigned int writer, uint32_t number,
		   struct record **share)
{
	struct stats_set_info set = {0};
	int error;

	if (number != 0 && !survey(stats_store, number, &set, NULL))
		return -ENOENT;
	if (set.rule.mode != 0)
		return -EPERM;
	error = prepare(stats_store, writer);
	if (error == 0 && number == 0)
		error = take_number(stats_store, &number);
	if (error == 0)
		*share = enter(stats_store, writer, number, set.rule);
	return error;
}

static bool has_members_here(const struct stats_store *stats_store, unsigned int writer,
			     uint32_t number)
{
	const struct record *share =
		records_find(&stats_store->store, shares_of(stats_store, writer), number);

	return share != NULL && attrs_of(share).members != 0;
}

/*
 * A rule's word has the number of its set, above a count of entries. So whoever finds that set
 * empty can replace it only if nobody has entered since.
 */
int stats_set_join_like(const struct stats_store *stats_store, unsigned int writer,
			struct stats_set_rule rule, struct record **share)
{
	_Atomic uint64_t *word =
		rule.by_process ? &stats_store->writers[stats_store->first_own].own_sets[rule.kind]
				: &stats_store->head->common_sets[rule.kind];

	for (;;) {
		uint64_t seen = atomic_load(word);
		uint32_t number = seen >> 32;
		int error = prepare(stats_store, writer);

		if (error == 0 && !has_members_here(stats_store, writer, number) &&
		    !is_listed(stats_store, number, &(struct stats_set_info){0}))
			error = take_number(stats_store, &number);
		if (error != 0)
			return error;
		*share = enter(stats_store, writer, number, rule);
		if (atomic_compare_exchange_strong(word, &seen,
						   (uint64_t)number << 32 | (uint32_t)(seen + 1)))
			return 0;
		undo_entry(stats_store, writer, *share);
	}
}

static void reuse_forgotten(const struct stats_store *stats_store, unsigned int writer)
{
	uint32_t *next = &stats_store->writers[writer].next_to_forget;
	struct records *shares = shares_of(stats_store, writer);

	for (unsigned int i = 0; i < SHARES_TO_REVIEW; i++) {
		uint32_t number;
		struct record *share = records_next(&stats_store->store, shares, *next, &number);
		struct stats_set_info set;

		*next = share != NULL ? number + 1 : 0;
		if (share == NULL)
			return;
		set = attrs_of(share);
		if (set.members == 0 && !is_recent(stats_store, set.emptied) &&
		    !survey(stats_store, number, &set, NULL))
			records_remove(&stats_store->store, shares, share);
	}
}

/* Only a set's first emptying ages the others, or one that comes and goes would age them all. */
static void empty(const struct stats_store *stats_store, struct record *share,
		  uint32_t living_members)
{
	_Atomic uint32_t *clock = &stats_store->head->sets_emptied;
	struct stats_set_info attrs = attrs_of(share);
	struct stats_set_info set = {0};

	if (attrs.emptied == 0)
		survey(stats_store, record_key(share), &set, NULL);
	if (attrs.emptied == 0 && (set.members <= living_members || atomic_load(clock) == 0))
		atomic_fetch_add(clock, 1);
	attrs.members = 0;
	attrs.emptied = atomic_load(clock);
	record_set_attrs(share, &attrs);
}

void stats_set_leave(const struct stats_store *stats_store, unsigned int writer,
		     struct record *share)
{
	struct stats_set_info attrs = attrs_of(share);

	if (--attrs.members != 0) {
		record_set_attrs(share, &attrs);
		return;
	}
	empty(stats_store, share, 1);
	reuse_forgotten(stats_store, writer);
}

void stats_sets_take_over(const struct stats_store *stats_store, unsigned int writer)
{
	struct record *share;
	uint32_t number;

	for (unsigned int i = 0; i < STATS_STORE_SET_KINDS; i++)
		atomic_store(&stats_store->writers[writer].own_sets[i], 0);
	for (uint64_t from = 0;
	     (share = records_next(&stats_store->store, shares_of(stats_store, writer), from,
				   &number));
	     from = number + UINT64_C(1)) {
		if (attrs_of(share).members != 0) {
			empty(stats_store, share, 0);
			reuse_forgotten(stats_store, writer);
		}
	}
}

static uint32_t next_with_a_share(const struct stats_store *stats_store, uint64_t from)
{
	uint32_t least = 0;
	uint32_t number;

	for (unsigned int i = 0; i < stats_store_writer_count(stats_store); i++)
		if (records_next(&stats_store->store, shares_of(stats_store, i), from, &number) !=
			    NULL &&
		    (least == 0 || number < least))
			least = number;
	return least;
}

uint32_t stats_sets_next(const struct stats_store *stats_store, uint64_t from,
			 struct stats_set_info *info)
{
	uint32_t number;

	while ((number = next_with_a_share(stats_store, from)) != 0 &&
	       !is_listed(stats_store, number, info))
		from = number + UINT64_C(1);
	return number;
}

int stats_set_read(const struct stats_store *stats_store, uint32_t number, uint64_t *values)
{
	memset(values, 0, stats_store->shape.set_slots * sizeof(*values));
	return survey(stats_store, number, &(struct stats_set_info){0}, values) ? 0 : -ENOENT;
}
