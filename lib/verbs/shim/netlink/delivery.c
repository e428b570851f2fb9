/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A socket's buffer holds only a few dozen messages, and a program reads none until its send has
 * returned. So a thread sends the rest of a long reply, as the program makes room.
 */
#include "verbs/shim/netlink/delivery.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/thread.h"
#include "verbs/shim/netlink/request.h"

/* How often a waiting thread looks whether the program has closed its socket. */
#define CLOSE_CHECK_US 20000

struct delivery {
	struct buffer messages;
	size_t sent; /* bytes */
	struct sockaddr_nl to;
	int descriptor; /* the program's */
	/* With a thread. */
	int socket; /* its own, on which it can wait although the program's does not block */
	int copy;   /* keeps a new socket from getting the address, and so the rest of the reply */
	struct thread thread;
	pid_t pid;
	struct delivery *next_finished;
};

/* Deliveries whose threads are yet to be joined. */
static struct delivery *_Atomic finished;

/* Sends each message as a datagram. */
static int send_rest(struct delivery *delivery, int descriptor, int flags)
{
	while (delivery->sent < delivery->messages.length) {
		struct nlmsghdr *message = buffer_at(&delivery->messages, delivery->sent);

		message->nlmsg_pid = delivery->to.nl_pid;
		if (TEMP_FAILURE_RETRY(sendto(descriptor, message, message->nlmsg_len, flags,
					      (struct sockaddr *)&delivery->to,
					      sizeof(delivery->to))) < 0)
			return -errno;
		delivery->sent += NLMSG_ALIGN(message->nlmsg_len);
	}
	return 0;
}

static bool program_has_socket(const struct delivery *delivery)
{
	struct stat theirs;
	struct stat ours;

	return fstat(delivery->descriptor, &theirs) == 0 && fstat(delivery->copy, &ours) == 0 &&
	       theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
}

static void *deliver_rest(void *argument)
{
	struct delivery *delivery = argument;

	while (send_rest(delivery, delivery->socket, 0) == -EAGAIN && program_has_socket(delivery))
		continue;
	close(delivery->socket);
	close(delivery->copy);
	buffer_free(&delivery->messages);
	delivery->next_finished = finished;
	while (!atomic_compare_exchange_weak(&finished, &delivery->next_finished, delivery))
		continue;
	return NULL;
}

static void join_finished(void)
{
	struct delivery *next;

	for (struct delivery *old = atomic_exchange(&finished, NULL); old != NULL; old = next) {
		next = old->next_finished;
		/* The child of a fork has none of its parent's threads. */
		if (old->pid == getpid())
			thread_join(&old->thread);
		free(old);
	}
}

/* Netlink reports any lack of room for a reply as ENOBUFS. */
static int start_thread(struct delivery *delivery)
{
	const struct timeval timeout = {.tv_usec = CLOSE_CHECK_US};

	delivery->pid = getpid();
	delivery->copy = fcntl(delivery->descriptor, F_DUPFD_CLOEXEC, 0);
	if (delivery->copy < 0)
		return -ENOBUFS;
	delivery->socket = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_USERSOCK);
	if (delivery->socket < 0)
		goto close_copy;
	setsockopt(delivery->socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	if (thread_start(&delivery->thread, "uroce-netlink", deliver_rest, delivery) == 0)
		return 0;
	close(delivery->socket);
close_copy:
	close(delivery->copy);
	return -ENOBUFS;
}

static bool wants_error_text(int descriptor)
{
	socklen_t length = sizeof(int);
	int is_on = 0;

	getsockopt(descriptor, SOL_NETLINK, NETLINK_EXT_ACK, &is_on, &length);
	return is_on != 0;
}

static int answer_datagram(int descriptor, const struct buffer *datagram, struct buffer *replies)
{
	bool with_text = wants_error_text(descriptor);
	int rest = (int)datagram->length;
	int error = datagram->error;

	for (const struct nlmsghdr *message = buffer_at(datagram, 0);
	     error == 0 && NLMSG_OK(message, rest); message = NLMSG_NEXT(message, rest))
		error = request_answer(message, with_text, replies);
	return error;
}

/* Frees `delivery`, unless a thread has taken it over. */
static int deliver(struct delivery *delivery, const struct buffer *datagram)
{
	int descriptor = delivery->descriptor;
	socklen_t length = sizeof(delivery->to);
	int error = answer_datagram(descriptor, datagram, &delivery->messages);

	/* Sending the request has given the socket an address. */
	if (error == 0 && getsockname(descriptor, (struct sockaddr *)&delivery->to, &length) != 0)
		error = -errno;
	delivery->to.nl_groups = 0;
	if (error == 0)
		error = send_rest(delivery, descriptor, MSG_DONTWAIT);
	if (error == -EAGAIN) {
		error = start_thread(delivery);
		if (error == 0)
			return 0;
	}
	buffer_free(&delivery->messages);
	free(delivery);
	return error;
}

ssize_t netlink_serve(int descriptor, const struct iovec *parts, size_t count)
{
	UNCANCELLABLE;
	struct delivery *delivery = calloc(1, sizeof(*delivery));
	struct buffer datagram = {0};
	ssize_t length;
	int error;

	if (delivery == NULL)
		return -1;
	join_finished();
	for (size_t i = 0; i < count; i++)
		buffer_append(&datagram, parts[i].iov_base, parts[i].iov_len);
	length = (ssize_t)datagram.length;
	delivery->descriptor = descriptor;
	error = deliver(delivery, &datagram);
	buffer_free(&datagram);
	return error == 0 ? length : fail_with_minus_one(error);
}
