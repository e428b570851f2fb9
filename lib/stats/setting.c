/* SPDX-License-Identifier: BSD-3-Clause */
#include "stats/setting.h"

#include <string.h>

#define COPIES STATS_SETTING_COPIES
#define PIECES (STATS_SETTING_SIZE / sizeof(uint32_t))
#define HALF_BITS 32

static uint64_t halves(uint32_t high, uint32_t low)
{
	return (uint64_t)high << HALF_BITS | low;
}

/* From the top, an entry has the round in which it was taken, its key, and its count. */
#define COUNT_BITS 32
#define KEY_BITS 30
#define KEY_MASK ((UINT32_C(1) << KEY_BITS) - 1)
#define ROUNDS 4

struct shared_counts {
	_Atomic uint64_t taken; /* how many entries ever were */
	_Atomic uint64_t entries[STATS_SHARED_COUNTS];
};

_Static_assert(sizeof(struct stored_setting[STATS_SETTINGS]) <= ARENA_CHUNK_SIZE &&
		       sizeof(struct shared_counts) <= ARENA_CHUNK_SIZE,
	       "each fits in a chunk");

/* Of two processes that add the chunk at once, one wastes its own. */
static int find_or_add_chunk(const struct stats_store *store, _Atomic arena_ref *ref, void **chunk)
{
	arena_ref none = 0;

	if (atomic_load(ref) == 0) {
		int error = arena_grow(&store->arena, chunk);

		if (error != 0)
			return error;
		atomic_compare_exchange_strong(ref, &none, arena_ref_of(&store->arena, *chunk));
	}
	*chunk = arena_at(&store->arena, atomic_load(ref));
	return 0;
}

struct stats_setting stored_setting_read(struct stored_setting *setting, void *value, size_t size)
{
	struct setting_copy *copy;
	uint32_t pieces[PIECES];
	uint32_t version;

	memset(value, 0, size);
	do {
		version = stored_setting_version(setting);
		if (version == 0)
			return (struct stats_setting){0};
		copy = &setting->copies[version % COPIES];
		for (size_t i = 0; i < PIECES; i++)
			pieces[i] = (uint32_t)atomic_load(&copy->pieces[i]);
	} while (stored_setting_version(setting) != version);
	memcpy(value, pieces, size);
	return (struct stats_setting){version, &copy->state};
}

struct stats_setting stats_setting_read(const struct stats_store *store, enum stats_setting_id id,
					void *value, size_t size)
{
	arena_ref ref = atomic_load(&store->head->settings);

	if (ref != 0)
		return stored_setting_read(
			(struct stored_setting *)arena_at(&store->arena, ref) + id, value, size);
	memset(value, 0, size);
	return (struct stats_setting){0};
}

/*
 * A writer that was stopped must not damage a copy that has since become the current one. Either it
 * sees that its claim has been overtaken, or it finds the word changed.
 */
static bool write_word(struct stored_setting *setting, uint64_t claim, _Atomic uint64_t *word,
		       uint64_t value)
{
	uint64_t old = atomic_load(word);

	return atomic_load(&setting->versions) == claim &&
	       atomic_compare_exchange_strong(word, &old, value);
}

uint32_t stored_setting_write(struct stored_setting *setting, uint32_t seen, const void *value,
			      size_t size)
{
	uint64_t before = atomic_load(&setting->versions);
	uint32_t version = (before >> HALF_BITS) + 1;
	uint32_t pieces[PIECES] = {0};
	struct setting_copy *copy;
	uint64_t claim;

	while (version == 0 || version % COPIES == seen % COPIES)
		version++;
	claim = halves(version, seen);
	if ((uint32_t)before != seen ||
	    !atomic_compare_exchange_strong(&setting->versions, &before, claim))
		return 0;

	copy = &setting->copies[version % COPIES];
	memcpy(pieces, value, size);
	for (size_t i = 0; i < PIECES; i++)
		if (!write_word(setting, claim, &copy->pieces[i], halves(version, pieces[i])))
			return 0;
	if (!write_word(setting, claim, &copy->state, 0) ||
	    !atomic_compare_exchange_strong(&setting->versions, &claim, halves(version, version)))
		return 0;
	return version;
}

int stats_setting_write(const struct stats_store *store, enum stats_setting_id id, uint32_t seen,
			const void *value, size_t size)
{
	void *chunk;
	int error = find_or_add_chunk(store, &store->head->settings, &chunk);

	if (error != 0)
		return error;
	if (stored_setting_write((struct stored_setting *)chunk + id, seen, value, size) == 0)
		return -EAGAIN;
	atomic_fetch_add(&store->head->setting_changes, 1);
	return 0;
}

static _Atomic uint64_t *find_count(struct shared_counts *counts, uint32_t key)
{
	for (unsigned int i = 0; i < STATS_SHARED_COUNTS; i++)
		if ((atomic_load(&counts->entries[i]) >> COUNT_BITS & KEY_MASK) == key)
			return &counts->entries[i];
	return NULL;
}

/* All callers compete for the oldest entry, and look for their key again after each try. */
int stats_shared_count(const struct stats_store *store, uint32_t key, _Atomic uint64_t **count)
{
	struct shared_counts *counts;
	void *chunk;
	int error = find_or_add_chunk(store, &store->head->shared_counts, &chunk);

	if (error != 0)
		return error;
	counts = chunk;
	key = (key & KEY_MASK) ?: 1;
	for (;;) {
		uint64_t taken = atomic_load(&counts->taken);
		uint64_t round = (taken / STATS_SHARED_COUNTS + 1) % ROUNDS;
		_Atomic uint64_t *oldest = &counts->entries[taken % STATS_SHARED_COUNTS];
		uint64_t seen = atomic_load(oldest);

		*count = find_count(counts, key);
		if (*count != NULL)
			return 0;
		if (seen >> (KEY_BITS + COUNT_BITS) != round)
			atomic_compare_exchange_strong(oldest, &seen,
						       (round << KEY_BITS | key) << COUNT_BITS);
		atomic_compare_exchange_strong(&counts->taken, &taken, taken + 1);
	}
}
