/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/monitor/client.h"

#include <errno.h>
#include <netinet/ether.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "control_server.h"
#include "control_sockets.h"
#include "verbs/monitor/telemetry.h"

/* Interfaces of one name in several network namespaces share a prefix. */
#define MAX_INSTANCES 16

/* With a NULL `reply`, the message is discarded. */
static int receive(int server, uint64_t timeout_ns, json_t **reply)
{
	ssize_t length;
	char *text;
	int error;

	if (!control_await_readable(server, host_monotonic_ns() + timeout_ns))
		return -ETIMEDOUT;
	text = malloc(CONTROL_MAX_MESSAGE + 1);
	if (text == NULL)
		return -ENOMEM;
	length = recv(server, text, CONTROL_MAX_MESSAGE, 0);
	error = length > 0 ? 0 : -ECONNRESET;
	if (error == 0 && reply != NULL) {
		text[length] = '\0';
		error = control_unwrap(text, reply);
	}
	free(text);
	return error;
}

int client_connect(int directory, const char *name, uint64_t timeout_ns)
{
	struct sockaddr_un address = control_socket_address(directory, name);
	int server = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int error;

	if (server < 0)
		return -errno;
	if (connect(server, (struct sockaddr *)&address, sizeof(address)) == 0)
		error = receive(server, timeout_ns, NULL);
	else /* EAGAIN: a stopped server's backlog is full. */
		error = errno == EAGAIN ? -ETIMEDOUT : -errno;
	if (error == 0)
		return server;
	close(server);
	return error;
}

int client_ask(int server, const char *request, uint64_t timeout_ns, json_t **reply)
{
	if (send(server, request, strlen(request), MSG_NOSIGNAL) < 0)
		return -ECONNRESET;
	return receive(server, timeout_ns, reply);
}

/* A name from --name is one process's own, so the owner may have another. */
static void find_name(int server, const struct dev_config *config, uint64_t timeout_ns, char *name)
{
	const char *known = config->port.name;
	json_t *names = NULL;

	if (!dev_config_is_via(config)) {
		client_ask(server, "/rdma/list", timeout_ns, &names);
		known = json_string_value(json_array_get(names, 0)) ?: "";
	}
	snprintf(name, UROCE_NAME_LENGTH, "%s", known);
	json_decref(names);
}

static bool has_device(int server, const struct dev_config *config, uint64_t timeout_ns, char *name)
{
	char request[sizeof("/rdma/info,") + UROCE_NAME_LENGTH];
	struct ether_addr mac;
	json_t *info = NULL;
	const char *text;
	bool has;

	find_name(server, config, timeout_ns, name);
	snprintf(request, sizeof(request), "/rdma/info,%s", name);
	client_ask(server, request, timeout_ns, &info);
	text = json_string_value(json_object_get(info, "mac"));
	has = text != NULL && ether_aton_r(text, &mac) != NULL;
	/* With --eal, only the owner knows the MAC. */
	if (config->runs_on_interface || dev_config_is_via(config))
		has = has && memcmp(&mac, config->mac, sizeof(mac)) == 0;
	json_decref(info);
	return has;
}

int client_connect_to_owner(const struct dev_config *config, uint64_t timeout_ns,
			    char device[UROCE_NAME_LENGTH])
{
	char prefix[NAME_MAX];
	int result = -ESRCH;
	int directory;

	telemetry_find_prefix(config, prefix);
	directory = control_find_prefix(prefix);
	if (directory < 0)
		return result;
	for (unsigned int instance = 0; instance < MAX_INSTANCES && result < 0; instance++) {
		char name[sizeof(TELEMETRY_SOCKET ":4294967295")];
		int server;

		snprintf(name, sizeof(name), instance == 0 ? "%s" : "%s:%u", TELEMETRY_SOCKET,
			 instance);
		server = client_connect(directory, name, timeout_ns);
		if (server == -ETIMEDOUT ||
		    (server >= 0 && has_device(server, config, timeout_ns, device)))
			result = server;
		else if (server >= 0)
			close(server);
	}
	close(directory);
	return result;
}
