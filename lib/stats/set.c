/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Joins, leaves and sums counter sets. A set expires once it has no member and STATS_KEPT_SETS
 * others have emptied since. Every reader works that out from the shards, and a writer frees a
 * shard only after its set has expired. So no set's sum ever falls.
 */
#include "stats/set.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Each shard that empties makes its writer look at this many, so that freeing keeps up. */
#define SHARDS_TO_REVIEW 8

_Static_assert(sizeof(struct stats_set_info) == RECORD_ATTRS_SIZE,
	       "a shard's attributes fill a record");

static struct records *shards_of(struct stats_bank *bank)
{
	return &bank->lists[LIST_OF_SHARDS];
}

static struct records *own_shards(const struct stats_store *store, unsigned int writer)
{
	return shards_of(stats_store_bank(store, writer));
}

static unsigned int shard_slot_count(const struct stats_store *store)
{
	return store->map->schema->record_slots[LIST_OF_SHARDS].count;
}

static struct stats_set_info attrs_of(const struct record *shard)
{
	struct stats_set_info attrs;

	record_get_attrs(shard, &attrs);
	return attrs;
}

struct stats_set_rule stats_set_rule_of(const struct record *shard)
{
	return attrs_of(shard).rule;
}

static bool emptied_recently(const struct stats_store *store, uint32_t emptied_at)
{
	return emptied_at != 0 &&
	       atomic_load(&store->head->sets_emptied) - emptied_at < STATS_KEPT_SETS;
}

/* Returns false if `bank` has no shard of the set. `values` may be NULL. */
static bool read_shard(const struct stats_store *store, struct stats_bank *bank, uint32_t number,
		       struct stats_set_info *attrs, uint64_t *values)
{
	const struct record *shard = records_find(&store->arena, shards_of(bank), number);

	if (shard == NULL)
		return false;
	if (values == NULL)
		return record_read(shard, number, attrs, NULL, 0);
	return stats_bank_add_record(bank, store->map, LIST_OF_SHARDS, shard, number, attrs,
				     values);
}

/*
 * Merges the attributes of the set's shards, and adds their counters to `values` unless that is
 * NULL. Returns false if the set has expired or never existed.
 */
static bool sum_shards(const struct stats_store *store, uint32_t number, struct stats_set_info *set,
		       uint64_t *values)
{
	struct stats_bank_walk walk = stats_store_walk_banks(store, STATS_ALL_WRITERS);
	bool has_members = false; /* even those of a dead process keep a set from expiring */
	uint32_t living_members = 0;
	uint32_t emptied_at = 0;

	*set = (struct stats_set_info){0};
	while (stats_store_next_bank(store, &walk)) {
		struct stats_set_info attrs;

		if (!read_shard(store, walk.bank, number, &attrs, values))
			continue;
		*set = attrs;
		if (attrs.members != 0) {
			has_members = true;
			if (stats_store_is_alive(store, walk.writer))
				living_members += attrs.members;
		}
		if (attrs.emptied_at > emptied_at)
			emptied_at = attrs.emptied_at;
	}
	set->members = living_members;
	set->emptied_at = emptied_at;
	return has_members || emptied_recently(store, emptied_at);
}

static bool is_listed(const struct stats_store *store, uint32_t number, struct stats_set_info *set)
{
	if (!sum_shards(store, number, set, NULL))
		return false;
	return set->members != 0 || (set->rule.by_process && stats_store_is_shared(store));
}

static int prepare_shard(const struct stats_store *store, unsigned int writer)
{
	return records_prepare(&store->arena, own_shards(store, writer), shard_slot_count(store));
}

/* Returns the writer's shard of the set. Call prepare_shard first, in case there is none yet. */
static struct record *add_member(const struct stats_store *store, unsigned int writer,
				 uint32_t number, struct stats_set_rule rule)
{
	struct records *shards = own_shards(store, writer);
	struct record *shard = records_find(&store->arena, shards, number);
	struct stats_set_info attrs = {.rule = rule, .members = 1};

	if (shard != NULL) {
		attrs = attrs_of(shard);
		attrs.members++;
		record_set_attrs(shard, &attrs);
		return shard;
	}
	if (rule.by_process)
		attrs.pid = store->writers[writer].pid;
	if (rule.by_process && stats_store_is_shared(store))
		snprintf(attrs.program, sizeof(attrs.program), "%s", program_invocation_short_name);
	return records_add(&store->arena, shards, shard_slot_count(store), number, &attrs);
}

static bool has_counts(const struct stats_store *store, const struct record *shard)
{
	for (unsigned int i = 0; i < shard_slot_count(store); i++)
		if (stats_get(&shard->counters[i]) != 0)
			return true;
	return false;
}

static void undo_add_member(const struct stats_store *store, unsigned int writer,
			    struct record *shard)
{
	struct stats_set_info attrs = attrs_of(shard);

	attrs.members--;
	if (attrs.members == 0 && attrs.emptied_at == 0 && !has_counts(store, shard))
		records_remove(&store->arena, own_shards(store, writer), shard);
	else
		record_set_attrs(shard, &attrs);
}

static int allocate_set_number(const struct stats_store *store, uint32_t *number)
{
	uint32_t last = atomic_load(&store->head->last_set);

	do {
		if (last == UINT32_MAX)
			return -EOVERFLOW;
	} while (!atomic_compare_exchange_weak(&store->head->last_set, &last, last + 1));
	*number = last + 1;
	return 0;
}

int stats_set_join(const struct stats_store *store, unsigned int writer, uint32_t number,
		   struct record **shard)
{
	struct stats_set_info set = {0};
	int error;

	if (number != 0 && !sum_shards(store, number, &set, NULL))
		return -ENOENT;
	if (set.rule.mode != 0)
		return -EPERM;
	error = prepare_shard(store, writer);
	if (error == 0 && number == 0)
		error = allocate_set_number(store, &number);
	if (error != 0)
		return error;
	*shard = add_member(store, writer, number, set.rule);
	return 0;
}

static bool has_own_members(const struct stats_store *store, unsigned int writer, uint32_t number)
{
	const struct record *shard = records_find(&store->arena, own_shards(store, writer), number);

	return shard != NULL && attrs_of(shard).members != 0;
}

/*
 * The word that names a rule's set has the set's number in its high half, and a count of joins in
 * its low half. So a writer that finds the set empty can replace it only if none has joined since.
 */
static _Atomic uint64_t *word_of_rule(const struct stats_store *store, struct stats_set_rule rule)
{
	if (rule.by_process)
		return &store->writers[store->first_own].process_sets[rule.kind];
	return &store->head->device_sets[rule.kind];
}

int stats_set_join_by_rule(const struct stats_store *store, unsigned int writer,
			   struct stats_set_rule rule, struct record **shard)
{
	_Atomic uint64_t *word = word_of_rule(store, rule);

	for (;;) {
		uint64_t seen = atomic_load(word);
		uint32_t number = seen >> 32;
		uint32_t joins = (uint32_t)seen + 1;
		struct stats_set_info set;
		int error = prepare_shard(store, writer);

		if (error == 0 && !has_own_members(store, writer, number) &&
		    !is_listed(store, number, &set))
			error = allocate_set_number(store, &number);
		if (error != 0)
			return error;
		*shard = add_member(store, writer, number, rule);
		if (atomic_compare_exchange_strong(word, &seen, (uint64_t)number << 32 | joins))
			return 0;
		undo_add_member(store, writer, *shard);
	}
}

static void free_expired_shards(const struct stats_store *store, struct stats_bank *bank)
{
	for (unsigned int i = 0; i < SHARDS_TO_REVIEW; i++) {
		uint32_t number;
		struct record *shard = records_next(&store->arena, shards_of(bank),
						    bank->next_set_to_review, &number);
		struct stats_set_info attrs;

		if (shard == NULL) {
			bank->next_set_to_review = 0;
			return;
		}
		bank->next_set_to_review = number + 1;
		attrs = attrs_of(shard);
		if (attrs.members != 0 || emptied_recently(store, attrs.emptied_at))
			continue;
		if (!sum_shards(store, number, &attrs, NULL))
			records_remove(&store->arena, shards_of(bank), shard);
	}
}

int stats_set_find_shard(const struct stats_store *store, unsigned int writer, uint32_t number,
			 struct record **shard)
{
	struct stats_set_info set;
	int error;

	*shard = records_find(&store->arena, own_shards(store, writer), number);
	if (*shard != NULL || !sum_shards(store, number, &set, NULL))
		return 0;
	free_expired_shards(store, stats_store_bank(store, writer));
	error = prepare_shard(store, writer);
	if (error != 0)
		return error;
	set.members = 0;
	set.emptied_at = 0;
	*shard = records_add(&store->arena, own_shards(store, writer), shard_slot_count(store),
			     number, &set);
	return 0;
}

/* Takes all members out of a shard. `living_members` of them count in the set's `members`. */
static void empty_shard(const struct stats_store *store, struct stats_bank *bank,
			struct record *shard, uint32_t living_members)
{
	_Atomic uint32_t *sets_emptied = &store->head->sets_emptied;
	struct stats_set_info attrs = attrs_of(shard);

	/* Only a first emptying ages others, or a set that comes and goes would expire all. */
	if (attrs.emptied_at == 0) {
		struct stats_set_info set;

		sum_shards(store, record_key(shard), &set, NULL);
		/* The count must leave 0 in any case, since an emptied_at of 0 means "never". */
		if (set.members <= living_members || atomic_load(sets_emptied) == 0)
			atomic_fetch_add(sets_emptied, 1);
	}
	attrs.members = 0;
	attrs.emptied_at = atomic_load(sets_emptied);
	record_set_attrs(shard, &attrs);
	free_expired_shards(store, bank);
}

void stats_set_leave(const struct stats_store *store, unsigned int writer, struct record *shard)
{
	struct stats_set_info attrs = attrs_of(shard);

	attrs.members--;
	if (attrs.members != 0)
		record_set_attrs(shard, &attrs);
	else
		empty_shard(store, stats_store_bank(store, writer), shard, 1);
}

static void empty_all_shards(const struct stats_store *store, struct stats_bank *bank)
{
	uint32_t number = 0;

	for (;;) {
		struct record *shard =
			records_next(&store->arena, shards_of(bank), number + UINT64_C(1), &number);

		if (shard == NULL)
			return;
		if (attrs_of(shard).members != 0)
			empty_shard(store, bank, shard, 0);
	}
}

void stats_sets_take_over(const struct stats_store *store, unsigned int writer)
{
	struct stats_bank_walk walk = stats_store_walk_banks(store, (int)writer);

	for (unsigned int kind = 0; kind < STATS_STORE_SET_KINDS; kind++)
		atomic_store(&store->writers[writer].process_sets[kind], 0);
	while (stats_store_next_bank(store, &walk))
		empty_all_shards(store, walk.bank);
}

/* The least number from `from` on of which any bank has a shard, or 0. */
static uint32_t next_number_in_use(const struct stats_store *store, uint64_t from)
{
	struct stats_bank_walk walk = stats_store_walk_banks(store, STATS_ALL_WRITERS);
	uint32_t least = 0;

	while (stats_store_next_bank(store, &walk)) {
		uint32_t number;

		if (records_next(&store->arena, shards_of(walk.bank), from, &number) == NULL)
			continue;
		if (least == 0 || number < least)
			least = number;
	}
	return least;
}

uint32_t stats_sets_next(const struct stats_store *store, uint64_t from,
			 struct stats_set_info *info)
{
	uint32_t number = next_number_in_use(store, from);

	while (number != 0 && !is_listed(store, number, info))
		number = next_number_in_use(store, number + UINT64_C(1));
	return number;
}

int stats_set_read(const struct stats_store *store, uint32_t number, uint64_t *values)
{
	struct stats_set_info set;

	memset(values, 0, shard_slot_count(store) * sizeof(*values));
	return sum_shards(store, number, &set, values) ? 0 : -ENOENT;
}
