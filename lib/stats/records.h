/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Records in a store, in the order of their keys. They have one writer, and readers that take no
 * lock. The writer may stop or die at any instruction: readers go on, and a successor finds all in
 * order, short of a record or a few nodes that are lost to reuse.
 */
#pragma once

#include "stats/slab.h"
#include "stats/store.h"

#define RECORD_ATTRS 32 /* bytes */

struct record {
	_Atomic store_ref next_spare;
	_Atomic uint64_t identity; /* how often it was used, above its key */
	_Atomic uint64_t revision; /* says which facts are whole */
	_Atomic uint64_t attrs[2][RECORD_ATTRS / sizeof(uint64_t)];
	stats_slot counters[];
};

/* Starts as zeros. */
struct records {
	_Atomic store_ref root;
	_Atomic store_ref spare_nodes;
	_Atomic store_ref spare_records;
};

/* For the writer. `counters` is the same in every call on one `records`. */

/* After this, one records_add can't fail. */
int records_prepare(const struct store *store, struct records *records, unsigned int counters);
/* Its counters are zeros. The key is not 0, and not in use. */
struct record *records_add(const struct store *store, struct records *records,
			   unsigned int counters, uint32_t key, const void *attrs);
void records_remove(const struct store *store, struct records *records, struct record *record);
void records_clear(const struct store *store, struct records *records);
void record_set_attrs(struct record *record, const void *attrs);

static inline uint32_t record_key(const struct record *record)
{
	return atomic_load_explicit(&record->identity, memory_order_relaxed);
}

/* For anyone. */

struct record *records_find(const struct store *store, const struct records *records, uint32_t key);
/* The record with the least key from `from` on, or NULL. */
struct record *records_next(const struct store *store, const struct records *records, uint64_t from,
			    uint32_t *key);
void record_get_attrs(const struct record *record, void *attrs);
/* Copies its facts and its first `count` counters. False: it has been removed. */
bool record_read(const struct record *record, uint32_t key, void *attrs, uint64_t *counters,
		 unsigned int count);
