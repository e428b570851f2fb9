/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A memory window is a key that gives a peer other rights to a part of a region. Work requests bind
 * and invalidate it. Any engine may use a window, so each window has a lock of its own.
 */
#pragma once

#include <rte_spinlock.h>

#include "memory/memory.h"

struct uroce_mw {
	/* The window in the key table. `entry.key` is 0, so memory_find sees no region there. */
	struct uroce_mr entry;
	enum uroce_mw_type type;
	rte_spinlock_t lock; /* for the fields below */
	uint32_t key;
	uint32_t qpn;		 /* the QP that a window of type 2 serves */
	struct uroce_mr *region; /* NULL: not bound */
	struct uroce_mw_binding binding;
};

struct memory_request;

/* Returns the address by which a peer names the window's first byte. */
uint64_t window_remote_addr(struct uroce_mr *entry);
/* Returns why the window refuses the request; or NULL, after translating `request->addr`. */
const char *window_check(const struct uroce_mw *window, const struct uroce_pd *pd,
			 struct memory_request *request);
/*
 * Returns the region behind a window, and turns `request->addr` into an address in that region. If
 * the window does not allow the request, returns NULL and sets `request->why`.
 */
struct uroce_mr *window_resolve(struct uroce_mr *entry, const struct uroce_pd *pd,
				struct memory_request *request);
/* These two run on an engine. Each returns NULL, or a text that follows "key K" in a sentence. */
const char *window_bind(const struct uroce_pd *pd, uint32_t qpn,
			const struct uroce_mw_binding *binding);
const char *window_invalidate(const struct uroce_pd *pd, uint32_t qpn, uint32_t key, bool by_peer);
