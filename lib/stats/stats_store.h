/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A ledger holds all that others may read of a device. Each writer has an account in it: an engine,
 * or a process where processes share the ledger as a file. Nothing in it is locked, so one that is
 * stopped or killed holds up no other. Functions are safe from any thread unless they say
 * otherwise. Whatever another process has written into the file, they return and stay in bounds.
 */
#pragma once

#include <errno.h>

#include "stats/records.h"

#define STATS_STORE_FILE "ledger"
#define STATS_STORE_MAX_PROCESSES 1024
#define STATS_STORE_LISTS 2
#define STATS_STORE_SET_KINDS 8
#define STATS_WRITER_PRIV_SIZE 384

struct stats_store_layout {
	uint32_t version; /* of what the user keeps in it */
	unsigned int slots;
	unsigned int set_slots;
	unsigned int gauge; /* the slot that counts only while its writer lives */
	size_t notes;	    /* bytes for the user, which all writers share */
	uint32_t labels;    /* changes when any slot changes its meaning */
};

struct stats_writer {
	_Alignas(128) struct records lists[STATS_STORE_LISTS]; /* they go with their writer */
	struct records shares;				       /* of counter sets; they stay */
	uint32_t next_to_forget;
	_Atomic uint32_t pid;
	_Atomic uint64_t own_sets[STATS_STORE_SET_KINDS];  /* the automatic sets of its process */
	_Alignas(8) uint8_t notes[STATS_WRITER_PRIV_SIZE]; /* for the user */
};

struct stats_store_head {
	_Alignas(128) _Atomic uint32_t writer_count; /* that were ever used */
	_Atomic uint32_t last_set;
	_Atomic uint32_t sets_emptied;
	_Atomic uint64_t common_sets[STATS_STORE_SET_KINDS];
	_Atomic uint64_t last_entry; /* of the journal */
};

/* One process's view of it. */
struct stats_store {
	struct store store;
	struct stats_store_layout shape;
	struct stats_store_head *head;
	void *notes;
	struct stats_writer *writers;
	struct stats_slabs slabs; /* one for each account */
	struct event_log_slot *event_log;
	/* The accounts of this process. */
	unsigned int first_own;
	unsigned int own_count;
};

/* `ledger` starts as zeros, and stats_store_close follows even a failure. */
int stats_store_create(struct stats_store *stats_store, const struct stats_store_layout *shape,
		       const struct uroce_allocator *allocator, unsigned int writers);
/* Opens the directory's, and creates it if need be. -EPROTO: it has another shape. */
int stats_store_open(struct stats_store *stats_store, const struct stats_store_layout *shape,
		     int directory);
/* Takes the first account that no process has, with its counts. -EUSERS: there is none. */
int stats_store_add_writer(struct stats_store *stats_store);
void stats_store_close(struct stats_store *stats_store);

static inline bool stats_store_is_shared(const struct stats_store *stats_store)
{
	return stats_store->store.allocator == NULL;
}

static inline unsigned int stats_store_writer_count(const struct stats_store *stats_store)
{
	unsigned int count = atomic_load(&stats_store->head->writer_count);

	return count < stats_store->slabs.writers ? count : stats_store->slabs.writers;
}

static inline bool stats_store_is_own(const struct stats_store *stats_store, unsigned int writer)
{
	return writer - stats_store->first_own < stats_store->own_count;
}

/* For `return stats_store_refuse(...)`, past a limit. */
static inline int stats_store_refuse(const struct stats_store *stats_store, enum shortage shortage)
{
	shortage_note(stats_store->store.shortages, shortage);
	return -ENOSPC;
}

/* Whether a process has the account, be it stopped. */
bool stats_store_is_alive(const struct stats_store *stats_store, unsigned int writer);
/* No process can take an account while it is visited. For one thread at a time. */
void stats_store_visit_dead(const struct stats_store *stats_store,
			    void (*visit)(unsigned int writer));
/* One value for each slot: of one account, or of all if `account` is negative. */
void stats_store_read(const struct stats_store *stats_store, int writer, uint64_t *values);

/*
 * A place in the living writers' lists of one kind. Set `list` and `from`, and leave the rest zero.
 */
struct stats_store_cursor {
	unsigned int list;
	uint64_t from;
	/* Of the record that was found. */
	uint32_t key;
	unsigned int writer;
	uint64_t until; /* no other account has a key below this */
};

/* The next record in the order of keys, or NULL. */
const struct record *stats_store_next(const struct stats_store *stats_store,
				      struct stats_store_cursor *cursor);
