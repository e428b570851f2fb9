/* SPDX-License-Identifier: BSD-3-Clause */
/* The calls by which a program can lose a page of memory, and similar calls that keep the page. */
#pragma once

#include <sys/mman.h>

#include "fixture.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

/* One page for a test to register. */
struct test_page {
	uint8_t *page;
	void *origin;	 /* the mapping, block or library that the page is part of */
	void *remainder; /* a block that the test must free, or NULL */
	int descriptor;	 /* the mapped file, or -1 */
};

struct memory_call {
	const char *name;
	void (*make)(struct test_page *target);
	void (*apply)(struct test_page *target);
};

/* The first list takes the page away, and the second keeps it. Each ends with a NULL name. */
extern const struct memory_call revoking_calls[];
extern const struct memory_call harmless_calls[];

/* These take the page away too. The last two need glibc's own malloc. */
extern const struct memory_call free_in_second_libc, heap_trim, break_lowering;

/* Maps a new, zeroed page over `page`. */
void replace_page(uint8_t *page);
