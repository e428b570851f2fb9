/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Programs destroy their resources, or exit, in a signal's handler. With an adapter that is a
 * system call, and here it needs the engine. So while a thread holds that, its signals wait.
 */
#pragma once

#include <signal.h>

/* Stands in front of the program's handlers, from now on. */
void relay_start(void);
/* After the program has set a signal's action: makes `old` its own, and relays the new one. */
void relay_follow(int number, struct sigaction *old);
sighandler_t relay_follow_handler(int number, sighandler_t old);
