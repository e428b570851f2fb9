/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which pages of an on-demand region are mapped for traffic: a radix tree of bitmaps, which grows
 * only where pages are. Readers need no lock. page_map_set and page_map_clear run under the uffd
 * monitor's lock, so they never allocate.
 */
#pragma once

#include <stdatomic.h>

#include "memory/pages.h"
#include "uroce_base.h"

#define LEAF_BITS 12
#define LEAF_PAGES (UINT64_C(1) << LEAF_BITS)
#define BRANCH_BITS 8

/* Each page has two bits. Lookups index them by their argument `write`. */
enum {
	BITS_MAPPED = false,
	BITS_WRITABLE = true,
};

struct page_leaf {
	_Atomic uint64_t words[LEAF_PAGES / 64][2];
};

struct page_branch {
	void *_Atomic children[1 << BRANCH_BITS];
};

struct page_map {
	void *_Atomic root;
	uint64_t base;	     /* the region's first page */
	unsigned int levels; /* of branches above the leaves */
	const struct uroce_allocator *allocator;
};

void page_map_init(struct page_map *map, struct pages region,
		   const struct uroce_allocator *allocator);
void page_map_fini(struct page_map *map);
/* Allocates the nodes that page_map_set needs for `pages`. Safe from any thread. */
int page_map_reserve(struct page_map *map, struct pages pages);
/* These two return how many pages changed between mapped and not mapped. */
uint64_t page_map_set(struct page_map *map, struct pages pages, bool write);
uint64_t page_map_clear(struct page_map *map, struct pages pages);
/* Returns the first of `pages` that is not mapped, or `pages.end`. */
uint64_t page_map_first_missing(const struct page_map *map, struct pages pages, bool write);

/* Each child of a branch at `level` spans 1 << page_map_shift(level) pages. Leaves are level 0. */
static inline unsigned int page_map_shift(unsigned int level)
{
	return LEAF_BITS + (level - 1) * BRANCH_BITS;
}

/* The link in a branch at `level` that leads to page `index`, counted from the region's first. */
static inline void *_Atomic *page_branch_child(struct page_branch *branch, unsigned int level,
					       uint64_t index)
{
	return &branch->children[(index >> page_map_shift(level)) % (1 << BRANCH_BITS)];
}

/* Returns the leaf of page `index`, counted from the region's first, or NULL. */
static inline struct page_leaf *page_map_leaf(const struct page_map *map, uint64_t index)
{
	/* Both acquires pair with the compare-and-swap in ensure_node. */
	void *node = atomic_load_explicit(&map->root, memory_order_acquire);

	for (unsigned int level = map->levels; level != 0 && node != NULL; level--)
		node = atomic_load_explicit(page_branch_child(node, level, index),
					    memory_order_acquire);
	return node;
}

static inline bool page_map_has(const struct page_map *map, uint64_t page, bool write)
{
	uint64_t index = page - map->base;
	const struct page_leaf *leaf = page_map_leaf(map, index);
	uint64_t word;

	if (leaf == NULL)
		return false;
	/* Relaxed: the caller's uffd_monitor_is_pending orders this after the clearing of a bit. */
	word = atomic_load_explicit(&leaf->words[index % LEAF_PAGES / 64][write],
				    memory_order_relaxed);
	return (word >> (index % 64)) & 1;
}
