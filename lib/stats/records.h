/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A list of records in an arena, in the order of their keys. A record describes one QP, region or
 * shard of a counter set, with attributes and counters.
 *
 * A list has one writer, and readers that take no lock. The writer may stop or die at any
 * instruction. Readers then go on, and the next writer finds a valid list. At worst one record or a
 * few nodes are never reused.
 */
#pragma once

#include "stats/arena.h"
#include "stats/slab.h"

#define RECORD_ATTRS_SIZE 32 /* bytes */

struct record {
	_Atomic arena_ref next_spare;
	_Atomic uint64_t identity; /* the key in the low half; in the high, a count of removals */
	_Atomic uint64_t revision; /* only attrs[revision % 2] is sure to be complete */
	_Atomic uint64_t attrs[2][RECORD_ATTRS_SIZE / sizeof(uint64_t)];
	stats_slot counters[];
};

/* All zeros is an empty list. */
struct records {
	_Atomic arena_ref root;
	_Atomic arena_ref spare_nodes;
	_Atomic arena_ref spare_records;
};

/* For the list's writer. `counters`, the number in a record, is the same in all calls on a list. */

/* Allocates what the next records_add needs, so that it can't fail. */
int records_prepare(const struct arena *arena, struct records *records, unsigned int counters);
/* Adds a record whose counters are 0. `key` is not 0, and not in the list. */
struct record *records_add(const struct arena *arena, struct records *records,
			   unsigned int counters, uint32_t key, const void *attrs);
void records_remove(const struct arena *arena, struct records *records, struct record *record);
/* The same, but the record's memory is never used again. */
void records_abandon(const struct arena *arena, struct records *records, struct record *record);
void records_clear(const struct arena *arena, struct records *records);
void record_set_attrs(struct record *record, const void *attrs);

static inline uint32_t record_key(const struct record *record)
{
	return (uint32_t)atomic_load_explicit(&record->identity, memory_order_relaxed);
}

/* For any thread of any process. */

/* The record with `key`, or NULL. */
struct record *records_find(const struct arena *arena, const struct records *records, uint32_t key);
/* The record with the least key from `from` on, or NULL. */
struct record *records_next(const struct arena *arena, const struct records *records, uint64_t from,
			    uint32_t *key);
void record_get_attrs(const struct record *record, void *attrs);
/* Copies the attributes and `count` counters. Returns false if the record has been removed. */
bool record_read(const struct record *record, uint32_t key, void *attrs, uint64_t *counters,
		 unsigned int count);
