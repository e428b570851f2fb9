/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include <pthread.h>

/* A thread that takes no signals, and may run wherever the process could when it started. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);
