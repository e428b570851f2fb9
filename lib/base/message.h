/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages to standard error from code that runs inside someone else's program. */
#pragma once

#define MESSAGE_LENGTH 1024

/*
 * Writes "SOURCE: TEXT" as one line, cut at about MESSAGE_LENGTH bytes. Unlike stdio, this takes no
 * lock, allocates nothing, needs little stack, can't be cancelled and keeps errno.
 */
void message_print(const char *source, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
