/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A list of records is a radix tree, which each change leaves valid with a single write. A node is
 * reused only as a node, and a record as a record. So a reader that the writer overtakes finds a
 * wrong key at worst.
 */
#include "stats/records.h"

#include <string.h>

#include <rte_common.h>

#define DIGIT_BITS 4
#define FANOUT (1U << DIGIT_BITS)
#define DEPTH (32 / DIGIT_BITS)
#define IS_RECORD UINT64_C(1) /* set in a branch that leads to a record */
#define ATTR_WORDS (RECORD_ATTRS_SIZE / sizeof(uint64_t))
#define KEY_MASK ((uint64_t)UINT32_MAX) /* in a record's identity */
#define CACHE_LINE 64
/*
 * The limit on one search's descents that find no record. A valid tree causes a few for each level
 * and each killed writer, but a tree in which junk has made a cycle would cause billions.
 */
#define MAX_DEAD_ENDS 4096

typedef _Atomic arena_ref branch;

/* A node and a record both begin with next_spare, so the same code keeps spares of both. */
struct node {
	_Atomic arena_ref next_spare;
	branch branches[FANOUT];
};

/* Pairs with load_acquire, in a reader or in the list's next writer. */
static void store_release(_Atomic uint64_t *word, uint64_t value)
{
	atomic_store_explicit(word, value, memory_order_release);
}

/* Pairs with store_release. */
static uint64_t load_acquire(const _Atomic uint64_t *word)
{
	return atomic_load_explicit(word, memory_order_acquire);
}

static void push_spare(const struct arena *arena, branch *spares, void *item)
{
	store_release(item, load_acquire(spares));
	store_release(spares, arena_ref_of(arena, item));
}

static void *pop_spare(const struct arena *arena, branch *spares)
{
	void *item = arena_at(arena, load_acquire(spares));

	store_release(spares, load_acquire(item));
	return item;
}

/* Adds a chunk of spare items of `size` bytes, unless there are `wanted` already. */
static int ensure_spares(const struct arena *arena, branch *spares, unsigned int wanted,
			 size_t size)
{
	arena_ref ref = load_acquire(spares);
	void *chunk;
	int error;

	while (ref != 0 && wanted != 0) {
		ref = load_acquire(arena_at(arena, ref));
		wanted--;
	}
	if (wanted == 0)
		return 0;
	error = arena_grow(arena, &chunk);
	if (error != 0)
		return error;
	for (size_t i = ARENA_CHUNK_SIZE / size; i > 0; i--)
		push_spare(arena, spares, (char *)chunk + (i - 1) * size);
	return 0;
}

int records_prepare(const struct arena *arena, struct records *records, unsigned int counters)
{
	size_t size = sizeof(struct record) + counters * sizeof(stats_slot);
	int error = ensure_spares(arena, &records->spare_nodes, DEPTH, sizeof(struct node));

	if (error != 0)
		return error;
	return ensure_spares(arena, &records->spare_records, 1, RTE_ALIGN_CEIL(size, CACHE_LINE));
}

static unsigned int shift_of(unsigned int level)
{
	return (DEPTH - 1 - level) * DIGIT_BITS;
}

static branch *branch_for(const struct arena *arena, arena_ref node, unsigned int level,
			  uint32_t key)
{
	return &((struct node *)arena_at(arena, node))->branches[(key >> shift_of(level)) % FANOUT];
}

void record_set_attrs(struct record *record, const void *attrs)
{
	uint64_t revision = load_acquire(&record->revision) + 1;
	uint64_t words[ATTR_WORDS];

	memcpy(words, attrs, sizeof(words));
	for (size_t i = 0; i < ATTR_WORDS; i++)
		store_release(&record->attrs[revision % 2][i], words[i]);
	store_release(&record->revision, revision);
}

struct record *records_add(const struct arena *arena, struct records *records,
			   unsigned int counters, uint32_t key, const void *attrs)
{
	struct record *record = pop_spare(arena, &records->spare_records);
	branch *place = &records->root;

	for (unsigned int i = 0; i < counters; i++)
		store_release(&record->counters[i], 0);
	record_set_attrs(record, attrs);
	store_release(&record->identity, (load_acquire(&record->identity) & ~KEY_MASK) | key);
	for (unsigned int level = 0; level < DEPTH; level++) {
		if (load_acquire(place) == 0)
			store_release(place,
				      arena_ref_of(arena, pop_spare(arena, &records->spare_nodes)));
		place = branch_for(arena, load_acquire(place), level, key);
	}
	store_release(place, arena_ref_of(arena, record) | IS_RECORD);
	return record;
}

static bool node_is_empty(const struct node *node)
{
	for (unsigned int i = 0; i < FANOUT; i++)
		if (load_acquire(&node->branches[i]) != 0)
			return false;
	return true;
}

void records_abandon(const struct arena *arena, struct records *records, struct record *record)
{
	branch *path[DEPTH + 1] = {&records->root};

	for (unsigned int level = 0; level < DEPTH; level++)
		path[level + 1] =
			branch_for(arena, load_acquire(path[level]), level, record_key(record));
	store_release(path[DEPTH], 0);
	/* The carry clears the key and counts the removal. */
	store_release(&record->identity, (load_acquire(&record->identity) | KEY_MASK) + 1);
	for (unsigned int level = DEPTH; level-- > 0;) {
		struct node *node = arena_at(arena, load_acquire(path[level]));

		if (!node_is_empty(node))
			break;
		store_release(path[level], 0);
		push_spare(arena, &records->spare_nodes, node);
	}
}

void records_remove(const struct arena *arena, struct records *records, struct record *record)
{
	records_abandon(arena, records, record);
	push_spare(arena, &records->spare_records, record);
}

void records_clear(const struct arena *arena, struct records *records)
{
	uint32_t key = 0;

	for (;;) {
		struct record *record = records_next(arena, records, key + UINT64_C(1), &key);

		if (record == NULL)
			return;
		records_remove(arena, records, record);
	}
}

static bool is_node(arena_ref ref)
{
	return ref != 0 && !(ref & IS_RECORD);
}

/* The record that a branch with the value `ref` leads to, if that record has `key`. */
static struct record *record_at(const struct arena *arena, arena_ref ref, uint32_t key)
{
	struct record *record;

	if (!(ref & IS_RECORD) || key == 0)
		return NULL;
	record = arena_at(arena, ref & ~IS_RECORD);
	return record_key(record) == key ? record : NULL;
}

struct record *records_find(const struct arena *arena, const struct records *records, uint32_t key)
{
	arena_ref ref = load_acquire(&records->root);

	for (unsigned int level = 0; level < DEPTH && is_node(ref); level++)
		ref = load_acquire(branch_for(arena, ref, level, key));
	return record_at(arena, ref, key);
}

/* The node's first branch in use from `*key` on, or 0. Moves `*key` past the empty branches. */
static arena_ref next_branch(const struct arena *arena, arena_ref node, unsigned int level,
			     uint64_t *key)
{
	unsigned int shift = shift_of(level);

	do {
		arena_ref ref = load_acquire(branch_for(arena, node, level, *key));

		if (ref != 0)
			return ref;
		*key = ((*key >> shift) + 1) << shift;
	} while ((*key >> shift) % FANOUT != 0);
	return 0;
}

struct record *records_next(const struct arena *arena, const struct records *records, uint64_t from,
			    uint32_t *key)
{
	for (unsigned int tries = 0; tries < MAX_DEAD_ENDS && from <= UINT32_MAX; tries++) {
		arena_ref ref = load_acquire(&records->root);
		struct record *record;

		if (ref == 0)
			break;
		for (unsigned int level = 0; level < DEPTH && is_node(ref); level++)
			ref = next_branch(arena, ref, level, &from);
		record = record_at(arena, ref, from);
		if (record != NULL) {
			*key = from;
			return record;
		}
		/* With no branch, next_branch has already moved `from` on. */
		if (ref != 0)
			from++;
	}
	return NULL;
}

/* Only a writer that makes progress causes another round, so a stopped writer blocks no reader. */
void record_get_attrs(const struct record *record, void *attrs)
{
	uint64_t words[ATTR_WORDS];
	uint64_t revision;

	do {
		revision = load_acquire(&record->revision);
		for (size_t i = 0; i < ATTR_WORDS; i++)
			words[i] = load_acquire(&record->attrs[revision % 2][i]);
	} while (load_acquire(&record->revision) != revision);
	memcpy(attrs, words, sizeof(words));
}

bool record_read(const struct record *record, uint32_t key, void *attrs, uint64_t *counters,
		 unsigned int count)
{
	uint64_t identity = load_acquire(&record->identity);

	record_get_attrs(record, attrs);
	for (unsigned int i = 0; i < count; i++)
		counters[i] = load_acquire(&record->counters[i]);
	return (uint32_t)identity == key && load_acquire(&record->identity) == identity;
}
