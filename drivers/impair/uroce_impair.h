/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A link that wraps another, and loses, duplicates, reorders, corrupts, marks or delays the RoCE
 * frames that are sent on it. It needs no EAL. While no impairment is on, the engines bypass it.
 */
#pragma once

#include "uroce_base.h"
#include "uroce_link.h"

#ifdef __cplusplus
extern "C" {
#endif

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
/* The most frames that one queue delays. Beyond that, `reserve` reports back-pressure. */
#define UROCE_IMPAIR_MAX_DELAYED 4096
/* How long a reordered frame waits for a later frame to pass it. */
#define UROCE_IMPAIR_REORDER_WAIT_US 200

#define UROCE_IMPAIR_MAX_NTH (UINT32_C(1) << 31)

/* The values of `op`. An opcode means its operation on any transport, but not QP1's messages. */
#define UROCE_IMPAIR_OPCODE(opcode) (0x20U | ((opcode) & 0x1fU))
#define UROCE_IMPAIR_CNP 0x40U
#define UROCE_IMPAIR_ANY_CM 0x41U
/* A message of the connection manager, by its attribute ID: 0x13 is a reply. */
#define UROCE_IMPAIR_CM(attribute) (0x10000U | (attribute))

/* All zeros impairs nothing. */
struct uroce_impair_settings {
	double percent[UROCE_IMPAIRMENTS]; /* by enum uroce_impairment, from 0 to 100 */
	uint32_t delay_us;		   /* up to UROCE_IMPAIR_MAX_DELAY_US */
	uint32_t qpn;			   /* only the frames that this QP sends; 0: all */
	uint64_t seed;
	bool seed_is_chosen;  /* only for /rdma/impair, which otherwise replaces a seed of 0 */
	struct uroce_addr to; /* only the frames for this address; all zeros: for any */
	uint32_t op;	      /* only the frames of this operation; 0: of any */
	/* Only the Nth frame, from 1, of those that all engines' other filters pass. 0: all. */
	uint32_t nth;
};

/* How the wrappers of several processes act as one. */
struct uroce_impair_sharing {
	uint32_t version;  /* of the settings; it rises, and may wrap */
	uint64_t *count;   /* for `nth`, in the low 32 bits, with atomic access; NULL: our own */
	bool skips_uplink; /* another wrapper impairs the frames for other hosts */
};

/*
 * Wraps `inner`, with no impairment on. If `allocator` or `clock` is NULL, the C library's
 * allocator or CLOCK_MONOTONIC is used. Returns 0, and then owns `inner`; or -ENOMEM, and then
 * `inner` is still the caller's.
 */
int uroce_impair_open(struct uroce_link *inner, const struct uroce_allocator *allocator,
		      const struct uroce_clock *clock, struct uroce_impair **impair);
/* The link to wrap or to open a device on. Closing it frees `impair`, and closes the inner link. */
struct uroce_link *uroce_impair_link(struct uroce_impair *impair);
/* This wrapper, if it is among those of `link`; or else NULL. */
struct uroce_impair *uroce_impair_find(struct uroce_link *link);

/* These are safe from any thread. */

/*
 * Replaces the settings. Each engine applies them from its next step on, and numbers its frames
 * from zero again. A frame's fate depends only on the seed, the engine and the frame's number.
 * Returns 0, -EINVAL if a value is out of range, or -ENOMEM. After a failure nothing has changed.
 */
int uroce_impair_set(struct uroce_impair *impair, const struct uroce_impair_settings *settings)
	UROCE_ABI(uroce_impair_set, 2);
/* The same, but it changes nothing, and returns -EALREADY, unless `version` is a newer one. */
int uroce_impair_set_shared(struct uroce_impair *impair,
			    const struct uroce_impair_settings *settings,
			    const struct uroce_impair_sharing *sharing);
/* Copies the current settings to `settings`. */
void uroce_impair_get(struct uroce_impair *impair, struct uroce_impair_settings *settings)
	UROCE_ABI(uroce_impair_get, 2);
/* Whether these settings impair anything. */
bool uroce_impair_is_on(const struct uroce_impair_settings *settings);

#ifdef __cplusplus
}
#endif
