/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Defers a thread's signals while it holds an engine lock. Programs destroy their resources, or
 * exit, in a signal handler. With an adapter that is a system call, but here it needs the lock.
 */
#pragma once

#include <signal.h>

/* Wraps the program's handlers, from now on. */
void sigdefer_start(void);
/* After the program has set a signal's action: wraps the new handler, and unwraps `old`'s. */
void sigdefer_wrap(int number, struct sigaction *old);
sighandler_t sigdefer_wrap_handler(int number, sighandler_t old);
