/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Protection domains, memory regions and memory windows. These functions are safe from any thread.
 * A function that returns int returns 0 or a negative errno.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "uroce_base.h"

#ifdef __cplusplus
extern "C" {
#endif

struct uroce_pd;
struct uroce_mr;
struct uroce_mw;

/* The values are those of libibverbs, here and in the other public enums. */
enum uroce_access {
	UROCE_ACCESS_LOCAL_WRITE = 1 << 0,
	UROCE_ACCESS_REMOTE_WRITE = 1 << 1,
	UROCE_ACCESS_REMOTE_READ = 1 << 2,
	UROCE_ACCESS_REMOTE_ATOMIC = 1 << 3,
	UROCE_ACCESS_MW_BIND = 1 << 4,
	/* Peers address the memory from 0. Only a window of type 2 may have this flag. */
	UROCE_ACCESS_ZERO_BASED = 1 << 5,
	/* Pages are mapped when traffic needs them, and need not exist before. */
	UROCE_ACCESS_ON_DEMAND = 1 << 6,
	/* Peers may flush with that placement type. */
	UROCE_ACCESS_FLUSH_GLOBAL = 1 << 8,
	UROCE_ACCESS_FLUSH_PERSISTENT = 1 << 9,
	/* For a region: the bytes of a write may land in any order, but for its last. */
	UROCE_ACCESS_RELAXED_ORDERING = 1 << 20,
};

/* Frees a protection domain. -EBUSY: a region, window, QP, SRQ or address handle is left in it. */
int uroce_pd_destroy(struct uroce_pd *pd);

/*
 * Registers `length` bytes at `start`. Requests name the first byte by `iova`, which usually is
 * `(uintptr_t)start`. The caller owns `*mr`, and still owns the memory.
 *
 * Nothing is pinned. Instead, pages that the program then unmaps, moves, replaces or discards leave
 * the region for good, and an access to them fails. To learn of that, registering patches those
 * system calls in the C library.
 *
 * An on-demand region from NULL, of SIZE_MAX bytes, is the whole address space.
 *
 * Registering puts a handler for SIGSEGV and SIGBUS in front of the program's, which still gets
 * the program's own faults. Install yours first. An engine unblocks both signals on its thread,
 * once; don't block them again.
 *
 * -EINVAL: `access` has an unknown flag, or remote write or atomic access without local write
 *   access; the range wraps round; `start` is NULL in an ordinary region that is not empty; with
 *   atomic access, `iova` and `start` differ modulo 8; or an ordinary region allows persistent
 *   flushes, and is not all in shared mappings of files.
 * -EFAULT: a page of an ordinary region is not mapped, or lacks the rights.
 * -EOPNOTSUPP: the device has no on-demand paging, and its info says why.
 * -EMEDIUMTYPE: an on-demand region starts in a kind of mapping that this kernel can't watch, such
 *   as a file's before Linux 6.7.
 * -ENOSPC: the device has its limit of regions and windows.
 * -ENOMEM: out of memory.
 * -EMFILE, -ENFILE, -EAGAIN: there is no descriptor or thread for the first on-demand region, or
 *   for a region that allows persistent flushes.
 */
int uroce_mr_register(struct uroce_pd *pd, void *start, size_t length, uint64_t iova,
		      unsigned int access, struct uroce_mr **mr);

/*
 * Frees a region. Once this returns, no traffic touches the region's memory.
 *
 * -EBUSY: a window is bound to the region.
 */
int uroce_mr_deregister(struct uroce_mr *mr);

/*
 * Replaces `*mr` atomically with a new region that has the same key, and frees the old region. A
 * failure changes nothing.
 *
 * The errors are those of uroce_mr_register and uroce_mr_deregister, and -EINVAL if `pd` belongs to
 * another device.
 */
int uroce_mr_reregister(struct uroce_mr **mr, struct uroce_pd *pd, void *start, size_t length,
			uint64_t iova, unsigned int access);

/* Returns the local key, which is also the remote key. */
uint32_t uroce_mr_key(const struct uroce_mr *mr);

/* Whether any page has left the region. This is never true of an on-demand region. */
bool uroce_mr_is_stale(const struct uroce_mr *mr);

enum uroce_mw_type {
	UROCE_MW_TYPE_1 = 1, /* serves every QP of its domain, and can be bound again at any time */
	UROCE_MW_TYPE_2 = 2, /* serves the QP that bound it, until it is invalidated */
};

/* The operands of UROCE_WR_BIND_MW. */
struct uroce_mw_binding {
	uint32_t key; /* the window's key, with any new low 8 bits */
	uint32_t region_key;
	uint64_t addr;	     /* within the region, as its `iova` counts */
	uint64_t length;     /* 0 unbinds a window of type 1 */
	unsigned int access; /* the remote flags of enum uroce_access, and ZERO_BASED */
};

/*
 * Creates a window that is not bound. The caller owns `*mw`.
 *
 * -EINVAL: unknown type. -ENOSPC: the device has its limit of regions and windows.
 * -ENOMEM: out of memory.
 */
int uroce_mw_create(struct uroce_pd *pd, enum uroce_mw_type type, struct uroce_mw **mw);

/* Unbinds and frees a window. Once this returns, no traffic goes through the window. */
void uroce_mw_destroy(struct uroce_mw *mw);

/* Returns the window's key, as of the last UROCE_WR_BIND_MW that was carried out. */
uint32_t uroce_mw_key(struct uroce_mw *mw);

enum uroce_advice {
	UROCE_ADVICE_READ = 0,	   /* fault the pages in, for reading */
	UROCE_ADVICE_WRITE = 1,	   /* fault the pages in, for writing too */
	UROCE_ADVICE_NO_FAULT = 2, /* map only the pages that are resident, for reading */
};

/* A range of an on-demand region. */
struct uroce_advised {
	uint32_t key;
	uint64_t addr;
	uint64_t length;
};

/*
 * Maps pages of an on-demand region ahead of traffic: within the call if `wait` is set, and
 * otherwise in the background.
 *
 * -EOPNOTSUPP: the device has no on-demand paging.
 * -EINVAL: unknown advice, or the region is not on demand.
 * -ENOENT: no region has the key.
 * -EPERM: the region is in another domain or, for UROCE_ADVICE_WRITE, is not writable.
 * -EFAULT: the range is outside the region or, with `wait`, can't be mapped.
 * -ENOMEM: out of memory, or too much advice is waiting.
 */
int uroce_mr_advise(struct uroce_pd *pd, const struct uroce_advised *range,
		    enum uroce_advice advice, bool wait);

/*
 * A later release may have more counters for each region, up to the room in the summary. Every
 * release has the first UROCE_PAGING_COUNTERS. To get all, go on until uroce_paging_counter_name
 * returns NULL.
 */
#define UROCE_PAGING_COUNTERS 8
#define UROCE_MAX_PAGING_COUNTERS 16

struct uroce_mr_summary {
	uint32_t number; /* identifies the region, from 1 on; unlike the key, it is no secret */
	uint64_t length;
	unsigned int access;
	uint32_t pid;				      /* of the process that has the region */
	uint64_t counters[UROCE_MAX_PAGING_COUNTERS]; /* zeros unless the region is on demand */
};

/* Fills `summary` with the region's attributes and paging counters. */
void uroce_mr_query(const struct uroce_mr *mr, struct uroce_mr_summary *summary)
	UROCE_ABI(uroce_mr_query, 2);

#ifdef __cplusplus
}
#endif
