/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A link that wraps another, and mistreats the RoCE frames sent on it. It needs no EAL, and while
 * it has nothing to do it is not in the engines' path.
 */
#pragma once

#include "uroce_base.h"
#include "uroce_link.h"

struct uroce_impair;

enum uroce_impairment {
	UROCE_IMPAIR_LOSS,
	UROCE_IMPAIR_DUP,
	UROCE_IMPAIR_REORDER,
	UROCE_IMPAIR_CORRUPT,
	UROCE_IMPAIR_ECN,
	UROCE_IMPAIRMENTS,
};

#define UROCE_IMPAIR_MAX_DELAY_US 10000000
/* Frames that one queue holds back. More meet back-pressure. */
#define UROCE_IMPAIR_MAX_HELD 4096
/* How long a reordered frame waits for a later one. */
#define UROCE_IMPAIR_REORDER_WAIT_US 200

/* All zeros impairs nothing. */
struct uroce_impair_settings {
	double percent[UROCE_IMPAIRMENTS];
	uint32_t delay_us;
	uint32_t qpn; /* only the frames that this QP sends; 0: all */
	uint64_t seed;
	bool seed_is_chosen; /* only for /rdma/impair, which otherwise picks one in place of 0 */
};

/* On success it owns `inner`. NULL means the C library's allocator, and CLOCK_MONOTONIC. */
int uroce_impair_open(struct uroce_link *inner, const struct uroce_allocator *allocator,
		      const struct uroce_clock *clock, struct uroce_impair **impair);
/* The link to open a device on. Closing it frees `impair`, and closes the inner link. */
struct uroce_link *uroce_impair_link(struct uroce_impair *impair);

/* These are safe from any thread. */

/*
 * Each engine obeys from the next step that it begins, and numbers its frames from zero again.
 * A frame's fate depends on the seed, the engine and that number alone. -EINVAL: out of range.
 */
int uroce_impair_set(struct uroce_impair *impair, const struct uroce_impair_settings *settings);
void uroce_impair_get(struct uroce_impair *impair, struct uroce_impair_settings *settings);
/* Whether these settings impair anything. */
bool uroce_impair_is_on(const struct uroce_impair_settings *settings);
