/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/thread.h"
#include "call.h"
#include "control_server.h"

#define SHORTAGE_PAUSE_US 100000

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

/* Takes `text`. */
static bool send_text(int socket, char *text)
{
	bool sent = text != NULL && send(socket, text, strlen(text), MSG_NOSIGNAL) > 0;

	free(text);
	return sent;
}

static void hang_up(struct control_client *client)
{
	int socket = atomic_exchange(&client->socket, -1);

	if (socket >= 0)
		close(socket);
}

/* A client that gave up while we were stopped takes no greeting, so its request is not run. */
static void *serve(void *argument)
{
	struct control_client *client = argument;
	char request[CONTROL_CUT_REQUEST + 1];
	json_t *greeting = control_greeting();
	char *text = control_format_json(greeting);
	ssize_t length;

	json_decref(greeting);
	while (send_text(client->socket, text) &&
	       (length = recv(client->socket, request, CONTROL_CUT_REQUEST, 0)) > 0) {
		request[length] = '\0';
		text = control_respond(client->server->control, request);
	}
	hang_up(client);
	return NULL;
}

/* Each has a thread, since its request may wait for another process, which may be asking us. */
static void admit(struct control_server *server, int socket)
{
	for (unsigned int i = 0; i < CONTROL_MAX_CLIENTS; i++) {
		struct control_client *client = &server->clients[i];
		pthread_t thread;

		if (client->socket >= 0)
			continue;
		client->socket = socket;
		if (thread_start(&thread, "uroce-client", serve, client) == 0)
			pthread_detach(thread);
		else
			hang_up(client);
		return;
	}
	close(socket);
}

static void *listen_for_ever(void *argument)
{
	struct control_server *server = argument;

	for (;;) {
		int socket = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);

		if (socket >= 0)
			admit(server, socket);
		else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS)
			usleep(SHORTAGE_PAUSE_US);
		else if (errno != EINTR && errno != ECONNABORTED)
			return NULL;
	}
}

int control_server_start(struct control_server *server, const struct control *control,
			 int directory, const char *name)
{
	struct sockaddr_un address = control_socket_address(directory, name);
	pthread_t thread;
	int error;

	server->control = control;
	for (unsigned int i = 0; i < CONTROL_MAX_CLIENTS; i++)
		server->clients[i] = (struct control_client){server, -1};
	server->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (server->listener < 0)
		return -errno;
	unlinkat(directory, name, 0);
	if (fchmod(server->listener, 0600) != 0 ||
	    bind(server->listener, (struct sockaddr *)&address, sizeof(address)) != 0 ||
	    listen(server->listener, SOMAXCONN) != 0)
		error = -errno;
	else if ((error = thread_start(&thread, "uroce-telemetry", listen_for_ever, server)) == 0)
		return -pthread_detach(thread);
	close(server->listener);
	unlinkat(directory, name, 0);
	return error;
}

void control_server_disown(struct control_server *server)
{
	close(server->listener);
	for (unsigned int i = 0; i < CONTROL_MAX_CLIENTS; i++)
		hang_up(&server->clients[i]);
}
