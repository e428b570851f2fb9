/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Where the program has made a call. A site has several frames, since a build without optimisation
 * calls us from its one copy of an inline function of verbs.h.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define CALL_SITE_FRAMES 5

/* A site never changes, but for its two atomic fields, and is never freed. */
struct call_site {
	struct call_site *next;
	uintptr_t key; /* the return address of CALL_SITE's function, or else a hash of `frames` */
	atomic_uint reported;	/* a bit for each enum strict_word */
	atomic_uint long_holds; /* sends.c */
	unsigned int depth;
	/* The return addresses outside this library, the innermost first. */
	uintptr_t frames[CALL_SITE_FRAMES];
	/* Where each lay, in words above the asking function's frame; 0 if that is not known. */
	uint16_t slots[CALL_SITE_FRAMES];
};

/* Both are safe from any thread. This one unwinds the stack. */
struct call_site *call_site_here(void) __attribute__((returns_nonnull));
/* For a function that the program calls directly and often. It unwinds only for a new site. */
#define CALL_SITE() call_site_find(__builtin_return_address(0), __builtin_frame_address(0))
struct call_site *call_site_find(const void *return_address, const uintptr_t *frame)
	__attribute__((returns_nonnull));

/*
 * call_site_text.c. Writes "function (file:line)", or without debugging information
 * "function (program+offset)". It needs a large stack, and must not be called by two threads at
 * once.
 */
void call_site_describe(const struct call_site *site, char *text, size_t size);
