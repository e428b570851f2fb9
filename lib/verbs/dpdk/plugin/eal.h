/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include <stdio.h>

#include "verbs/dpdk/plugin.h"

#define port_fail(error, result, ...) (snprintf(error, PORT_ERROR_LENGTH, __VA_ARGS__), (result))

/*
 * Starts EAL with options that white space separates, and finds its one port. The calling thread
 * is pinned, and becomes the main lcore.
 */
int eal_start(const char *options, uint16_t *port, char error[PORT_ERROR_LENGTH]);
/* What EAL or a driver first complained of, or "". */
const char *eal_complaint(void);

/* quirks.c */
void quirks_set_await(void (*await_engine)(void));
/* While they are held, clients of a socket that a driver listens on wait to be accepted. */
void quirks_hold_clients(bool held);
/* For a probe: no client finds the sockets that a driver listens on, and none is in its way. */
void quirks_hide_sockets(void);
/* Removes the file of the socket that the port listens on. */
void quirks_leave(void);
