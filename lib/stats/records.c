/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A radix tree, which each change leaves whole with one store. Nodes and records are reused only as
 * what they were, so a reader that is overtaken finds a wrong key at worst.
 */
#include "stats/records.h"

#include <string.h>

#define DIGIT_BITS 4
#define FANOUT (1U << DIGIT_BITS)
#define DEPTH (32 / DIGIT_BITS)
#define IS_RECORD UINT64_C(1) /* in a branch */
#define FACT_WORDS (RECORD_ATTRS / sizeof(uint64_t))
#define CACHE_LINE 64
/* A sound tree has a few for each level and each death. One with a cycle has billions. */
#define MOST_DEAD_ENDS 4096

typedef _Atomic store_ref branch;

/* Like a record, it begins with its link among the spare ones. */
struct node {
	_Atomic store_ref next_spare;
	branch branches[FANOUT];
};

/* These two pair with each other. They also order a writer's stores for its successor. */
static void put(_Atomic uint64_t *word, uint64_t value)
{
	atomic_store_explicit(word, value, memory_order_release);
}

static uint64_t get(const _Atomic uint64_t *word)
{
	return atomic_load_explicit(word, memory_order_acquire);
}

static void push_spare(const struct store *store, branch *spares, void *item)
{
	put(item, get(spares));
	put(spares, store_ref_of(store, item));
}

static void *pop_spare(const struct store *store, branch *spares)
{
	void *item = store_at(store, get(spares));

	put(spares, get(item));
	return item;
}

static int keep_spares(const struct store *store, branch *spares, unsigned int wanted, size_t size)
{
	for (store_ref ref = get(spares); ref != 0 && wanted != 0; ref = get(store_at(store, ref)))
		wanted--;
	if (wanted != 0) {
		void *chunk;
		int error = store_grow(store, &chunk);

		if (error != 0)
			return error;
		for (size_t i = STORE_CHUNK / size; i-- > 0;)
			push_spare(store, spares, (char *)chunk + i * size);
	}
	return 0;
}

int records_prepare(const struct store *store, struct records *records, unsigned int counters)
{
	size_t size = sizeof(struct record) + counters * sizeof(stats_slot);

	return keep_spares(store, &records->spare_nodes, DEPTH, sizeof(struct node))
		       ?: keep_spares(store, &records->spare_records, 1,
				      (size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE);
}

static unsigned int shift_of(unsigned int level)
{
	return (DEPTH - 1 - level) * DIGIT_BITS;
}

static branch *branch_for(const struct store *store, store_ref node, unsigned int level,
			  uint32_t key)
{
	return &((struct node *)store_at(store, node))->branches[(key >> shift_of(level)) % FANOUT];
}

void record_set_attrs(struct record *record, const void *attrs)
{
	uint64_t revision = get(&record->revision) + 1;
	uint64_t words[FACT_WORDS];

	memcpy(words, attrs, sizeof(words));
	for (size_t i = 0; i < FACT_WORDS; i++)
		put(&record->attrs[revision % 2][i], words[i]);
	put(&record->revision, revision);
}

struct record *records_add(const struct store *store, struct records *records,
			   unsigned int counters, uint32_t key, const void *attrs)
{
	struct record *record = pop_spare(store, &records->spare_records);
	branch *place = &records->root;

	for (unsigned int i = 0; i < counters; i++)
		put(&record->counters[i], 0);
	record_set_attrs(record, attrs);
	put(&record->identity, (get(&record->identity) & ~(uint64_t)UINT32_MAX) | key);
	for (unsigned int level = 0; level < DEPTH; level++) {
		if (get(place) == 0)
			put(place, store_ref_of(store, pop_spare(store, &records->spare_nodes)));
		place = branch_for(store, get(place), level, key);
	}
	put(place, store_ref_of(store, record) | IS_RECORD);
	return record;
}

static bool is_bare(const struct node *node)
{
	for (unsigned int i = 0; i < FANOUT; i++)
		if (get(&node->branches[i]) != 0)
			return false;
	return true;
}

void records_remove(const struct store *store, struct records *records, struct record *record)
{
	branch *path[DEPTH + 1] = {&records->root};

	for (unsigned int level = 0; level < DEPTH; level++)
		path[level + 1] = branch_for(store, get(path[level]), level, record_key(record));
	put(path[DEPTH], 0);
	put(&record->identity, (get(&record->identity) | UINT32_MAX) + 1);
	push_spare(store, &records->spare_records, record);
	for (unsigned int level = DEPTH; level-- > 0;) {
		struct node *node = store_at(store, get(path[level]));

		if (!is_bare(node))
			break;
		put(path[level], 0);
		push_spare(store, &records->spare_nodes, node);
	}
}

void records_clear(const struct store *store, struct records *records)
{
	struct record *record;
	uint32_t key = 0;

	while ((record = records_next(store, records, key + UINT64_C(1), &key)) != NULL)
		records_remove(store, records, record);
}

static bool is_node(store_ref ref)
{
	return ref != 0 && !(ref & IS_RECORD);
}

static struct record *record_at(const struct store *store, store_ref ref, uint32_t key)
{
	struct record *record = ref & IS_RECORD ? store_at(store, ref & ~IS_RECORD) : NULL;

	return record != NULL && key != 0 && record_key(record) == key ? record : NULL;
}

struct record *records_find(const struct store *store, const struct records *records, uint32_t key)
{
	store_ref ref = get(&records->root);

	for (unsigned int level = 0; level < DEPTH && is_node(ref); level++)
		ref = get(branch_for(store, ref, level, key));
	return record_at(store, ref, key);
}

/* Goes down once, and moves `key` past the branches that are empty. 0: it has left a node. */
static store_ref descend(const struct store *store, store_ref ref, uint64_t *key)
{
	for (unsigned int level = 0; level < DEPTH && is_node(ref); level++) {
		unsigned int shift = shift_of(level);
		store_ref node = ref;

		while ((ref = get(branch_for(store, node, level, *key))) == 0) {
			*key = ((*key >> shift) + 1) << shift;
			if ((*key >> shift) % FANOUT == 0)
				break;
		}
	}
	return ref;
}

struct record *records_next(const struct store *store, const struct records *records, uint64_t from,
			    uint32_t *key)
{
	unsigned int tries = MOST_DEAD_ENDS;
	store_ref root;

	while (tries-- != 0 && from <= UINT32_MAX && (root = get(&records->root)) != 0) {
		store_ref ref = descend(store, root, &from);
		struct record *record = record_at(store, ref, from);

		if (record != NULL) {
			*key = from;
			return record;
		}
		from += ref != 0;
	}
	return NULL;
}

/* Only a writer that makes progress causes another round. */
void record_get_attrs(const struct record *record, void *attrs)
{
	uint64_t words[FACT_WORDS];
	uint64_t revision;

	do {
		revision = get(&record->revision);
		for (size_t i = 0; i < FACT_WORDS; i++)
			words[i] = get(&record->attrs[revision % 2][i]);
	} while (get(&record->revision) != revision);
	memcpy(attrs, words, sizeof(words));
}

bool record_read(const struct record *record, uint32_t key, void *attrs, uint64_t *counters,
		 unsigned int count)
{
	uint64_t identity = get(&record->identity);

	record_get_attrs(record, attrs);
	for (unsigned int i = 0; i < count; i++)
		counters[i] = get(&record->counters[i]);
	return (uint32_t)identity == key && get(&record->identity) == identity;
}
