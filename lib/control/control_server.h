/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A server of the command table in telemetry's protocol, for the verbs library. In someone else's
 * program DPDK's server would print, leak its sockets to children, let a child's exit remove them,
 * and wait at its start for a stopped process with the same file prefix.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/un.h>

#include "base/thread.h"
#include "control.h"

#define CONTROL_MAX_CLIENTS 32

struct control_server {
	const struct control *control;
	int listener;
	struct thread thread;
	atomic_bool is_stopping;
	pthread_mutex_t close_lock; /* keeps a client's descriptor from being reused */
	struct control_client {
		struct control_server *server;
		struct thread thread;
		bool has_thread;		/* `thread` is yet to be joined */
		atomic_int socket;		/* or -1 */
		_Atomic uint64_t idle_since_us; /* UINT64_MAX while a request runs */
	} clients[CONTROL_MAX_CLIENTS];
};

/*
 * Listens on the socket `name` in `directory`, and replaces any that is there. `server` and
 * `control` must last until control_server_stop. A lack of descriptors or memory is counted on
 * `control`'s first device.
 */
int control_server_start(struct control_server *server, const struct control *control,
			 int directory, const char *name);
/* Hangs up on all clients, and waits for the running requests. The socket's file stays. */
void control_server_stop(struct control_server *server);
/* Closes the sockets in the child of a fork, which has none of the server's threads. */
void control_server_atfork_child(struct control_server *server);

#define CONTROL_SOCKET_NAME_LENGTH 24

/* The name of a process's socket in the local device's runtime directory. */
const char *control_socket_name(unsigned int process, char name[CONTROL_SOCKET_NAME_LENGTH]);
/* The address of the socket `name` in `directory`, which must stay open while it is used. */
struct sockaddr_un control_socket_address(int directory, const char *name);
