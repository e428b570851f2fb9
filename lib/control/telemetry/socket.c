/* SPDX-License-Identifier: BSD-3-Clause */
/* Naming a telemetry socket, and waiting on one. */
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "control_server.h"
#include "control_sockets.h"

const char *control_socket_name(unsigned int process, char name[CONTROL_SOCKET_NAME_LENGTH])
{
	snprintf(name, CONTROL_SOCKET_NAME_LENGTH, "process.%u", process);
	return name;
}

/* The path leads through the descriptor, since the directory's own may be too long for sun_path. */
struct sockaddr_un control_socket_address(int directory, const char *name)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/thread-self/fd/%d/%s",
		 directory, name);
	return address;
}

bool control_await_readable(int socket, uint64_t deadline)
{
	int ready;

	do {
		uint64_t now = host_monotonic_ns();
		int timeout_ms = now < deadline ? (int)((deadline - now) / NS_PER_MS) + 1 : 0;

		ready = poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, timeout_ms);
	} while (ready < 0 && errno == EINTR);
	return ready > 0;
}
