/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Direct access: a peer on the local device reads or writes our registered memory itself, with
 * process_vm_readv and process_vm_writev, and so needs no CPU of ours. The kernel decides whether
 * it may. A grant, in shared memory, tells peers where our key table is, and shows us their
 * accesses.
 *
 * A peer announces an access, and then checks that its copy of the key is current. We change a key,
 * and then look for accesses. So one of us sees the other. We can't wait for a peer that is
 * stopped. But the system call reads its remote iovec from the grant, where we set the length to 0.
 * Then we wait only while the peer's thread is runnable, since it may be inside the call.
 *
 * This code runs inside munmap, so it calls nothing of the C library.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

#include "memory/pages.h"
#include "uroce_limits.h"
#include "uroce_sharing.h"

/* Each process slot has an entry for its engine, and one for each executor. */
#define GRANT_SLOTS (UROCE_MAX_PROC_SLOT + 2)
#define GRANT_ACCESSES ((1 + MAX_EXECUTORS) * GRANT_SLOTS)

enum {
	ACCESS_IOV_COOKIE,
	ACCESS_IOV_DATA,
	ACCESS_IOVS,
};

/* One peer's current access. We write only the data's length, and a dead peer's sequence. */
struct direct_access {
	_Alignas(64) _Atomic uint32_t sequence; /* odd during an access */
	_Atomic uint32_t generation;		/* of the peer in its slot */
	_Atomic uint32_t pid;
	_Atomic uint32_t tid;
	_Atomic uint32_t qpn; /* ours */
	struct iovec remote[ACCESS_IOVS];
};

/* What a peer needs to reach our memory. It never changes. */
struct grant_address {
	uint64_t pid_namespace; /* its inode number; 0 if we grant nothing */
	/*
	 * A page at a random address, which begins with `cookie`. Each access touches it first. So
	 * an access fails if the process has called exec, or has died and its pid is another's.
	 */
	uint64_t cookie_page;
	uint64_t cookie;
	uint64_t key_table;
	uint32_t pid;
};

struct grant {
	struct grant_address address;
	_Atomic uint64_t key_version;		     /* rises when a key loses a right or a page */
	_Atomic uint64_t peers[GRANT_ACCESSES / 64]; /* a bit for each entry in use below */
	/* By accessor and slot. A peer allocates its entry's page before it sets its bit. */
	_Alignas(MIN_PAGE_BYTES) struct direct_access accesses[GRANT_ACCESSES];
};

/* Call it after a key has lost `pages`. When it returns, no peer touches them by an old key. */
void grant_revoke_pages(struct grant *grant, struct pages pages);
/*
 * Call it after closing the QP to direct access. When it returns, no peer touches memory for that
 * QP. Returns false if a peer is stopped within an access, and may yet record it.
 */
bool grant_revoke_qp(struct grant *grant, uint32_t qpn);
/* Forgets an access in which a peer has died. */
void grant_forget_peer(struct grant *grant, unsigned int proc_slot, uint32_t generation);
