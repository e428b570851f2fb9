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

#define LEDGER_FILE "ledger"
#define LEDGER_MAX_PROCESSES 1024
#define LEDGER_LISTS 2
#define LEDGER_SET_KINDS 8
#define LEDGER_ACCOUNT_NOTES 384

struct ledger_shape {
	uint32_t version; /* of what the user keeps in it */
	unsigned int slots;
	unsigned int set_slots;
	unsigned int gauge; /* the slot that counts only while its writer lives */
	size_t notes;	    /* bytes for the user, which all writers share */
	uint32_t labels;    /* changes when any slot changes its meaning */
};

struct account {
	_Alignas(128) struct records lists[LEDGER_LISTS]; /* they go with their writer */
	struct records shares;				  /* of counter sets; they stay */
	uint32_t next_to_forget;
	_Atomic uint32_t pid;
	_Atomic uint64_t own_sets[LEDGER_SET_KINDS];	 /* the automatic sets of its process */
	_Alignas(8) uint8_t notes[LEDGER_ACCOUNT_NOTES]; /* for the user */
};

struct ledger_head {
	_Alignas(128) _Atomic uint32_t account_count; /* that were ever used */
	_Atomic uint32_t last_set;
	_Atomic uint32_t sets_emptied;
	_Atomic uint64_t common_sets[LEDGER_SET_KINDS];
	_Atomic uint64_t last_entry; /* of the journal */
};

/* One process's view of it. */
struct ledger {
	struct store store;
	struct ledger_shape shape;
	struct ledger_head *head;
	void *notes;
	struct account *accounts;
	struct stats_slabs slabs; /* one for each account */
	struct journal_slot *journal;
	/* The accounts of this process. */
	unsigned int first_own;
	unsigned int own_count;
};

/* `ledger` starts as zeros, and ledger_close follows even a failure. */
int ledger_create(struct ledger *ledger, const struct ledger_shape *shape,
		  const struct uroce_allocator *allocator, unsigned int accounts);
/* Opens the directory's, and creates it if need be. -EPROTO: it has another shape. */
int ledger_open(struct ledger *ledger, const struct ledger_shape *shape, int directory);
/* Takes the first account that no process has, with its counts. -EUSERS: there is none. */
int ledger_enrol(struct ledger *ledger);
void ledger_close(struct ledger *ledger);

static inline bool ledger_is_shared(const struct ledger *ledger)
{
	return ledger->store.allocator == NULL;
}

static inline unsigned int ledger_account_count(const struct ledger *ledger)
{
	unsigned int count = atomic_load(&ledger->head->account_count);

	return count < ledger->slabs.writers ? count : ledger->slabs.writers;
}

static inline bool ledger_is_own(const struct ledger *ledger, unsigned int account)
{
	return account - ledger->first_own < ledger->own_count;
}

/* For `return ledger_refuse(...)`, past a limit. */
static inline int ledger_refuse(const struct ledger *ledger, enum shortage shortage)
{
	shortage_note(ledger->store.shortages, shortage);
	return -ENOSPC;
}

/* Whether a process has the account, be it stopped. */
bool ledger_is_alive(const struct ledger *ledger, unsigned int account);
/* No process can take an account while it is visited. For one thread at a time. */
void ledger_visit_dead(const struct ledger *ledger, void (*visit)(unsigned int account));
/* One value for each slot: of one account, or of all if `account` is negative. */
void ledger_read(const struct ledger *ledger, int account, uint64_t *values);

/*
 * A place in the living writers' lists of one kind. Set `list` and `from`, and leave the rest zero.
 */
struct ledger_cursor {
	unsigned int list;
	uint64_t from;
	/* Of the record that was found. */
	uint32_t key;
	unsigned int account;
	uint64_t until; /* no other account has a key below this */
};

/* The next record in the order of keys, or NULL. */
const struct record *ledger_next(const struct ledger *ledger, struct ledger_cursor *cursor);
