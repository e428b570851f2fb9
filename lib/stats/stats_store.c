/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens a statistics store, gives each process a writer, and sums over the writers. */
#include "stats/stats_store.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file_lock.h"
#include "stats/event_log.h"
#include "stats/migrate.h"
#include "stats/set.h"

#include <rte_common.h>

/*
 * A process locks two bytes of the file for its writer, and the kernel frees both when the process
 * ends. OWNER_LOCK keeps other processes off. ALIVE_LOCK follows once the last owner's records are
 * cleared, and tells readers to show the writer. Lower bytes are migrate.c's.
 */
#define FIRST_LOCK 4096
#define OWNER_LOCK(writer) (FIRST_LOCK + 2 * (writer))
#define ALIVE_LOCK(writer) (OWNER_LOCK(writer) + 1)

static size_t fixed_size(unsigned int writers, size_t retired_size)
{
	return sizeof(struct stats_store_head) + STATS_STORE_PRIV_SIZE +
	       writers * sizeof(struct stats_writer) + retired_size +
	       EVENT_LOG_LENGTH * sizeof(struct event_log_slot);
}

static void locate_fixed_part(struct stats_store *store, unsigned int writers, size_t retired_size)
{
	store->head = store->arena.fixed;
	store->priv = store->head + 1;
	store->writers = (struct stats_writer *)((char *)store->priv + STATS_STORE_PRIV_SIZE);
	store->max_writers = writers;
	store->retired = &store->writers[writers];
	store->event_log = (struct event_log_slot *)((char *)store->retired + retired_size);
}

static int resolve_schema(struct stats_store *store, const struct stats_schema *schema)
{
	return stats_slot_map_create(&store->arena, &store->head->name_table, schema, NULL,
				     &store->map);
}

/* Adds a bank with this process's schema to a writer that the process owns. */
static int add_bank(const struct stats_store *store, struct stats_writer *writer,
		    struct stats_bank **bank)
{
	int error = stats_bank_create(&store->arena, store->map, bank);

	if (error != 0)
		return error;
	atomic_store(&(*bank)->older, atomic_load(&writer->newest_bank));
	atomic_store(&writer->newest_bank, arena_ref_of(&store->arena, *bank));
	return 0;
}

int stats_store_create(struct stats_store *store, const struct stats_schema *schema,
		       const struct uroce_allocator *allocator, unsigned int writers)
{
	int error = arena_allocate(&store->arena, allocator, fixed_size(writers, 0));

	if (error != 0)
		return error;
	locate_fixed_part(store, writers, 0);
	error = resolve_schema(store, schema);
	if (error != 0)
		return error;
	for (unsigned int i = 0; i < writers; i++) {
		struct stats_writer *writer = &store->writers[i];
		struct stats_bank *bank;

		error = add_bank(store, writer, &bank);
		if (error != 0)
			return error;
		writer->current_bank = arena_ref_of(&store->arena, bank);
		writer->pid = getpid();
	}
	store->head->writer_count = writers;
	store->own_count = writers;
	return 0;
}

/* Reserves the fixed part from its start through the first `writers` writers. */
static int reserve_writers(const struct stats_store *store, unsigned int writers)
{
	return arena_reserve(&store->arena, store->head,
			     (char *)&store->writers[writers] - (char *)store->head);
}

int stats_store_open(struct stats_store *store, const struct stats_schema *schema, int directory)
{
	struct arena *arena = &store->arena;
	uint64_t format = 0;
	int error = arena_map(arena, directory, STATS_STORE_FILE,
			      fixed_size(STATS_STORE_MAX_PROCESSES, STATS_STORE_RETIRED_SIZE));

	if (error != 0)
		return error;
	locate_fixed_part(store, STATS_STORE_MAX_PROCESSES, STATS_STORE_RETIRED_SIZE);

	/* A file of zeros is a valid store, so any number of processes may create it at once. */
	if (atomic_compare_exchange_strong(&arena->head->format, &format, STATS_STORE_FORMAT))
		format = STATS_STORE_FORMAT;
	if (format != STATS_STORE_FORMAT && !stats_can_migrate(format))
		return -EPROTO;

	/* The last byte gives the file its length: a read past the end would raise SIGBUS. */
	error = arena_reserve(arena, (char *)arena->head + arena->size - 1, 1);
	if (error == 0)
		error = reserve_writers(store, 1);
	if (error != 0)
		return error;
	arena_repair_chunk_count(arena);
	if (format != STATS_STORE_FORMAT) {
		error = stats_migrate(store);
		if (error != 0)
			return error;
	}
	return resolve_schema(store, schema);
}

void stats_store_close(struct stats_store *store)
{
	arena_close(&store->arena);
	free(store->map);
	store->map = NULL;
}

struct stats_bank_walk stats_store_walk_banks(const struct stats_store *store, int writer)
{
	if (writer == STATS_ALL_WRITERS)
		return (struct stats_bank_walk){.end_writer = stats_store_writer_count(store)};
	return (struct stats_bank_walk){.writer = writer, .end_writer = writer + 1};
}

bool stats_store_next_bank(const struct stats_store *store, struct stats_bank_walk *walk)
{
	while (walk->writer < walk->end_writer) {
		if (walk->ref == 0) {
			walk->ref = atomic_load(&store->writers[walk->writer].newest_bank);
		} else {
			arena_ref older = atomic_load(&walk->bank->older);

			/* An older bank lies lower in the file. Any other link could be a cycle. */
			walk->ref = older < walk->ref ? older : 0;
		}
		if (walk->ref != 0) {
			walk->bank = arena_at(&store->arena, walk->ref);
			return true;
		}
		walk->writer++;
	}
	return false;
}

static int lock_free_writer(const struct stats_store *store, unsigned int *index)
{
	for (*index = 0; *index < STATS_STORE_MAX_PROCESSES; (*index)++) {
		int error = file_lock_try(store->arena.descriptor, OWNER_LOCK(*index));

		if (error != -EAGAIN)
			return error;
	}
	return -EUSERS;
}

/* Finds the writer's `nth` oldest bank with this process's schema, adding banks as needed. */
static int find_or_add_bank(const struct stats_store *store, unsigned int index, unsigned int nth,
			    struct stats_bank **bank)
{
	struct stats_bank_walk walk = stats_store_walk_banks(store, (int)index);
	unsigned int count = 0;
	int error = 0;

	while (stats_store_next_bank(store, &walk))
		if (stats_bank_has_schema(walk.bank, store->map))
			count++;
	/* The walk begins with the newest. */
	walk = stats_store_walk_banks(store, (int)index);
	while (count > nth && stats_store_next_bank(store, &walk)) {
		if (stats_bank_has_schema(walk.bank, store->map) && --count == nth) {
			*bank = walk.bank;
			return 0;
		}
	}
	count = RTE_MIN(count, nth);
	for (; count <= nth && error == 0; count++)
		error = add_bank(store, &store->writers[index], bank);
	return error;
}

int stats_store_further_bank(const struct stats_store *store, unsigned int nth,
			     struct stats_bank **bank)
{
	return find_or_add_bank(store, store->first_own, 1 + nth, bank);
}

/* Clears what ended with the writer's earlier processes. Each step can be repeated after a kill. */
static void take_over_writer(const struct stats_store *store, unsigned int index)
{
	const struct stats_schema *schema = store->map->schema;
	struct stats_writer *writer = &store->writers[index];
	struct stats_bank *bank = store->own_bank;
	uint32_t count = atomic_load(&store->head->writer_count);

	while (count <= index &&
	       !atomic_compare_exchange_weak(&store->head->writer_count, &count, index + 1))
		;
	records_clear(&store->arena, &bank->lists[LIST_OF_QPS]);
	records_clear(&store->arena, &bank->lists[LIST_OF_REGIONS]);
	stats_sets_take_over(store, index);
	for (unsigned int slot = 0; slot < schema->slot_count; slot++)
		if (schema->counters[slot].is_gauge)
			atomic_store(&bank->slab[slot], 0);
	atomic_store(&writer->current_bank, arena_ref_of(&store->arena, bank));
	writer->pid = getpid();
}

int stats_store_add_writer(struct stats_store *store)
{
	unsigned int index;
	int error = lock_free_writer(store, &index);

	if (error == 0)
		error = reserve_writers(store, index + 1);
	if (error == 0)
		error = find_or_add_bank(store, index, 0, &store->own_bank);
	if (error != 0)
		return error;
	take_over_writer(store, index);
	store->first_own = index;
	store->own_count = 1;
	return file_lock_try(store->arena.descriptor, ALIVE_LOCK(index));
}

bool stats_store_is_alive(const struct stats_store *store, unsigned int writer)
{
	return stats_store_is_own(store, writer) ||
	       file_lock_is_held(store->arena.descriptor, ALIVE_LOCK(writer));
}

void stats_store_visit_dead(const struct stats_store *store,
			    void (*visit)(unsigned int writer, void *context), void *context)
{
	int descriptor = store->arena.descriptor;

	for (unsigned int i = 0; i < stats_store_writer_count(store); i++) {
		if (stats_store_is_own(store, i) || file_lock_try(descriptor, OWNER_LOCK(i)) != 0)
			continue;
		visit(i, context);
		file_lock_release(descriptor, OWNER_LOCK(i));
	}
}

void stats_store_read(const struct stats_store *store, int writer, uint64_t *values)
{
	struct stats_bank_walk walk = stats_store_walk_banks(store, writer);

	memset(values, 0, store->map->schema->slot_count * sizeof(*values));
	while (stats_store_next_bank(store, &walk)) {
		bool has_gauge = stats_bank_add_counters(walk.bank, store->map, values);

		/* stats_store_is_alive comes last, since it is a system call. */
		if (has_gauge &&
		    walk.ref == atomic_load(&store->writers[walk.writer].current_bank) &&
		    stats_store_is_alive(store, walk.writer))
			stats_bank_add_gauges(walk.bank, store->map, values);
	}
}

uint64_t stats_store_frame_balance(const struct stats_store *store, unsigned int writer)
{
	struct stats_bank_walk walk = stats_store_walk_banks(store, (int)writer);
	uint64_t balance = 0;

	while (stats_store_next_bank(store, &walk))
		balance += stats_bank_frame_balance(walk.bank);
	return balance;
}

bool stats_store_is_enabled(const struct stats_store *store, unsigned int slot)
{
	const struct stats_name *name = store->map->names[slot].name;

	return name != NULL && atomic_load(&name->enabled) != 0;
}

void stats_store_set_enabled(const struct stats_store *store, unsigned int slot, bool enabled)
{
	struct stats_name *name = store->map->names[slot].name;

	if (name == NULL)
		return;
	atomic_store(&name->enabled, enabled);
	atomic_fetch_add(&store->head->enabled_changes, 1);
}

/* Moves the cursor to the living writer that has the least key. Returns false if none has a key. */
static bool choose_writer(const struct stats_store *store, struct stats_store_cursor *cursor)
{
	uint64_t least = UINT64_MAX;
	uint64_t second_least = UINT64_MAX;

	for (unsigned int i = 0; i < stats_store_writer_count(store); i++) {
		arena_ref ref = atomic_load(&store->writers[i].current_bank);
		const struct stats_bank *bank;
		uint32_t key;

		if (ref == 0)
			continue;
		bank = arena_at(&store->arena, ref);
		if (records_next(&store->arena, &bank->lists[cursor->list], cursor->from, &key) ==
			    NULL ||
		    key >= second_least || !stats_store_is_alive(store, i))
			continue;
		if (key < least) {
			second_least = least;
			least = key;
			cursor->writer = i;
			cursor->bank = bank;
		} else {
			second_least = key;
		}
	}
	if (least == UINT64_MAX)
		return false;
	/* A dying process may still show a key that its successor has too. List that key once. */
	cursor->until = second_least == least ? least + 1 : second_least;
	return true;
}

const struct record *stats_store_next(const struct stats_store *store,
				      struct stats_store_cursor *cursor)
{
	while (cursor->from < cursor->until || choose_writer(store, cursor)) {
		const struct record *record =
			records_next(&store->arena, &cursor->bank->lists[cursor->list],
				     cursor->from, &cursor->key);

		if (record != NULL && cursor->key < cursor->until) {
			cursor->from = cursor->key + UINT64_C(1);
			return record;
		}
		cursor->until = 0;
	}
	return NULL;
}
