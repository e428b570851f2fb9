/* SPDX-License-Identifier: BSD-3-Clause */
/* A ledger's latest entries, which are numbered from 1 on, and which all its writers add to. */
#pragma once

#include "stats/ledger.h"

#define JOURNAL_LENGTH 4096
#define JOURNAL_ENTRY 248 /* bytes */

struct journal_slot {
	_Atomic uint64_t
		state; /* the entry's number, above the account that is writing it, plus 1 */
	_Atomic uint64_t words[JOURNAL_ENTRY / sizeof(uint64_t)];
};

/* For the account's writer. On a full disk, the entry is lost. */
void journal_add(const struct ledger *ledger, unsigned int account, const void *entry);
/* Copies the first whole entry from number `from` on. Returns its number, or 0. */
uint64_t journal_read(const struct ledger *ledger, uint64_t from, void *entry);
