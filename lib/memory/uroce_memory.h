/* SPDX-License-Identifier: BSD-3-Clause */
/* Protection domains and memory regions. Safe from any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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
	UROCE_ACCESS_ZERO_BASED = 1 << 5, /* of a window of type 2: peers address it from 0 */
	/* Pages are mapped when traffic needs them, and need not exist before. */
	UROCE_ACCESS_ON_DEMAND = 1 << 6,
};

/* -EBUSY while anything that was made in it is left. */
int uroce_pd_destroy(struct uroce_pd *pd);

/*
 * Requests name the region's first byte by `iova`; usually that is `(uintptr_t)start`.
 * Remote write and remote atomic access need local write access too.
 *
 * -EFAULT: a page is not mapped, or lacks the rights. Nothing is pinned. Instead, pages that the
 * program then unmaps, moves, replaces or discards leave the region for good, and an access to them
 * fails. To hear of that, registering patches those system calls in the C library.
 *
 * An on-demand region from NULL, of SIZE_MAX bytes, is the whole address space. -EOPNOTSUPP: the
 * device has no on-demand paging, and its info says why. -EMEDIUMTYPE: it starts in a kind of
 * mapping that this kernel can't watch, such as a file's before Linux 6.7.
 *
 * Registering puts a handler for SIGSEGV and SIGBUS in front of the program's, which still gets
 * the program's own faults. Install yours first. An engine unblocks both signals on its thread,
 * once; don't block them again.
 */
int uroce_mr_register(struct uroce_pd *pd, void *start, size_t length, uint64_t iova,
		      unsigned int access, struct uroce_mr **mr);
/* Once this returns, no traffic touches the memory. -EBUSY while a window is bound to it. */
int uroce_mr_deregister(struct uroce_mr *mr);
/* Puts another region in `*mr`'s place, with its key, at one stroke. A failure changes nothing. */
int uroce_mr_reregister(struct uroce_mr **mr, struct uroce_pd *pd, void *start, size_t length,
			uint64_t iova, unsigned int access);
/* The local key, which is also the remote key. */
uint32_t uroce_mr_key(const struct uroce_mr *mr);
/* Whether any of its pages has left it. Never true of an on-demand region. */
bool uroce_mr_is_stale(const struct uroce_mr *mr);

enum uroce_mw_type {
	UROCE_MW_TYPE_1 = 1, /* serves every QP of its domain, and is bound anew to change it */
	UROCE_MW_TYPE_2 = 2, /* serves the QP that bound it, until it is invalidated */
};

/* What UROCE_WR_BIND_MW does. A length of 0 unbinds a window of type 1. */
struct uroce_mw_binding {
	uint32_t key; /* the window's, with any new low 8 bits */
	uint32_t region_key;
	uint64_t addr;
	uint64_t length;
	unsigned int access;
};

int uroce_mw_create(struct uroce_pd *pd, enum uroce_mw_type type, struct uroce_mw **mw);
void uroce_mw_destroy(struct uroce_mw *mw);
/* As of the last binding that was carried out. */
uint32_t uroce_mw_key(struct uroce_mw *mw);

enum uroce_advice {
	UROCE_ADVICE_READ = 0,
	UROCE_ADVICE_WRITE = 1,
	UROCE_ADVICE_NO_FAULT = 2, /* map what is resident, for reading */
};

struct uroce_advised {
	uint32_t key;
	uint64_t addr;
	uint64_t length;
};

/*
 * Maps pages of an on-demand region ahead of traffic: now if `wait`, and else in the background.
 * -ENOENT: no such key. -EINVAL: not on demand. -EPERM: another domain's, or not writable.
 * -EFAULT: outside the region or, if `wait`, memory that can't be mapped.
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
	uint32_t number; /* from 1 on; unlike its key, no secret */
	uint64_t length;
	unsigned int access;
	uint32_t pid;
	uint64_t counters[UROCE_MAX_PAGING_COUNTERS]; /* if it is on demand */
};

void uroce_mr_query(const struct uroce_mr *mr, struct uroce_mr_summary *summary);
