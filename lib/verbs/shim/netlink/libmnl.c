/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/shim/netlink/libmnl.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/netlink.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "verbs/shim/netlink/imports.h"

/* libmnl's functions. Its socket and its callbacks are opaque here. */
static int (*real_get_fd)(const void *socket);
static ssize_t (*real_recvfrom)(const void *socket, void *buffer, size_t size);
static int (*real_run2)(const void *buffer, size_t size, unsigned int sequence, unsigned int port,
			void *callback, void *data, const void *controls,
			unsigned int control_count);

/* The message that this thread has received, and that did not fit into `buffer`. */
static _Thread_local struct long_message {
	const void *buffer;
	void *data;
	size_t size;
} held;

/* The length of the next message, if the socket is one of those that we answer. */
static size_t peek_length(int descriptor)
{
	socklen_t length = sizeof(int);
	int protocol = 0;
	ssize_t peeked;

	getsockopt(descriptor, SOL_SOCKET, SO_PROTOCOL, &protocol, &length);
	if (protocol != NETLINK_USERSOCK)
		return 0;
	peeked = recv(descriptor, NULL, 0, MSG_PEEK | MSG_TRUNC);
	return peeked > 0 ? peeked : 0;
}

/* In place of a long message, the buffer gets an error, for a program that parses it by itself. */
static ssize_t hook_recvfrom(const void *socket, void *buffer, size_t size)
{
	size_t length = peek_length(real_get_fd(socket));
	struct {
		struct nlmsghdr header;
		struct nlmsgerr body;
	} stand_in = {{sizeof(stand_in), NLMSG_ERROR, 0, 0, 0}, {.error = -EMSGSIZE}};
	ssize_t received;

	free(held.data);
	held = (struct long_message){0};
	if (length <= size || size < sizeof(stand_in))
		return real_recvfrom(socket, buffer, size);
	held.data = malloc(length);
	received = held.data != NULL ? real_recvfrom(socket, held.data, length) : -1;
	if (received < 0)
		return received;
	held.buffer = buffer;
	held.size = received;
	memcpy(buffer, &stand_in, sizeof(stand_in));
	return sizeof(stand_in);
}

static int hook_run2(const void *buffer, size_t size, unsigned int sequence, unsigned int port,
		     void *callback, void *data, const void *controls, unsigned int control_count)
{
	struct long_message message = held;
	int saved_errno;
	int result;

	if (buffer != message.buffer)
		return real_run2(buffer, size, sequence, port, callback, data, controls,
				 control_count);
	/* The callback may make requests of its own. */
	held = (struct long_message){0};
	result = real_run2(message.data, message.size, sequence, port, callback, data, controls,
			   control_count);
	saved_errno = errno;
	free(message.data);
	errno = saved_errno;
	return result;
}

static int hook_run(const void *buffer, size_t size, unsigned int sequence, unsigned int port,
		    void *callback, void *data)
{
	return hook_run2(buffer, size, sequence, port, callback, data, NULL, 0);
}

static void redirect_program(void)
{
	real_get_fd = (typeof(real_get_fd))dlsym(RTLD_DEFAULT, "mnl_socket_get_fd");
	real_recvfrom = (typeof(real_recvfrom))dlsym(RTLD_DEFAULT, "mnl_socket_recvfrom");
	real_run2 = (typeof(real_run2))dlsym(RTLD_DEFAULT, "mnl_cb_run2");
	if (real_get_fd == NULL || real_recvfrom == NULL || real_run2 == NULL) {
		dlerror();
		return;
	}
	imports_redirect("mnl_cb_run", (void *)hook_run);
	imports_redirect("mnl_cb_run2", (void *)hook_run2);
	imports_redirect("mnl_socket_recvfrom", (void *)hook_recvfrom);
}

void libmnl_allow_long_messages(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, redirect_program);
}
