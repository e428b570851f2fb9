/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which pages of a region are mapped for traffic: a radix tree of bits, which grows only where
 * pages are. Readers need no lock. Setting and clearing do, but they never allocate.
 */
#pragma once

#include <stdatomic.h>

#include "memory/pages.h"
#include "uroce_base.h"

#define LEAF_BITS 12
#define LEAF_PAGES (UINT64_C(1) << LEAF_BITS)
#define BRANCH_BITS 8

struct page_leaf {
	_Atomic uint64_t words[LEAF_PAGES / 64][2]; /* mapped, and mapped for writing too */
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
/* Makes room for page_map_set. Safe from any thread. */
int page_map_reserve(struct page_map *map, struct pages pages);
/* Each returns how many pages changed between mapped and not. */
uint64_t page_map_set(struct page_map *map, struct pages pages, bool write);
uint64_t page_map_clear(struct page_map *map, struct pages pages);
/* `pages.end` if none is missing. */
uint64_t page_map_first_missing(const struct page_map *map, struct pages pages, bool write);

static inline unsigned int page_map_shift(unsigned int level)
{
	return LEAF_BITS + (level - 1) * BRANCH_BITS;
}

/* `index` counts from the region's first page. */
static inline struct page_leaf *page_map_leaf(const struct page_map *map, uint64_t index)
{
	/* These pair with the exchange that adds a node. */
	void *node = atomic_load_explicit(&map->root, memory_order_acquire);

	for (unsigned int level = map->levels; level != 0 && node != NULL; level--)
		node = atomic_load_explicit(
			&((struct page_branch *)node)
				 ->children[(uint8_t)(index >> page_map_shift(level))],
			memory_order_acquire);
	return node;
}

static inline bool page_map_has(const struct page_map *map, uint64_t page, bool write)
{
	uint64_t index = page - map->base;
	const struct page_leaf *leaf = page_map_leaf(map, index);

	return leaf != NULL && atomic_load_explicit(&leaf->words[index % LEAF_PAGES / 64][write],
						    memory_order_relaxed) >>
					       index % 64 &
				       1;
}
