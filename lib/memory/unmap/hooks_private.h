/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the hooks' files share. A hook runs in place of a `syscall` or `svc` instruction, and
 * syscall_hook_entry saves only the general registers. So the hooks, and all that they call, are
 * built freestanding and without vector instructions.
 */
#pragma once

#include "memory/unmap/hooks.h"
#include "memory/unmap/tracker.h"

/* Above the number of every hooked call. */
#define HOOKED_SYSCALLS_END 448
/* For assembly. */
#define TEXT_OF(number) #number
#define TEXT(number) TEXT_OF(number)

#define NO_PAGES ((struct pages){0})
#define ALL_PAGES ((struct pages){0, UINT64_MAX})

/* A hook makes its system call with `args`, and returns the kernel's result. */
typedef long syscall_hook(const long args[6]);

/* hook_entry_CPU.c */

/* C must not call this. A stub of patch_CPU.c comes here in place of its system call. */
void syscall_hook_entry(void);

/* hooks.c */

/* The hook for each system call's number, or NULL. */
extern syscall_hook *const syscall_hooks[HOOKED_SYSCALLS_END];
/* Whether code that may need patches was mapped since the last call. The first call gives true. */
bool hooks_test_and_clear_new_code(void);

/* file_hooks.c */

syscall_hook syscall_hook_truncate, syscall_hook_ftruncate, syscall_hook_fallocate;
/* After MADV_REMOVE has punched a hole in the files behind `pages`, all their mappings lose it. */
void hooks_after_madv_remove(struct pages pages);

/* Rounds an address or a file offset up to a page's number. */
static inline uint64_t page_round_up(uint64_t addr)
{
	if (addr % PAGE_BYTES == 0)
		return addr >> PAGE_BITS;
	return (addr >> PAGE_BITS) + 1;
}

/* Reports pages that have gone already, where the hook could not know them before the call. */
static inline void report_lost(struct pages pages, const char *why)
{
	struct unmap unmap;

	tracker_begin_unmap(&unmap, NO_PAGES);
	tracker_end_unmap(&unmap, pages, why);
}
