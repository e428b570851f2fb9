/* SPDX-License-Identifier: BSD-3-Clause */
/* Between patch.c and the file that knows the processor's instructions. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define STUB_SIZE 72

/* One library's executable segment. */
struct text {
	uint8_t *start;
	uint8_t *end;
	int protection;
	uint8_t *stubs; /* a page that is mapped at first need */
	size_t stubs_used;
};

struct patch_site {
	uint8_t *replaced; /* the instruction that becomes a jump */
	uint8_t *call;	   /* the system call's instruction */
};

/* patch.c */

/* Changes code that has `protection`. A `length` of 2 or 4 is written with one store. */
int patch_write_code(uint8_t *code, const void *bytes, size_t length, int protection);

/* patch_CPU.c */

/* How far a jump reaches, in either direction. */
extern const uint64_t patch_jump_reach;
/* The protection that the loader has given the library's code. */
int patch_code_protection(const struct dl_phdr_info *library);
/* Moves `site` on to the next site in the text, or to the first if it is all zeros. */
bool patch_find_next(const struct text *text, struct patch_site *site);
/* Puts the site's stub, as it would run at `address`, into `code`, and returns its length. */
size_t patch_make_stub(uint8_t code[STUB_SIZE], const uint8_t *address, struct patch_site site);
/* Other threads may be running the site meanwhile. */
int patch_write_jump(const struct text *text, struct patch_site site, const uint8_t *stub);
