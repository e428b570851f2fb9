/* SPDX-License-Identifier: BSD-3-Clause */
/* What the plugin's files call in each other. */
#pragma once

#include <stdio.h>

#include "verbs/dpdk/plugin.h"

#define port_fail(error, result, ...) (snprintf(error, PORT_ERROR_LENGTH, __VA_ARGS__), (result))

/*
 * Starts EAL with options that white space separates, and finds its one port. The calling thread
 * is pinned, and becomes the main lcore.
 */
int eal_start(const char *options, uint16_t *port, char error[PORT_ERROR_LENGTH]);
/* The first error that EAL or a driver has logged, or "". */
const char *eal_first_error(void);

/* quirks.c */
void quirks_set_wait_for_step(void (*wait)(void));
/* While this is on, clients of a socket that a driver listens on wait to be accepted. */
void quirks_delay_accept(bool is_delayed);
/* For a probe: drivers bind their sockets to made-up names, so no client finds or disturbs them. */
void quirks_hide_sockets(void);
/* Removes the file of the socket that the port listens on. */
void quirks_at_exit(void);
