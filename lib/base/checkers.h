/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Annotations for a program that runs under a checker: valgrind or a sanitizer. A checker sees
 * only the part of our work that goes through the C library, and takes our copies, which an
 * adapter would make by DMA, for the program's. Without a checker, these functions do nothing.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Marks a function that may run before a sanitizer has started, or that changes code. */
#define UNSANITIZED __attribute__((no_sanitize("undefined", "address", "thread")))

/* An address in the code of the program's sanitizer, or NULL. */
const void *checkers_sanitizer_code(void);
/* Whether `function` is part of a sanitizer's runtime. */
bool checkers_have_function(void (*function)(void));

/* Whether a checker follows which bytes are defined, and so must see every write. */
bool checkers_track_definedness(void);
/* Whether checkers_acquire and checkers_release have anything to do. */
bool checkers_need_locks(void);
/*
 * These two annotate a lock that is not pthread's. While the lock is held, valgrind reports
 * nothing, because a payload may be undefined.
 */
void checkers_acquire(void *lock);
void checkers_release(void *lock);

/* Between these two, ThreadSanitizer ignores the writes of our thread, whose atomics it misses. */
void checkers_begin_thread(void);
void checkers_end_thread(void);

/*
 * Returns the block that glibc has allocated for this thread's table of thread-local storage. glibc
 * points only into the block's middle, so valgrind calls it "possibly lost" unless we keep this.
 */
void *checkers_tls_table(void);

/* Has LeakSanitizer scan memory that may hold the only pointer to a block, as a wr_id may. */
void checkers_add_roots(const void *start, size_t size);
void checkers_remove_roots(const void *start, size_t size);
/* Hides memory from valgrind's leak search, which takes a signal per word past a file's end. */
void checkers_hide(const void *start, size_t size);
void checkers_reveal(const void *start, size_t size);
