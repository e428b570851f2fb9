/* SPDX-License-Identifier: BSD-3-Clause */
#include "stats/setting.h"

#include <string.h>

#define COPIES 6
#define VALUE_WORDS (STATS_SETTING_SIZE / sizeof(uint64_t))
#define CACHE_LINE 64

struct setting_copy {
	_Atomic uint64_t value[VALUE_WORDS];
	_Atomic uint64_t state;
	uint8_t padding[CACHE_LINE - sizeof(uint64_t)];
};

struct stored_setting {
	_Atomic uint32_t version; /* its copy is version % COPIES */
	_Atomic uint32_t latest_claim;
	uint8_t padding[CACHE_LINE - 2 * sizeof(uint32_t)];
	struct setting_copy copies[COPIES];
};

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

struct stats_setting stats_setting_read(const struct stats_store *store, enum stats_setting_id id,
					void *value, size_t size)
{
	arena_ref ref = atomic_load(&store->head->settings);
	struct stored_setting *setting;
	struct setting_copy *copy;
	uint64_t words[VALUE_WORDS];
	uint32_t version;

	memset(value, 0, size);
	if (ref == 0)
		return (struct stats_setting){0};
	setting = (struct stored_setting *)arena_at(&store->arena, ref) + id;
	do {
		version = atomic_load(&setting->version);
		if (version == 0)
			return (struct stats_setting){0};
		copy = &setting->copies[version % COPIES];
		for (size_t i = 0; i < VALUE_WORDS; i++)
			words[i] = atomic_load(&copy->value[i]);
	} while (atomic_load(&setting->version) != version);
	memcpy(value, words, size);
	return (struct stats_setting){version, &copy->state};
}

int stats_setting_write(const struct stats_store *store, enum stats_setting_id id, uint32_t seen,
			const void *value, size_t size)
{
	uint64_t words[VALUE_WORDS] = {0};
	struct stored_setting *setting;
	struct setting_copy *copy;
	uint32_t version;
	void *chunk;
	int error = find_or_add_chunk(store, &store->head->settings, &chunk);

	if (error != 0)
		return error;
	setting = (struct stored_setting *)chunk + id;
	do
		version = atomic_fetch_add(&setting->latest_claim, 1) + 1;
	while (version == 0 || version % COPIES == seen % COPIES);
	/* If `seen` is out of date, the copy may be the current one. */
	if (atomic_load(&setting->version) != seen)
		return -EAGAIN;

	copy = &setting->copies[version % COPIES];
	memcpy(words, value, size);
	for (size_t i = 0; i < VALUE_WORDS; i++)
		atomic_store(&copy->value[i], words[i]);
	atomic_store(&copy->state, 0);
	if (!atomic_compare_exchange_strong(&setting->version, &seen, version))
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
