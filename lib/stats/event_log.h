/* SPDX-License-Identifier: BSD-3-Clause */
/* A ledger's latest entries, which are numbered from 1 on, and which all its writers add to. */
#pragma once

#include "stats/stats_store.h"

#define EVENT_LOG_LENGTH 4096
#define EVENT_LOG_ENTRY 248 /* bytes */

struct event_log_slot {
	_Atomic uint64_t
		state; /* the entry's number, above the account that is writing it, plus 1 */
	_Atomic uint64_t words[EVENT_LOG_ENTRY / sizeof(uint64_t)];
};

/* For the account's writer. On a full disk, the entry is lost. */
void stats_store_add_event(const struct stats_store *stats_store, unsigned int writer,
			   const void *entry);
/* Copies the first whole entry from number `from` on. Returns its number, or 0. */
uint64_t stats_store_read_events(const struct stats_store *stats_store, uint64_t from, void *entry);
