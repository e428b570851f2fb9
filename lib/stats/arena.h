/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The memory of a ledger: an allocator's, or a file that several processes map. It has a fixed
 * part, and grows by chunks, which last as long as it does. Every function is safe from any thread.
 */
#pragma once

#include <stdatomic.h>

#include "base/shortage.h"
#include "uroce_base.h"

#define STORE_CHUNK 4032

/* A place in a store, which is the same in every process. 0 is none. */
typedef uint64_t store_ref;

struct store {
	uintptr_t base; /* what places count from */
	struct store_head *head;
	void *fixed;
	size_t size;				 /* of the head and the fixed part */
	const struct uroce_allocator *allocator; /* NULL for a file */
	struct store_view *view;		 /* of a file */
	int descriptor;
	struct shortages *shortages;
};

/*
 * STORE_CHUNK bytes from there on are safe to touch. Another process may have left any number in a
 * file, so one that lies in no chunk leads to scrap memory.
 */
void *store_at(const struct store *store, store_ref ref);

static inline store_ref store_ref_of(const struct store *store, const void *memory)
{
	return (uintptr_t)memory - store->base;
}

int store_allocate(struct store *store, const struct uroce_allocator *allocator, size_t fixed);
/* Creates the file if need be. -EPROTO: it has another version. */
int store_map(struct store *store, int directory, const char *name, uint64_t version, size_t fixed);
/* Also for a store of zeros. */
void store_close(struct store *store);

/* Comes before any use of a range of the fixed part, which a full disk would answer with SIGBUS. */
int store_reserve(const struct store *store, const void *start, size_t size);
/* STORE_CHUNK bytes of zeros, on a cache line. */
int store_grow(const struct store *store, void **chunk);

/* A file has numbered claims, which last until the process ends. -EAGAIN: another has it. */
int store_claim(const struct store *store, unsigned int claim);
void store_unclaim(const struct store *store, unsigned int claim);
bool store_is_claimed_by_another(const struct store *store, unsigned int claim);
/* In the child of a fork, which must not keep its parent's claims alive. */
void store_atfork_child(struct store *store);
