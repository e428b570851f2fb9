/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#define MESSAGE_LENGTH 1024

/*
 * Writes "SOURCE: TEXT" to standard error as one line, cut at that length. Unlike stdio, it takes
 * no lock, allocates nothing, needs little stack, can't be cancelled and keeps errno.
 */
void message_print(const char *source, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
