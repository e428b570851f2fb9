/* SPDX-License-Identifier: BSD-3-Clause */
/* The telemetry server of a verbs process: a thread that listens, and a thread for each client. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/host.h"
#include "base/thread.h"
#include "call.h"
#include "control_server.h"
#include "uroce_times.h"

/* How often the listener tries again without descriptors or memory, and without a free slot. */
#define SHORTAGE_RETRY_US 100000
#define SLOT_RETRY_US 1000

static uint64_t now_us(void)
{
	return host_monotonic_ns() / NS_PER_US;
}

static void count_error(const struct control_server *server, int error)
{
	uroce_device_count_error(server->control->devices[0], error);
}

/* Sends and frees `text`. NULL means that there was no memory for a reply. */
static bool send_text(struct control_client *client, char *text)
{
	const char *reply = text ?: "{\"/\":" CONTROL_NO_MEMORY_REPLY "}";
	bool sent;

	if (text == NULL)
		count_error(client->server, -ENOMEM);
	client->idle_since_us = now_us();
	sent = send(client->socket, reply, strlen(reply), MSG_NOSIGNAL) > 0;
	free(text);
	return sent;
}

static void close_socket(struct control_client *client)
{
	int socket = atomic_exchange(&client->socket, -1);

	if (socket >= 0)
		close(socket);
}

static void hang_up(struct control_client *client)
{
	pthread_mutex_t *close_lock = &client->server->close_lock;

	pthread_mutex_lock(close_lock);
	close_socket(client);
	pthread_mutex_unlock(close_lock);
}

/*
 * A client may have timed out and left while this process was stopped. Sending the hello then
 * fails, so that client's request is not run late.
 */
static void *serve_client(void *argument)
{
	struct control_client *client = argument;
	char request[CONTROL_REQUEST_LIMIT + 1];
	json_t *hello = control_hello();
	char *text = hello != NULL ? control_format_json(hello) : NULL;

	json_decref(hello);
	while (send_text(client, text)) {
		ssize_t length = recv(client->socket, request, CONTROL_REQUEST_LIMIT, 0);

		if (length <= 0)
			break;
		client->idle_since_us = UINT64_MAX;
		request[length] = '\0';
		text = control_respond(client->server->control, request);
	}
	hang_up(client);
	return NULL;
}

/* A free slot. If there is none, returns NULL and may hang up on the client idle for longest. */
static struct control_client *find_client_slot(struct control_server *server)
{
	struct control_client *idlest = server->clients;

	for (unsigned int i = 0; i < CONTROL_MAX_CLIENTS; i++) {
		if (server->clients[i].socket < 0)
			return &server->clients[i];
		if (server->clients[i].idle_since_us < idlest->idle_since_us)
			idlest = &server->clients[i];
	}
	pthread_mutex_lock(&server->close_lock);
	if (idlest->idle_since_us < now_us() - TELEMETRY_IDLE_TIMEOUT_US)
		shutdown(idlest->socket, SHUT_RDWR);
	pthread_mutex_unlock(&server->close_lock);
	return NULL;
}

static void join_client(struct control_client *client)
{
	if (client->has_thread)
		thread_join(&client->thread);
	client->has_thread = false;
}

/* Each client has a thread, since a request may wait for a process that is asking this one. */
static void start_client(struct control_server *server, int socket)
{
	struct control_client *client = find_client_slot(server);

	while (client == NULL) {
		usleep(SLOT_RETRY_US);
		client = find_client_slot(server);
	}
	join_client(client);
	client->idle_since_us = UINT64_MAX;
	client->socket = socket;
	client->has_thread =
		thread_start(&client->thread, "uroce-client", serve_client, client) == 0;
	if (!client->has_thread) {
		count_error(server, -ENOMEM);
		hang_up(client);
	}
}

static void *accept_clients(void *argument)
{
	struct control_server *server = argument;

	while (!server->is_stopping) {
		int socket = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);

		if (socket >= 0) {
			start_client(server, socket);
		} else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM ||
			   errno == ENOBUFS) {
			count_error(server, -errno);
			usleep(SHORTAGE_RETRY_US);
		} else if (errno != EINTR && errno != ECONNABORTED) {
			break;
		}
	}
	return NULL;
}

int control_server_start(struct control_server *server, const struct control *control,
			 int directory, const char *name)
{
	struct sockaddr_un address = control_socket_address(directory, name);
	int error;

	server->control = control;
	server->is_stopping = false;
	pthread_mutex_init(&server->close_lock, NULL);
	for (unsigned int i = 0; i < CONTROL_MAX_CLIENTS; i++)
		server->clients[i] = (struct control_client){.server = server, .socket = -1};
	server->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (server->listener < 0)
		return -errno;
	unlinkat(directory, name, 0);
	if (fchmod(server->listener, 0600) != 0 ||
	    bind(server->listener, (struct sockaddr *)&address, sizeof(address)) != 0 ||
	    listen(server->listener, SOMAXCONN) != 0)
		error = -errno;
	else
		error = thread_start(&server->thread, "uroce-telemetry", accept_clients, server);
	if (error == 0)
		return 0;
	close(server->listener);
	unlinkat(directory, name, 0);
	return error;
}

static void shut_clients_down(struct control_server *server)
{
	pthread_mutex_lock(&server->close_lock);
	for (unsigned int i = 0; i < CONTROL_MAX_CLIENTS; i++)
		if (server->clients[i].socket >= 0)
			shutdown(server->clients[i].socket, SHUT_RDWR);
	pthread_mutex_unlock(&server->close_lock);
}

void control_server_stop(struct control_server *server)
{
	server->is_stopping = true;
	/* If the program has closed the listener's descriptor, nothing can wake the thread. */
	if (shutdown(server->listener, SHUT_RDWR) != 0)
		return;
	/* The listening thread may be waiting for a slot, and may then start one more client. */
	shut_clients_down(server);
	thread_join(&server->thread);
	shut_clients_down(server);
	for (unsigned int i = 0; i < CONTROL_MAX_CLIENTS; i++)
		join_client(&server->clients[i]);
	close(server->listener);
}

void control_server_atfork_child(struct control_server *server)
{
	close(server->listener);
	for (unsigned int i = 0; i < CONTROL_MAX_CLIENTS; i++)
		close_socket(&server->clients[i]);
}
