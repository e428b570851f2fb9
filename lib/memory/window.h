/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Memory windows: keys that give a peer other rights to a part of a region, and that a request
 * binds and invalidates. Any engine may use one, so each has a lock of its own.
 */
#pragma once

#include <rte_spinlock.h>

#include "memory/memory.h"

struct uroce_mw {
	/* Its place in the key table. Its key is 0, which matches no request's. */
	struct uroce_mr entry;
	enum uroce_mw_type type;
	rte_spinlock_t lock;
	uint32_t key;
	uint32_t qpn;		 /* the one that a window of type 2 serves */
	struct uroce_mr *region; /* NULL: not bound */
	struct uroce_mw_binding binding;
};

struct memory_request;

/* The region behind a window, with the request's address as that sees it; or NULL and a fault. */
struct uroce_mr *window_resolve(struct uroce_mr *entry, const struct uroce_pd *pd,
				struct memory_request *request);
/* These run on an engine. Each returns NULL, or what is wrong, to follow "key K" in a sentence. */
const char *window_bind(const struct uroce_pd *pd, uint32_t qpn,
			const struct uroce_mw_binding *binding);
const char *window_invalidate(const struct uroce_pd *pd, uint32_t qpn, uint32_t key, bool by_peer);
