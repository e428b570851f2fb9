/* SPDX-License-Identifier: BSD-3-Clause */
/* A ring of the store's latest events, numbered from 1 on, to which every writer adds. */
#pragma once

#include "stats/stats_store.h"

#define EVENT_LOG_LENGTH 4096
#define EVENT_LOG_ENTRY_SIZE 248 /* bytes */

struct event_log_slot {
	/* The event's number. The low 16 bits are its writer plus 1 while it is being written. */
	_Atomic uint64_t state;
	_Atomic uint64_t words[EVENT_LOG_ENTRY_SIZE / sizeof(uint64_t)];
};

/* Adds an event for one of this process's writers. On a full disk, the event is lost. */
void stats_store_add_event(const struct stats_store *store, unsigned int writer, const void *entry);
/* Copies the first complete event from number `from` on. Returns its number, or 0. */
uint64_t stats_store_read_event(const struct stats_store *store, uint64_t from, void *entry);
