/* SPDX-License-Identifier: BSD-3-Clause */
/* A client of another process's telemetry socket. */
#pragma once

#include <jansson.h>

#include "verbs/device/config.h"

/* Returns a socket on which the server has greeted. -ETIMEDOUT: no greeting came in time. */
int client_connect(int directory, const char *name, uint64_t timeout_ns);
/*
 * Returns a socket to the process that has the device's DPDK port: the one with --iface or --eal,
 * or the application behind --via. `device` gets its name for the device. -ESRCH: there is none.
 */
int client_connect_to_owner(const struct dev_config *config, uint64_t timeout_ns,
			    char device[UROCE_NAME_LENGTH]);
/* `*reply` may be a command's error reply. -ENOSYS: the server has no such command. */
int client_ask(int server, const char *request, uint64_t timeout_ns, json_t **reply);
