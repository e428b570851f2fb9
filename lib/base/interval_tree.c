/* SPDX-License-Identifier: BSD-3-Clause */
/* A red-black tree ordered by `first`, in which each node has the greatest `end` of its subtree. */
#include <stddef.h>

#define RB_AUGMENT(node) update_ends(node)
#include "base/interval_tree.h"

/* The macros of tree.h report only the lowest node that changed, so this loops up to the root. */
static void update_ends(struct interval *node)
{
	for (; node != NULL; node = RB_PARENT(node, link)) {
		const struct interval *left = RB_LEFT(node, link);
		const struct interval *right = RB_RIGHT(node, link);

		node->subtree_end = node->end;
		if (left != NULL && left->subtree_end > node->subtree_end)
			node->subtree_end = left->subtree_end;
		if (right != NULL && right->subtree_end > node->subtree_end)
			node->subtree_end = right->subtree_end;
	}
}

static int compare(const struct interval *a, const struct interval *b)
{
	if (a->first != b->first)
		return a->first < b->first ? -1 : 1;
	/* tree.h allows no equal keys, so the nodes' addresses break the tie. */
	if (a != b)
		return a < b ? -1 : 1;
	return 0;
}

/* NOLINTNEXTLINE: the code is libbsd's. */
RB_GENERATE_INTERNAL(interval_tree, interval, link, compare, __attribute__((unused)) static)

void interval_insert(struct interval_tree *tree, struct interval *interval)
{
	interval->subtree_end = interval->end;
	RB_INSERT(interval_tree, tree, interval);
}

void interval_remove(struct interval_tree *tree, struct interval *interval)
{
	RB_REMOVE(interval_tree, tree, interval);
}

/* The lowest interval of a subtree that ends after `first`, or NULL. */
static struct interval *lowest_ending_after(struct interval *node, uint64_t first)
{
	while (node != NULL && node->subtree_end > first) {
		struct interval *left = RB_LEFT(node, link);

		if (left != NULL && left->subtree_end > first)
			node = left;
		else if (node->end > first)
			return node;
		else
			node = RB_RIGHT(node, link);
	}
	return NULL;
}

static struct interval *if_begins_before(struct interval *node, uint64_t end)
{
	return node != NULL && node->first < end ? node : NULL;
}

struct interval *interval_first(const struct interval_tree *tree, uint64_t first, uint64_t end)
{
	if (first >= end)
		return NULL;
	return if_begins_before(lowest_ending_after(RB_ROOT(tree), first), end);
}

#define READ_ONCE(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
/* No balanced tree is higher, but a tree that is being changed may have a cycle. */
#define MAX_HEIGHT 128

bool interval_overlaps_any(const struct interval_tree *tree, uint64_t first, uint64_t end)
{
	const struct interval *node = READ_ONCE(RB_ROOT(tree));

	for (unsigned int depth = 0; node != NULL && depth < MAX_HEIGHT; depth++) {
		const struct interval *left = READ_ONCE(RB_LEFT(node, link));

		if (READ_ONCE(node->first) < end && READ_ONCE(node->end) > first)
			return true;
		if (left != NULL && READ_ONCE(left->subtree_end) > first)
			node = left;
		else
			node = READ_ONCE(RB_RIGHT(node, link));
	}
	return false;
}

struct interval *interval_next(struct interval *node, uint64_t first, uint64_t end)
{
	for (;;) {
		struct interval *found = lowest_ending_after(RB_RIGHT(node, link), first);
		struct interval *child;

		if (found != NULL)
			return if_begins_before(found, end);
		/* The next in order is the first ancestor that has `node` on its left. */
		do {
			child = node;
			node = RB_PARENT(node, link);
		} while (node != NULL && RB_RIGHT(node, link) == child);
		if (node == NULL || node->end > first)
			return if_begins_before(node, end);
	}
}
