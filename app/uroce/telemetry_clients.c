/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DPDK's telemetry binds to this accept. Its listener would end for good at a lack of descriptors,
 * and would turn everybody away for as long as ten clients don't read their replies.
 */
#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_interrupts.h>

#include "control_server.h"
#include "lcores.h"

#define DPDK_MAX_CLIENTS 10
#define LOOK_US 1000

/* DPDK closes the socket without telling us, and then its number may be another file's. */
struct client {
	int socket;
	ino_t inode;
};

static _Thread_local struct client clients[DPDK_MAX_CLIENTS];

static ino_t inode_of(int descriptor)
{
	struct stat status;

	return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

static struct client *free_place(void)
{
	for (struct client *client = clients; client < clients + DPDK_MAX_CLIENTS; client++)
		if (client->inode == 0 || inode_of(client->socket) != client->inode)
			return client;
	return NULL;
}

static bool has_unread_reply(const struct client *client)
{
	int bytes = 0;

	return ioctl(client->socket, SIOCOUTQ, &bytes) == 0 && bytes != 0;
}

static void hang_up(const struct client *client)
{
	int copy = fcntl(client->socket, F_DUPFD_CLOEXEC, 0);

	if (copy < 0)
		return;
	if (inode_of(copy) == client->inode)
		shutdown(copy, SHUT_RDWR);
	close(copy);
}

/* Watches them for a while, and hangs up on those that had a reply waiting at each look. */
static bool dismiss_stalled(void)
{
	unsigned int stalled = (1U << DPDK_MAX_CLIENTS) - 1;

	for (unsigned int us = 0; us < CONTROL_STALL_US && stalled != 0; us += LOOK_US) {
		for (unsigned int i = 0; i < DPDK_MAX_CLIENTS; i++)
			stalled &= ~((unsigned int)!has_unread_reply(&clients[i]) << i);
		usleep(LOOK_US);
	}
	for (unsigned int i = 0; i < DPDK_MAX_CLIENTS; i++)
		if (stalled >> i & 1)
			hang_up(&clients[i]);
	return stalled != 0;
}

static void admit(int socket)
{
	struct client *place = free_place();

	if (place == NULL && dismiss_stalled()) {
		for (unsigned int us = 0; us < 10 * CONTROL_STALL_US && free_place() == NULL;
		     us += LOOK_US)
			usleep(LOOK_US);
		/* DPDK counts a client out after it has closed the socket. */
		usleep(10 * LOOK_US);
	}
	place = place ?: free_place();
	if (place != NULL)
		*place = (struct client){socket, inode_of(socket)};
}

static bool is_telemetry(int listener)
{
	int type = 0;

	getsockopt(listener, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)});
	/* memif's has the same type. */
	return type == SOCK_SEQPACKET && !rte_thread_is_intr();
}

int accept(int listener, __SOCKADDR_ARG address, socklen_t *restrict length)
{
	int socket;

	if (!is_telemetry(listener))
		return accept4(listener, address, length, 0);
	socket = control_accept(listener, lcores_note_error, NULL);
	if (socket >= 0)
		admit(socket);
	return socket;
}
