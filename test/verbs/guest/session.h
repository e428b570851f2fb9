/* SPDX-License-Identifier: BSD-3-Clause */
/* A program's whole use of a device, for tests that run it in odd places. */
#pragma once

#include "fixture.h"

/* Opens two endpoints, makes most kinds of call, sends each kind of message, and closes them. */
void use_verbs(void);
/* Through librdmacm: listens, connects to itself and disconnects. */
void use_connection_manager(void);
/* Sends, writes and reads between two connected endpoints, and checks the bytes. */
void use_pair(struct pair *pair);
int count_entries(const char *path);
/* Waits until /proc/self/task has `count` entries. A joined thread is listed a moment longer. */
void await_thread_count(int count);
