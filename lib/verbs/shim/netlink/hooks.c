/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The hooks that stand in for the kernel's RDMA netlink. A program gets a netlink socket of
 * NETLINK_USERSOCK, which has no kernel end. So its requests fail with ECONNREFUSED, and the hooks
 * on sending answer them. request.h has a map of the folder.
 */
#include <errno.h>
#include <linux/netlink.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "verbs/shim/interpose.h"
#include "verbs/shim/netlink/delivery.h"

/* Only for a send that was refused, so the kernel has checked that `to` is readable. */
static bool is_rdma_request(int descriptor, const struct sockaddr_nl *to, socklen_t to_length)
{
	socklen_t length = sizeof(int);
	struct sockaddr_nl peer = {0};
	int protocol;

	if (to == NULL || to_length == 0) {
		to = &peer;
		to_length = sizeof(peer);
		if (getpeername(descriptor, (struct sockaddr *)&peer, &to_length) != 0)
			return false;
	}
	return to_length >= sizeof(*to) && to->nl_family == AF_NETLINK && to->nl_pid == 0 &&
	       getsockopt(descriptor, SOL_SOCKET, SO_PROTOCOL, &protocol, &length) == 0 &&
	       protocol == NETLINK_USERSOCK;
}

static ssize_t after_refusal(int descriptor, const void *to, socklen_t to_length,
			     const struct iovec *parts, size_t count)
{
	if (is_rdma_request(descriptor, to, to_length))
		return netlink_serve(descriptor, parts, count);
	errno = ECONNREFUSED;
	return -1;
}

INTERPOSE(int, socket, (int domain, int type, int protocol))
{
	bool is_rdma = domain == AF_NETLINK && protocol == NETLINK_RDMA;

	return NEXT(socket)(domain, type, is_rdma ? NETLINK_USERSOCK : protocol);
}

/* The linker sends this library's own calls here (--wrap), so that they never make an rsocket. */
typeof(socket) __wrap_socket;
int __wrap_socket(int domain, int type, int protocol)
{
	return (int)syscall(SYS_socket, domain, type, protocol);
}

INTERPOSE(ssize_t, send, (int descriptor, const void *data, size_t size, int flags))
{
	ssize_t sent = NEXT(send)(descriptor, data, size, flags);

	if (sent >= 0 || errno != ECONNREFUSED)
		return sent;
	return after_refusal(descriptor, NULL, 0, &(struct iovec){(void *)data, size}, 1);
}

INTERPOSE(ssize_t, sendto,
	  (int descriptor, const void *data, size_t size, int flags, const struct sockaddr *to,
	   socklen_t length))
{
	ssize_t sent = NEXT(sendto)(descriptor, data, size, flags, to, length);

	if (sent >= 0 || errno != ECONNREFUSED)
		return sent;
	return after_refusal(descriptor, to, length, &(struct iovec){(void *)data, size}, 1);
}

INTERPOSE(ssize_t, sendmsg, (int descriptor, const struct msghdr *message, int flags))
{
	ssize_t sent = NEXT(sendmsg)(descriptor, message, flags);

	if (sent >= 0 || errno != ECONNREFUSED)
		return sent;
	return after_refusal(descriptor, message->msg_name, message->msg_namelen, message->msg_iov,
			     message->msg_iovlen);
}
