/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Serves the command table in telemetry's protocol, for a library in another's program. There,
 * DPDK's own server would print, hand its sockets on to children, let a child's exit remove them,
 * and wait at its start for a stopped process with the same prefix.
 */
#pragma once

#include <stdatomic.h>

#include "control.h"

#define CONTROL_MAX_CLIENTS 32

struct control_server {
	const struct control *control;
	int listener;
	struct control_client {
		struct control_server *server;
		atomic_int socket; /* or -1 */
	} clients[CONTROL_MAX_CLIENTS];
};

/* Listens in the place of any socket of that name. The server and `control` last from then on. */
int control_server_start(struct control_server *server, const struct control *control,
			 int directory, const char *name);
/* In the child of a fork, which has none of its threads. */
void control_server_disown(struct control_server *server);

#define CONTROL_SOCKET_NAME_LENGTH 24

/* What a process of a shared device calls its socket in the device's directory. */
const char *control_socket_name(unsigned int process, char name[CONTROL_SOCKET_NAME_LENGTH]);
