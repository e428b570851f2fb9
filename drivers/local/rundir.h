/* SPDX-License-Identifier: BSD-3-Clause */
/* The runtime directory, and the table in it that all its processes map. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "base/file_lock.h"
#include "process.h"
#include "uroce_local.h"

#define PROC_SLOTS (UROCE_MAX_PROC_SLOT + 1)
#define PROC_SLOT_WORDS ((PROC_SLOTS + 63) / 64)
#define GROUP_BUCKETS 1024

enum proc_slot_state {
	PROC_SLOT_EMPTY,
	PROC_SLOT_RUNNING, /* or dead, and not yet found to be */
	PROC_SLOT_UNSWEPT, /* it has no running tenant, but may have blocks of the pool */
};

/* Directories outlive releases. So fields are added only in the padding, and start as zeros. */
struct proc_slot {
	_Alignas(128) _Atomic uint32_t generation;
	_Atomic uint32_t knocks;     /* a process that has joined `senders` adds one */
	_Atomic uint32_t wants_bell; /* its tenant sleeps, or soon will */
	_Atomic uint32_t state;
	_Atomic uint32_t heartbeat; /* rises while its tenant runs */
	_Atomic uint32_t
		first_balance; /* frames to the seat less those from it, before this tenant */
	struct process_id process;
	_Atomic uint64_t
		senders[PROC_SLOT_WORDS]; /* a bit for each seat whose stream to it is in use */
};

_Static_assert(sizeof(struct proc_slot) == 128, "the table keeps its layout");

struct proc_table {
	_Atomic uint32_t version;
	_Atomic uint32_t last_taken;
	_Atomic uint32_t last_patrolled;
	struct proc_slot proc_slots[PROC_SLOTS];
	_Atomic uint64_t members[GROUP_BUCKETS][PROC_SLOT_WORDS];
};

struct uroce_local_rundir {
	int directory;
	int locks;  /* holds none itself, so it sees them all */
	int frames; /* the pool's file */
	struct proc_table *table;
	struct uroce_link reader_link;
	struct uroce_link_audit reader_audit;
};

/*
 * All that a process holds is a lock on some bytes of one empty file. A seat has two bytes: its
 * tenant locks both, and whoever clears up after a dead one locks the first.
 */
#define PROC_SLOT_LOCK(proc_slot) (2 * (off_t)(proc_slot))
/* Those of claims.c. Each kind reaches up to the next. */
#define FACT_LOCKS ((off_t)1 << 44)
#define LISTENER_LOCKS ((off_t)1 << 48)
#define PORT_LOCKS ((off_t)1 << 62)

/* Locks belong to an open file, so each link opens its own. */
int home_open_locks(const struct uroce_local_rundir *home);
/* Whether the seat's tenant is ready for frames and lives, be it stopped. */
bool home_is_running(const struct uroce_local_rundir *home, unsigned int proc_slot);

/* balance.c */
bool home_frame_balance(const struct uroce_local_rundir *home, struct uroce_frame_balance *balance);
