/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Serves the command table in telemetry's protocol, for a library in another's program. There,
 * DPDK's own server would print, hand its sockets on to children, let a child's exit remove them,
 * and wait at its start for a stopped process with the same prefix.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/thread.h"
#include "control.h"

#define CONTROL_MAX_CLIENTS 32
/* While all places are taken, a client that makes no progress for so long loses its own. */
#define CONTROL_STALL_US 100000

struct control_server {
	const struct control *control;
	int listener;
	struct thread thread;
	atomic_bool is_stopping;
	void (*note_error)(int error);
	pthread_mutex_t closing; /* so that a socket's number means that socket */
	struct control_client {
		struct control_server *server;
		struct thread thread;
		bool has_thread;	     /* that is yet to be joined */
		atomic_int socket;	     /* or -1 */
		_Atomic uint64_t idle_since; /* UINT64_MAX while its request runs */
	} clients[CONTROL_MAX_CLIENTS];
};

/* Waits out a lack of descriptors or memory, and tells `note_error` of it. -1: another error,
 * or `is_stopping`, which may be NULL. */
int control_accept(int listener, void (*note_error)(int error), const atomic_bool *is_stopping);

/* Listens in the place of any socket of that name. The server and `control` last until it stops. */
int control_server_start(struct control_server *server, const struct control *control,
			 int directory, const char *name, void (*note_error)(int error));
/* Hangs up on all clients, and waits for the requests that are running. Leaves the socket's file.
 */
void control_server_stop(struct control_server *server);
/* In the child of a fork, which has none of its threads. */
void control_server_atfork_child(struct control_server *server);

#define CONTROL_SOCKET_NAME_LENGTH 24

/* What a process of a shared device calls its socket in the device's directory. */
const char *control_socket_name(unsigned int process, char name[CONTROL_SOCKET_NAME_LENGTH]);
