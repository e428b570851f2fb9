/* SPDX-License-Identifier: BSD-3-Clause */
/* Grows the page map, and sets, clears and searches its bits. */
#include "memory/paging/page_map.h"

#include <errno.h>

#include <rte_common.h>

#include "base/host.h"

void page_map_init(struct page_map *map, struct pages region,
		   const struct uroce_allocator *allocator)
{
	*map = (struct page_map){.base = region.first, .allocator = allocator};
	while (region.end - region.first > UINT64_C(1) << page_map_shift(map->levels + 1))
		map->levels++;
}

/* NOLINTNEXTLINE(misc-no-recursion): the tree has a few levels. */
static void free_node(const struct page_map *map, void *node, unsigned int level)
{
	struct page_branch *branch = node;

	if (node != NULL && level != 0)
		for (size_t i = 0; i < RTE_DIM(branch->children); i++)
			free_node(map, branch->children[i], level - 1);
	host_free(map->allocator, node);
}

void page_map_fini(struct page_map *map)
{
	free_node(map, map->root, map->levels);
}

/* Returns the node in `*slot`, which it adds unless another thread is first. NULL: no memory. */
static void *ensure_node(const struct page_map *map, void *_Atomic *slot, size_t size)
{
	void *node = atomic_load(slot);
	void *fresh;

	if (node != NULL)
		return node;
	fresh = host_alloc(map->allocator, size);
	if (fresh == NULL || atomic_compare_exchange_strong(slot, &node, fresh))
		return fresh;
	host_free(map->allocator, fresh);
	return node;
}

int page_map_reserve(struct page_map *map, struct pages pages)
{
	for (uint64_t index = pages.first - map->base; index < pages.end - map->base;
	     index += LEAF_PAGES - index % LEAF_PAGES) {
		void *_Atomic *slot = &map->root;

		for (unsigned int level = map->levels; level != 0; level--) {
			struct page_branch *branch = ensure_node(map, slot, sizeof(*branch));

			if (branch == NULL)
				return -ENOMEM;
			slot = page_branch_child(branch, level, index);
		}
		if (ensure_node(map, slot, sizeof(struct page_leaf)) == NULL)
			return -ENOMEM;
	}
	return 0;
}

uint64_t page_map_set(struct page_map *map, struct pages pages, bool write)
{
	uint64_t end = pages.end - map->base;
	uint64_t count = 0;

	FOR_EACH_WORD (index, pages.first - map->base, end) {
		_Atomic uint64_t *words = page_map_leaf(map, index)->words[index % LEAF_PAGES / 64];
		uint64_t mask = word_mask(index, end);
		uint64_t were_mapped = atomic_fetch_or(&words[BITS_MAPPED], mask);

		count += __builtin_popcountll(mask & ~were_mapped);
		if (write)
			atomic_fetch_or(&words[BITS_WRITABLE], mask);
	}
	return count;
}

static uint64_t clear_leaf(struct page_leaf *leaf, struct pages indices)
{
	uint64_t count = 0;

	FOR_EACH_WORD (index, indices.first, indices.end) {
		_Atomic uint64_t *words = leaf->words[index % LEAF_PAGES / 64];
		uint64_t mask = word_mask(index, indices.end);
		uint64_t were_mapped;

		atomic_fetch_and(&words[BITS_WRITABLE], ~mask);
		were_mapped = atomic_fetch_and(&words[BITS_MAPPED], ~mask);
		count += __builtin_popcountll(mask & were_mapped);
	}
	return count;
}

/* Skips subtrees that don't exist, so that unmapping a huge range is quick. */
/* NOLINTNEXTLINE(misc-no-recursion): the tree has a few levels. */
static uint64_t clear_node(void *node, unsigned int level, struct pages indices)
{
	uint64_t count = 0;

	if (node == NULL)
		return 0;
	if (level == 0)
		return clear_leaf(node, indices);
	while (!pages_are_empty(indices)) {
		uint64_t child = indices.first >> page_map_shift(level);
		uint64_t end = RTE_MIN((child + 1) << page_map_shift(level), indices.end);

		count += clear_node(*page_branch_child(node, level, indices.first), level - 1,
				    (struct pages){indices.first, end});
		indices.first = end;
	}
	return count;
}

uint64_t page_map_clear(struct page_map *map, struct pages pages)
{
	return clear_node(map->root, map->levels,
			  (struct pages){pages.first - map->base, pages.end - map->base});
}

uint64_t page_map_first_missing(const struct page_map *map, struct pages pages, bool write)
{
	uint64_t end = pages.end - map->base;

	FOR_EACH_WORD (index, pages.first - map->base, end) {
		const struct page_leaf *leaf = page_map_leaf(map, index);
		uint64_t present = leaf != NULL ? leaf->words[index % LEAF_PAGES / 64][write] : 0;
		uint64_t missing = word_mask(index, end) & ~present;

		if (missing != 0)
			return map->base + index - index % 64 + __builtin_ctzll(missing);
	}
	return pages.end;
}
