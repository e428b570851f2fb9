/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What valgrind and the sanitizers must be told when the program runs under one. They see only the
 * part of our work that goes through the C library, or see as the program's what an adapter's DMA
 * would hide from them. Without a checker, each of these does nothing.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* For a function that may run before a sanitizer has started, or that changes code. */
#define UNSANITIZED __attribute__((no_sanitize("undefined", "address", "thread")))

/* An address in the code of the program's sanitizer, or NULL. */
const void *checkers_sanitizer_code(void);
/* Whether the function is part of a sanitizer's runtime. */
bool checkers_have_function(void (*function)(void));

/* Whether the next two have anything to do. */
bool checkers_need_locks(void);
/* For a lock of our own make. Under it, valgrind reports nothing: a payload may be undefined. */
void checkers_acquire(void *lock);
void checkers_release(void *lock);

/* At the start and the end of a thread of ours, whose atomics ThreadSanitizer can't see. */
void checkers_begin_thread(void);
void checkers_end_thread(void);

/*
 * The block that glibc has allocated for this thread's table of thread-local storage. glibc points
 * only into its middle, so valgrind calls it possibly lost unless we keep this too.
 */
void *checkers_tls_table(void);

/* Memory that may hold the only pointers to the program's blocks, such as in a wr_id. */
void checkers_add_roots(const void *start, size_t size);
void checkers_remove_roots(const void *start, size_t size);
/* valgrind's search for leaks takes a signal for each word past a file's end, unless it is hidden.
 */
void checkers_hide(const void *start, size_t size);
void checkers_reveal(const void *start, size_t size);
