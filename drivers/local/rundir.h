/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The runtime directory, and the table of process slots that all its processes map.
 *
 * A directory outlives a release, so the names below and the files' layouts are fixed. A new field
 * goes into padding, and starts as zero.
 */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "base/file_lock.h"
#include "process.h"
#include "uroce_local.h"

/* In these names, a seat is a process slot. */
#define PROC_TABLE_FILE "seats"		/* struct proc_table */
#define POOL_FILE "frames"		/* struct pool_file */
#define LOCK_FILE "locks"		/* empty; see below */
#define DOORBELL_FILE "seat-%u"		/* a FIFO for each slot in use */
#define SHM_FILE "shm-%u"		/* the slot's struct uroce_link_shm */
#define XRC_FILE "xrc"			/* the table of struct uroce_link_xrc; made at first need */
#define EVENT_FIFO_PREFIX "events-%u-"	/* and an id: a FIFO on which a program sleeps */
#define COMMON_DOORBELL_FILE "doorbell" /* a FIFO */
#define SLOT_SOCKET_NAME "uroce-seat-%u" /* abstract, so it belongs to the network namespace */

/* Slot 0 is never used. */
#define PROC_SLOTS (UROCE_MAX_PROC_SLOT + 1)
/* A set of slots is a bitmap of this many words. */
#define SLOTS_PER_WORD 64
#define PROC_SLOT_WORDS ((PROC_SLOTS + SLOTS_PER_WORD - 1) / SLOTS_PER_WORD)
/* Multicast groups are hashed into buckets. */
#define GROUP_BUCKETS 1024

enum proc_slot_state {
	PROC_SLOT_EMPTY,
	PROC_SLOT_RUNNING, /* or dead, and not yet noticed */
	PROC_SLOT_STALE, /* no process runs in the slot, but the slot may own blocks of the pool */
};

/* Who will read the frames that come to a slot, and so what their sender must do. */
enum reader_state {
	READER_AWAKE,	 /* the engine runs or has been woken: nothing */
	READER_ASLEEP,	 /* nobody: wake the program or the engine */
	READER_NOTIFIED, /* the program, which has been woken: notify any further CQ that is armed
			  */
	READER_POLLING,	 /* the program, which polls a CQ: nothing */
	READER_POLLING_ARMED, /* the same, but it may go to sleep on a CQ that is armed: notify that
			       */
};

/* In `waits`: a thread of the program sleeps on that futex. The higher bits count wake-ups. */
#define WAITS_HAS_WAITER 1U

struct proc_slot {
	_Alignas(128) _Atomic uint32_t generation;
	_Atomic uint32_t connect_seq; /* a process adds 1 after it sets its bit in `senders` */
	_Atomic uint32_t reader;      /* enum reader_state */
	_Atomic uint32_t state;
	_Atomic uint32_t heartbeat; /* rises with each `status` call of the slot's process */
	/* Frames sent to the slot less frames sent from it, when this process acquired it. */
	_Atomic uint32_t first_balance;
	struct process_id process;
	/* The slots whose stream to this slot is in use. */
	_Atomic uint64_t senders[PROC_SLOT_WORDS];
	_Atomic uint32_t waits;
	_Atomic uint32_t cpu;		 /* on which a thread of the process last waited */
	_Atomic uint32_t observers;	 /* wrappers that must see all data as frames */
	_Atomic uint32_t shm_generation; /* of the process that made SHM_FILE */
	_Atomic uint32_t has_event_fifos;
};

_Static_assert(sizeof(struct proc_slot) == 128, "the table keeps its layout");

/* What the forwarders of a shared port tell the processes. The first forwarder writes it. */
struct port_state {
	_Atomic uint32_t up;
	_Atomic uint32_t speed;
	_Atomic uint64_t missed, no_buffer, errors; /* as in struct uroce_link_losses */
	_Atomic uint32_t forwarder_count;
	struct {
		_Atomic uint32_t slot;
		_Atomic uint32_t generation;
		_Atomic uint64_t send_errors, sends_without_mbuf; /* which each writes itself */
	} forwarders[UROCE_LOCAL_MAX_FORWARDERS];
};

struct proc_table {
	_Atomic uint32_t version;
	_Atomic uint32_t last_acquired; /* the slot after which the search for a free one begins */
	_Atomic uint32_t last_scanned;	/* the cursor of proc_slots_scan */
	struct proc_slot slots[PROC_SLOTS];
	/* The slots that have a member of a group in each bucket. */
	_Atomic uint64_t members[GROUP_BUCKETS][PROC_SLOT_WORDS];
	/* Each slot's calls of `receive`. These change so often that each has a line of its own. */
	struct {
		_Alignas(64) _Atomic uint32_t count;
	} receives[PROC_SLOTS];
	/* For uroce_local_count_cpu_steps, by CPU number modulo this length. */
	struct {
		_Alignas(64) _Atomic uint32_t count;
	} cpu_steps[64];
	_Atomic uint32_t scans; /* calls of proc_slots_scan */
	_Alignas(64) struct port_state port;
};

struct uroce_local_rundir {
	int directory;
	int locks;  /* LOCK_FILE. This open file holds no lock, so it sees every process's. */
	int frames; /* POOL_FILE */
	struct proc_table *table;
	struct uroce_link reader_link;
	struct uroce_link_audit reader_audit;
};

/*
 * Whatever a process owns is a lock on some bytes of LOCK_FILE, which the kernel releases at its
 * exit. A slot has two bytes. The first guards the slot's shared data: the slot's process holds it,
 * or another process while it cleans the slot up. Only the slot's process holds the second.
 */
#define PROC_SLOT_LOCK(slot) (2 * (off_t)(slot))
#define PROC_SLOT_ALIVE_LOCK(slot) (PROC_SLOT_LOCK(slot) + 1)
/* The ranges of xrc.c. */
#define XRC_CREATOR_LOCKS ((off_t)1 << 42)
#define XRC_HOLDER_LOCKS ((off_t)1 << 43)
/* The ranges of bindings.c. Each reaches up to the next. */
#define PROPERTY_LOCKS ((off_t)1 << 44)
#define LISTENER_LOCKS ((off_t)1 << 48)
#define PORT_LOCKS ((off_t)1 << 62)

static inline unsigned int slot_word(unsigned int slot)
{
	return slot / SLOTS_PER_WORD;
}

static inline uint64_t slot_bit(unsigned int slot)
{
	return UINT64_C(1) << (slot % SLOTS_PER_WORD);
}

static inline bool slot_has_sender(struct proc_slot *receiver, unsigned int sender)
{
	return atomic_load(&receiver->senders[slot_word(sender)]) & slot_bit(sender);
}

struct file_name {
	char text[32];
};

/* Fills in one of the names above. */
struct file_name file_name(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Opens LOCK_FILE. Locks belong to an open file, so each link needs its own. */
int rundir_open_locks(const struct uroce_local_rundir *rundir);
/* Whether the slot has a live process that is ready for frames. A stopped process counts. */
bool rundir_slot_is_running(const struct uroce_local_rundir *rundir, unsigned int slot);

/* layout.c */
#define DEFAULT_PATH_LENGTH 64
/* The runtime directory's path, which may be `default_path`. It is set even if this fails. */
int layout_find_path(const char **path, char default_path[DEFAULT_PATH_LENGTH]);
/* audit.c */
bool audit_frame_balance(const struct uroce_local_rundir *rundir,
			 struct uroce_frame_balance *balance);
