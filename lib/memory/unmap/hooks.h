/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Hooks on the system calls that take memory away, which report to the tracker. userfaultfd can't
 * do this job: containers forbid it, its events come after the pages have gone, and it would keep a
 * program from using a userfaultfd of its own.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Redirects the system calls of the C library, the loader and the sanitizers to the hooks, for the
 * rest of the process's life. A further call is cheap, and patches libraries that were loaded
 * since.
 */
void hooks_install(void);

/*
 * These three are for a library that interposes open and fallocate. From glibc 2.41 on, the
 * cancellable calls share one `syscall` instruction, which can't be patched.
 */

/* Call this before an open with O_TRUNC. Returns whether hooks_after_o_trunc must follow. */
bool hooks_before_o_trunc(int at, const char *path);
/* Call this after that open has succeeded. */
void hooks_after_o_trunc(int descriptor);
/* Call this after fallocate has succeeded. */
void hooks_after_fallocate(int descriptor, int mode, uint64_t offset, uint64_t length);
