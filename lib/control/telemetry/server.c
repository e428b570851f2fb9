/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/host.h"
#include "base/thread.h"
#include "commands/call.h"
#include "control_server.h"

#define SHORTAGE_PAUSE_US 100000
#define CROWD_PAUSE_US 1000

const char *control_socket_name(unsigned int process, char name[CONTROL_SOCKET_NAME_LENGTH])
{
	snprintf(name, CONTROL_SOCKET_NAME_LENGTH, "process.%u", process);
	return name;
}

/* By way of the descriptor, since a directory's path may be too long for an address. */
struct sockaddr_un control_socket_address(int directory, const char *name)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/thread-self/fd/%d/%s",
		 directory, name);
	return address;
}

static uint64_t now_us(void)
{
	return host_monotonic_ns() / NS_PER_US;
}

/* Takes `text`, which is NULL if there was no memory for it. */
static bool send_text(struct control_client *client, char *text)
{
	const char *reply = text ?: "{\"/\":" CONTROL_NO_MEMORY_REPLY "}";
	bool sent;

	if (text == NULL)
		client->server->note_error(-ENOMEM);
	client->idle_since = now_us();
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
	pthread_mutex_t *closing = &client->server->closing;

	pthread_mutex_lock(closing);
	close_socket(client);
	pthread_mutex_unlock(closing);
}

/* A client that gave up while we were stopped takes no greeting, so its request is not run. */
static void *serve(void *argument)
{
	struct control_client *client = argument;
	char request[CONTROL_CUT_REQUEST + 1];
	json_t *greeting = control_greeting();
	char *text = greeting != NULL ? control_format_json(greeting) : NULL;
	ssize_t length;

	json_decref(greeting);
	while (send_text(client, text) &&
	       (length = recv(client->socket, request, CONTROL_CUT_REQUEST, 0)) > 0) {
		client->idle_since = UINT64_MAX;
		request[length] = '\0';
		text = control_respond(client->server->control, request);
	}
	hang_up(client);
	return NULL;
}

/* NULL if all are taken. Then the client that has been idle for longest may have to leave. */
static struct control_client *find_place(struct control_server *server)
{
	struct control_client *idlest = server->clients;

	for (unsigned int i = 0; i < CONTROL_MAX_CLIENTS; i++) {
		if (server->clients[i].socket < 0)
			return &server->clients[i];
		if (server->clients[i].idle_since < idlest->idle_since)
			idlest = &server->clients[i];
	}
	pthread_mutex_lock(&server->closing);
	if (idlest->idle_since < now_us() - CONTROL_STALL_US)
		shutdown(idlest->socket, SHUT_RDWR);
	pthread_mutex_unlock(&server->closing);
	return NULL;
}

static void join(struct control_client *client)
{
	if (client->has_thread)
		thread_join(&client->thread);
	client->has_thread = false;
}

/* Each has a thread, since its request may wait for another process, which may be asking us. */
static void admit(struct control_server *server, int socket)
{
	struct control_client *client;

	while ((client = find_place(server)) == NULL)
		usleep(CROWD_PAUSE_US);
	join(client);
	client->idle_since = UINT64_MAX;
	client->socket = socket;
	client->has_thread = thread_start(&client->thread, "uroce-client", serve, client) == 0;
	if (!client->has_thread) {
		server->note_error(-ENOMEM);
		hang_up(client);
	}
}

int control_accept(int listener, void (*note_error)(int error), const atomic_bool *is_stopping)
{
	while (is_stopping == NULL || !*is_stopping) {
		int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

		if (socket >= 0)
			return socket;
		if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS) {
			note_error(-errno);
			usleep(SHORTAGE_PAUSE_US);
		} else if (errno != EINTR && errno != ECONNABORTED) {
			return -1;
		}
	}
	return -1;
}

static void *accept_clients(void *argument)
{
	struct control_server *server = argument;
	int socket;

	while ((socket = control_accept(server->listener, server->note_error,
					&server->is_stopping)) >= 0)
		admit(server, socket);
	return NULL;
}

int control_server_start(struct control_server *server, const struct control *control,
			 int directory, const char *name, void (*note_error)(int error))
{
	struct sockaddr_un address = control_socket_address(directory, name);
	int error;

	server->control = control;
	server->note_error = note_error;
	server->is_stopping = false;
	pthread_mutex_init(&server->closing, NULL);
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
	else if ((error = thread_start(&server->thread, "uroce-telemetry", accept_clients,
				       server)) == 0)
		return 0;
	close(server->listener);
	unlinkat(directory, name, 0);
	return error;
}

static void shut_clients_down(struct control_server *server)
{
	pthread_mutex_lock(&server->closing);
	for (unsigned int i = 0; i < CONTROL_MAX_CLIENTS; i++)
		if (server->clients[i].socket >= 0)
			shutdown(server->clients[i].socket, SHUT_RDWR);
	pthread_mutex_unlock(&server->closing);
}

void control_server_stop(struct control_server *server)
{
	server->is_stopping = true;
	/* If the program has closed it behind our back, nothing can wake the thread. */
	if (shutdown(server->listener, SHUT_RDWR) != 0)
		return;
	/* The listening thread may be waiting for a place, and may then admit one more. */
	shut_clients_down(server);
	thread_join(&server->thread);
	shut_clients_down(server);
	for (unsigned int i = 0; i < CONTROL_MAX_CLIENTS; i++)
		join(&server->clients[i]);
	close(server->listener);
}

void control_server_atfork_child(struct control_server *server)
{
	close(server->listener);
	for (unsigned int i = 0; i < CONTROL_MAX_CLIENTS; i++)
		close_socket(&server->clients[i]);
}
