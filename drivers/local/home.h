/* SPDX-License-Identifier: BSD-3-Clause */
/* The runtime directory, and the table in it that all its processes map. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "base/file_lock.h"
#include "uroce_local.h"

#define SEATS (UROCE_LAST_SEAT + 1)
#define SEAT_WORDS ((SEATS + 63) / 64)
#define GROUP_BUCKETS 1024

struct seat {
	_Alignas(128) _Atomic uint32_t tenancy;
	_Atomic uint32_t knocks;     /* a process that has connected adds one */
	_Atomic uint32_t wants_bell; /* its tenant sleeps, or soon will */
};

struct seat_table {
	_Atomic uint32_t version;
	_Atomic uint32_t last_taken;
	struct seat seats[SEATS];
	_Atomic uint64_t members[GROUP_BUCKETS][SEAT_WORDS];
};

struct uroce_local_home {
	int directory;
	int locks; /* holds none itself, so it sees them all */
	struct seat_table *table;
};

/*
 * All that a process holds is a lock on some bytes of one empty file. A seat has two bytes: its
 * tenant locks both, and whoever clears up after a dead one locks the first.
 */
#define SEAT_LOCK(seat) (2 * (off_t)(seat))
/* Those of claims.c. Each kind reaches up to the next. */
#define FACT_LOCKS ((off_t)1 << 44)
#define LISTENER_LOCKS ((off_t)1 << 48)
#define PORT_LOCKS ((off_t)1 << 62)

/* Locks belong to an open file, so each link opens its own. */
int home_open_locks(const struct uroce_local_home *home);
