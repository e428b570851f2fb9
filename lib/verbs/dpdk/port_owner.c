/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/dpdk/port_owner.h"

#include <errno.h>
#include <netinet/ether.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "control_reply.h"
#include "control_server.h"
#include "control_sockets.h"
#include "uroce_times.h"

#define INFO_PATH "/rdma/info"
/* Interfaces of one name in several network namespaces share a prefix. */
#define MAX_INSTANCES 16

static int connect_to(int directory, unsigned int instance)
{
	const struct timeval timeout = {.tv_usec = PORT_OWNER_TIMEOUT_US};
	int client = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	char name[sizeof(TELEMETRY_SOCKET ":4294967295")];
	struct sockaddr_un address;

	if (client < 0)
		return -1;
	snprintf(name, sizeof(name), instance == 0 ? "%s" : "%s:%u", TELEMETRY_SOCKET, instance);
	address = control_socket_address(directory, name);
	setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	setsockopt(client, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	if (connect(client, (struct sockaddr *)&address, sizeof(address)) == 0)
		return client;
	close(client);
	return -1;
}

/* NULL if the server does not answer. */
static json_t *request_info(int client, const char *device)
{
	char request[sizeof(INFO_PATH ",") + UROCE_NAME_LENGTH];
	char *text = malloc(CONTROL_MAX_MESSAGE);
	json_t *reply = NULL;
	ssize_t length;

	snprintf(request, sizeof(request), INFO_PATH ",%s", device);
	/* The server first sends its version, which is skipped. */
	if (text != NULL && TEMP_FAILURE_RETRY(recv(client, text, CONTROL_MAX_MESSAGE, 0)) > 0 &&
	    send(client, request, strlen(request), MSG_NOSIGNAL) > 0) {
		length = TEMP_FAILURE_RETRY(recv(client, text, CONTROL_MAX_MESSAGE, 0));
		if (length > 0)
			reply = json_loadb(text, length, 0, NULL);
	}
	free(text);
	return reply;
}

/* False if the reply is about another interface. */
static bool parse_info(const struct dev_config *config, json_t *reply,
		       struct description *description)
{
	json_t *info = json_object_get(reply, INFO_PATH);
	const char *state = json_string_value(json_object_get(info, "state"));
	const char *text = json_string_value(json_object_get(info, "mac"));
	struct ether_addr mac;

	if (state == NULL || text == NULL || ether_aton_r(text, &mac) == NULL ||
	    memcmp(&mac, config->mac, sizeof(mac)) != 0)
		return false;
	description->up = strcmp(state, "up") == 0;
	description->roce_mtu = control_get_number(info, "roce_mtu");
	return true;
}

void port_owner_describe(const struct dev_config *config, struct description *description)
{
	int directory = control_find_prefix(config->interface);
	bool is_found = false;

	if (directory < 0)
		return;
	for (unsigned int instance = 0; instance < MAX_INSTANCES && !is_found; instance++) {
		int client = connect_to(directory, instance);
		json_t *reply;

		if (client < 0)
			continue;
		reply = request_info(client, config->name);
		close(client);
		is_found = parse_info(config, reply, description);
		json_decref(reply);
	}
	close(directory);
}
