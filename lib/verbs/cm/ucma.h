/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The stand-in for the kernel's /dev/infiniband/rdma_cm, which Linux calls ucma. The real librdmacm
 * opens that file for each event channel, and writes its commands to it. shim/rdmacm.c leads those
 * calls here. Each function returns a negative errno on failure.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns a descriptor that is readable while the channel has events. */
int ucma_open(void);
bool ucma_is_open(int descriptor);
/* Destroys the channel's ids. Returns false if the descriptor is not a channel's. */
bool ucma_close(int descriptor);

/* Whether the bytes have the form of a command. Safe in a signal handler. */
bool ucma_is_command(const void *data, size_t size);
/* It is a cancellation point only where it waits for an event. */
int ucma_execute(int descriptor, const void *data);

/* A fork holds this lock, after those of the engines. */
void ucma_lock_handles(void);
void ucma_unlock_handles(void);
