/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An operator's settings that are too long for one atomic write. Each has a few copies in the
 * store. A writer fills a spare copy, and makes it the current one by a compare-and-swap. So no
 * reader sees half a change, and a writer may stop or die at any instruction.
 *
 * A value is part of the file's format, and may be junk. It is all zeros until it is first written.
 */
#pragma once

#include "stats/stats_store.h"

#define STATS_SETTING_SIZE 128
#define STATS_SETTING_COPIES 3

/* The padding gives `versions` and each `state` a cache line of its own. */
struct stored_setting {
	/*
	 * The low half is the current version, whose copy is version % STATS_SETTING_COPIES. The
	 * high half is the latest version that a writer has claimed. Only that writer may go on.
	 */
	_Atomic uint64_t versions;
	uint64_t padding[7];
	struct setting_copy {
		/* Each has 32 bits of the value, below the version that wrote them. */
		_Atomic uint64_t pieces[STATS_SETTING_SIZE / sizeof(uint32_t)];
		_Atomic uint64_t state;
		uint64_t padding[7];
	} copies[STATS_SETTING_COPIES];
};

enum stats_setting_id {
	SETTING_IMPAIRMENT,
	SETTING_BOTTLENECK,
	SETTING_CC,
	STATS_SETTINGS,
};

struct stats_setting {
	uint32_t version; /* differs after each write; 0 before the first */
	/* A word that the value's users share. It is 0 in each new version. NULL in version 0. */
	_Atomic uint64_t *state;
};

/* Copies the first `size` bytes of the value. */
struct stats_setting stats_setting_read(const struct stats_store *store, enum stats_setting_id id,
					void *value, size_t size);
/* Replaces the value of version `seen`. -EAGAIN: another write has come between. */
int stats_setting_write(const struct stats_store *store, enum stats_setting_id id, uint32_t seen,
			const void *value, size_t size);

/* The same two for a setting outside the store. A write returns its version, or 0 for -EAGAIN. */
struct stats_setting stored_setting_read(struct stored_setting *setting, void *value, size_t size);
uint32_t stored_setting_write(struct stored_setting *setting, uint32_t seen, const void *value,
			      size_t size);

static inline uint32_t stored_setting_version(const struct stored_setting *setting)
{
	return (uint32_t)atomic_load(&setting->versions);
}

/* A number that moves after any setting has been written. The data path watches it. */
static inline uint32_t stats_setting_changes(const struct stats_store *store)
{
	/* Pairs with the add in stats_setting_write. */
	return atomic_load_explicit(&store->head->setting_changes, memory_order_acquire);
}

/*
 * Finds the count that all callers with this `key` share, in the low 32 bits of `*count`. It starts
 * at 0. The store keeps the counts of the latest STATS_SHARED_COUNTS keys.
 */
#define STATS_SHARED_COUNTS 500
int stats_shared_count(const struct stats_store *store, uint32_t key, _Atomic uint64_t **count);
