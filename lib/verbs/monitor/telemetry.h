/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A running device's telemetry socket. On the local device, the other processes use it too. The
 * program runs all the same if the socket can't be made. Call these without the engine lock.
 */
#pragma once

#include "control_server.h"
#include "verbs/monitor/resources.h"
#include "verbs/monitor/socket_link.h"

struct dev_config;
struct verbs_device;

struct telemetry {
	struct control control;
	struct control_server server;
	struct socket_link link;
	struct resources resources;
	int socket_directory;
	char socket_name[CONTROL_SOCKET_NAME_LENGTH];
	bool has_link;
	bool is_listening;
};

/* The name that `dpdk-telemetry.py -f` takes for the device. */
void telemetry_find_prefix(const struct dev_config *config, char prefix[NAME_MAX]);

/* Once the progress thread runs. */
void telemetry_start(struct verbs_device *dev);
void telemetry_stop(struct verbs_device *dev);
void telemetry_atfork_child(struct verbs_device *dev);
