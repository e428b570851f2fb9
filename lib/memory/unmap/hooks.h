/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Hooks on the system calls that take memory away, which tell the tracker. userfaultfd can't serve:
 * containers forbid it, its news comes too late, and it keeps a program from using its own.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define HOOKED_SYSCALLS_END 448

/* Makes the call, and returns what the kernel did. */
typedef long syscall_hook(const long args[6]);

/* hooks.c */
/* By the call's number. */
extern syscall_hook *const syscall_hooks[HOOKED_SYSCALLS_END];
/*
 * Not to be called: a patched place jumps here just before its `syscall` instruction, whose address
 * is in rcx. It goes back there, or past it if a hook has made the call.
 */
void syscall_hook_entry(void);
/* Whether code has been mapped, which may need patches, since the last call. It is true at first.
 */
bool hooks_take_new_code(void);

/*
 * For whoever interposes the cancellable calls. From glibc 2.41 on, they share one `syscall`
 * instruction, which can't be patched. The first asks before O_TRUNC, and the others follow a
 * success.
 */
bool hooks_may_lose_pages(int at, const char *path);
void hooks_note_emptied(int descriptor);
void hooks_note_fallocate(int descriptor, int mode, uint64_t offset, uint64_t length);

/* patch.c */
/*
 * Leads the calls of the C library, the loader and the sanitizers to the hooks, for the rest of the
 * process's life. A further call is cheap, and takes in libraries that were loaded since.
 */
void hooks_install(void);
