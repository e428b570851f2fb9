/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The statistics store holds all that others may read of a device. Each *writer* has its own part:
 * a writer is an engine, or a process where several processes share the store as a file.
 *
 *     fixed part:  head | priv | writers | (retired) | event log
 *     chunks:      the name table (names.h), each writer's banks (bank.h), records (records.h),
 *                  an operator's settings (setting.h)
 *
 * Nothing in the store is locked, so a writer that is stopped or killed holds up no other. Every
 * function is safe from any thread unless it says otherwise, and returns and stays in bounds
 * whatever another process has written into the file.
 */
#pragma once

#include <errno.h>

#include "stats/bank.h"

#define STATS_STORE_FILE "ledger"
/*
 * The first word of the file. It stands for the layout of every stored struct, with the attributes
 * of records, the events and the two `priv` areas. It does not depend on the counters.
 */
#define STATS_STORE_FORMAT (UINT64_C(3) << 56)

#define STATS_STORE_MAX_PROCESSES 1024
#define STATS_STORE_SET_KINDS 8
#define STATS_STORE_PRIV_SIZE 256
#define STATS_WRITER_PRIV_SIZE 384
/* The fields called `retired` are read only by migrate.c. In a new file this one is a hole. */
#define STATS_STORE_RETIRED_SIZE ((size_t)1664 * 1024)

struct stats_store_head {
	_Alignas(128) _Atomic uint32_t writer_count; /* the highest writer ever used, plus 1 */
	/* For set.c. */
	_Atomic uint32_t last_set;
	_Atomic uint32_t sets_emptied;
	_Atomic uint64_t device_sets[STATS_STORE_SET_KINDS]; /* the automatic set of each kind */

	_Atomic uint64_t last_event; /* its sequence number */
	_Atomic arena_ref name_table;
	_Atomic uint32_t enabled_changes; /* rises after an optional counter is turned on or off */

	/* For setting.c. Each chunk is added at its first need. */
	_Atomic uint32_t setting_changes;
	_Atomic arena_ref settings;
	_Atomic arena_ref shared_counts;
};

/* A process that ends leaves its writer, with the counts, to the next process that starts. */
struct stats_writer {
	_Alignas(128) uint8_t retired[76];
	_Atomic uint32_t pid;
	_Atomic uint64_t process_sets[STATS_STORE_SET_KINDS]; /* its automatic set of each kind */
	_Alignas(8) uint8_t priv[STATS_WRITER_PRIV_SIZE];     /* for lib/device */
	_Atomic arena_ref newest_bank;	/* of a list, with one bank for each schema */
	_Atomic arena_ref current_bank; /* the bank of the latest process */
};

/* One process's handle on a store. */
struct stats_store {
	struct arena arena;
	struct stats_slot_map *map;

	/* The fixed part. */
	struct stats_store_head *head;
	void *priv; /* for lib/device: STATS_STORE_PRIV_SIZE bytes that all writers share */
	struct stats_writer *writers;
	unsigned int max_writers;
	void *retired;
	struct event_log_slot *event_log;

	/* The writers of this process: all in a private store, and at most one in a file. */
	unsigned int first_own;
	unsigned int own_count;
	struct stats_bank *own_bank; /* in a file */
};

/*
 * For the next two, `store` starts as zeros, `schema` must outlast it, and stats_store_close must
 * follow even a failure.
 */

/* Makes a private store in memory, and all its writers. */
int stats_store_create(struct stats_store *store, const struct stats_schema *schema,
		       const struct uroce_allocator *allocator, unsigned int writers);
/*
 * Opens the directory's file as a reader. Creates or migrates the file if need be.
 * -EPROTO: the file has an unknown format. -EBUSY: see stats_migrate.
 */
int stats_store_open(struct stats_store *store, const struct stats_schema *schema, int directory);
/* Makes this process the file's first free writer. -EUSERS: none is free. */
int stats_store_add_writer(struct stats_store *store);
/*
 * For the owner of a writer in a file: its `nth` further bank, whose slab another thread may count
 * in. Readers add the slabs. Such a bank has no records and no gauges.
 */
int stats_store_further_bank(const struct stats_store *store, unsigned int nth,
			     struct stats_bank **bank);
void stats_store_close(struct stats_store *store);

static inline bool stats_store_is_shared(const struct stats_store *store)
{
	return store->arena.allocator == NULL;
}

static inline unsigned int stats_store_writer_count(const struct stats_store *store)
{
	unsigned int count = atomic_load(&store->head->writer_count);

	return count < store->max_writers ? count : store->max_writers;
}

static inline bool stats_store_is_own(const struct stats_store *store, unsigned int writer)
{
	return writer >= store->first_own && writer < store->first_own + store->own_count;
}

/* The bank in which one of this process's writers counts. */
static inline struct stats_bank *stats_store_bank(const struct stats_store *store,
						  unsigned int writer)
{
	/* The file's own reference could be overwritten with junk. */
	if (stats_store_is_shared(store))
		return store->own_bank;
	return arena_at(&store->arena, store->writers[writer].current_bank);
}

/* Reports that a request met one of the device's limits, and returns -ENOSPC. */
static inline int stats_store_refuse(const struct stats_store *store, enum shortage shortage)
{
	shortage_report(store->arena.shortages, shortage);
	return -ENOSPC;
}

/* Whether a process has the writer. A stopped process still has. */
bool stats_store_is_alive(const struct stats_store *store, unsigned int writer);
/* Calls `visit` for each free writer, which no process can take meanwhile. One thread at a time. */
void stats_store_visit_dead(const struct stats_store *store,
			    void (*visit)(unsigned int writer, void *context), void *context);

#define STATS_ALL_WRITERS (-1)

/* Fills one value for each slot of the schema, from one writer or STATS_ALL_WRITERS. */
void stats_store_read(const struct stats_store *store, int writer, uint64_t *values);
/* The sum of stats_bank_frame_balance over the writer's banks. */
uint64_t stats_store_frame_balance(const struct stats_store *store, unsigned int writer);

/* The setting of the optional counter in `slot`, which all builds that know its name share. */
bool stats_store_is_enabled(const struct stats_store *store, unsigned int slot);
void stats_store_set_enabled(const struct stats_store *store, unsigned int slot, bool enabled);

/* A walk over the banks of one writer or of all. stats_store_walk_banks makes one. */
struct stats_bank_walk {
	struct stats_bank *bank;
	unsigned int writer; /* of `bank` */
	unsigned int end_writer;
	arena_ref ref; /* of `bank`; 0 before the writer's first */
};

struct stats_bank_walk stats_store_walk_banks(const struct stats_store *store, int writer);
/* Moves to the next bank. Returns false after the last. */
bool stats_store_next_bank(const struct stats_store *store, struct stats_bank_walk *walk);

/* A place in the living writers' lists of one kind. Set `list` and `from`, and zero the rest. */
struct stats_store_cursor {
	enum stats_list list;
	uint64_t from; /* the least key to find */
	/* Of the record that was found. */
	uint32_t key;
	unsigned int writer;
	const struct stats_bank *bank;
	uint64_t until; /* no other writer has a key from `from` up to this one */
};

/* The next record in the order of keys, or NULL. Read it with stats_bank_add_record. */
const struct record *stats_store_next(const struct stats_store *store,
				      struct stats_store_cursor *cursor);
