/* SPDX-License-Identifier: BSD-3-Clause */
/* A telemetry socket as a source. A stopped process costs one timeout, not one for each request. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "control_sockets.h"
#include "source.h"
#include "support.h"
#include "uroce_times.h"

#define RECONNECT_PAUSE_US 2000
#define MAX_REPLY (64 * 1024)
/*
 * A slow request holds one of DPDK's ten client slots until it is answered, even after a hang-up.
 * So only this many are left waiting: for groups other than the default, and in all.
 */
#define MAX_SLOW_GROUPS 6
#define MAX_SLOW 8

/* A request that timed out. It keeps its connection, so that it delays no other request. */
struct slow_request {
	int fd;
	char text[MAX_REQUEST + 1];
};

struct telemetry {
	struct source source;
	struct sockaddr_un address;
	int fd;
	/* The next message on `fd` is of no use: the hello, or a late reply. */
	bool must_discard;
	uint64_t deadline; /* for the next message */
	uint64_t connected_at;
	struct slow_request slow[MAX_SLOW];
	unsigned int slow_count;
};

static void close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

/* The directory that was checked may since have been made anew by another user. */
static bool is_trusted(int fd)
{
	struct ucred peer;

	return geteuid() == 0 ||
	       (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0 &&
		peer.uid == geteuid());
}

/* Connects without waiting. -EAGAIN: the listener's backlog is full. */
static int open_connection(struct telemetry *client)
{
	int result;

	client->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	client->connected_at = host_monotonic_ns();
	if (client->fd < 0)
		return -errno;
	if (connect(client->fd, (struct sockaddr *)&client->address, sizeof(client->address)) != 0)
		result = errno == EAGAIN ? -EAGAIN : -ENODEV;
	else if (is_trusted(client->fd))
		return 0;
	else
		result = -ENODEV;
	close_fd(&client->fd);
	return result;
}

static int receive_message(struct telemetry *client, uint64_t deadline, char text[MAX_REPLY])
{
	ssize_t length;

	if (!control_await_readable(client->fd, deadline))
		return -ETIMEDOUT;
	length = recv(client->fd, text, MAX_REPLY - 1, 0);
	if (length <= 0) {
		close_fd(&client->fd);
		return -ENODEV;
	}
	text[length] = '\0';
	client->must_discard = false;
	return 0;
}

static void start_connecting(struct source *source)
{
	struct telemetry *client = (struct telemetry *)source;

	if (client->fd >= 0 || client->must_discard)
		return;
	client->must_discard = true;
	client->deadline = host_monotonic_ns() + STAT_HELLO_TIMEOUT_NS;
	open_connection(client);
}

/* Receives the message that must be discarded. -EUSERS: DPDK hung up, as on an eleventh client. */
static int try_to_discard(struct telemetry *client, char text[MAX_REPLY])
{
	int result = client->fd < 0 ? open_connection(client) : 0;
	uint64_t grace = client->connected_at + STAT_HELLO_GRACE_NS;

	if (result < 0)
		return result;
	result = receive_message(client, client->deadline > grace ? client->deadline : grace, text);
	return result == -ENODEV ? -EUSERS : result;
}

/* Gets a connection whose next message will be the reply to a new request. */
static int get_idle_connection(struct telemetry *client, char text[MAX_REPLY])
{
	start_connecting(&client->source);
	while (client->must_discard) {
		int result = try_to_discard(client, text);

		if (result == -ENODEV)
			client->must_discard = false;
		if ((result != -EAGAIN && result != -EUSERS) ||
		    host_monotonic_ns() >= client->deadline)
			return result;
		usleep(RECONNECT_PAUSE_US);
	}
	return 0;
}

static int send_request(struct telemetry *client, const char *request, char text[MAX_REPLY])
{
	/* The second attempt is for a process that has been replaced since the last request. */
	for (int attempt = 0; attempt < 2; attempt++) {
		int result = get_idle_connection(client, text);

		if (result < 0 || send(client->fd, request, strlen(request), MSG_NOSIGNAL) >= 0)
			return result;
		close_fd(&client->fd);
	}
	return -ENODEV;
}

static void forget_answered_slow_requests(struct telemetry *client)
{
	for (unsigned int i = client->slow_count; i-- > 0;) {
		if (control_await_readable(client->slow[i].fd, 0)) {
			close(client->slow[i].fd);
			client->slow[i] = client->slow[--client->slow_count];
		}
	}
}

static bool is_unanswered(const struct telemetry *client, const char *request)
{
	for (unsigned int i = 0; i < client->slow_count; i++)
		if (strcmp(client->slow[i].text, request) == 0)
			return true;
	return false;
}

static bool reads_other_group(const char *request)
{
	const char *group = strstr(request, ",group=");

	if (group == NULL || strncmp(request, "/rdma/stats,", strlen("/rdma/stats,")) != 0)
		return false;
	return strcmp(group, ",group=" DEFAULT_GROUP) != 0;
}

static void park_slow_request(struct telemetry *client, const char *request)
{
	struct slow_request *slow;

	if (client->slow_count == MAX_SLOW) {
		client->must_discard = true;
		return;
	}
	slow = &client->slow[client->slow_count++];
	snprintf(slow->text, sizeof(slow->text), "%s", request);
	slow->fd = client->fd;
	client->fd = -1;
}

static int exchange(struct telemetry *client, const char *request, uint64_t timeout_ns,
		    char text[MAX_REPLY])
{
	int result;

	forget_answered_slow_requests(client);
	if (is_unanswered(client, request))
		return -ETIMEDOUT;
	if (client->slow_count >= MAX_SLOW_GROUPS && reads_other_group(request))
		return -EBUSY;
	result = send_request(client, request, text);
	if (result < 0)
		return result;
	client->deadline = host_monotonic_ns() + timeout_ns;
	result = receive_message(client, client->deadline, text);
	if (result == -ETIMEDOUT)
		park_slow_request(client, request);
	return result;
}

static const char *describe_error(int result)
{
	switch (result) {
	case -ENODEV:
		return "it has ended";
	case -ENOSYS:
		return "unknown command";
	case -EPROTO:
		return "its reply is not valid";
	case -EUSERS:
		return "it has as many telemetry clients as DPDK allows";
	case -EBUSY:
		return "too many of its groups do not answer";
	case -EAGAIN:
	case -ETIMEDOUT:
		return "it does not answer. Is it stopped?";
	default:
		return strerror(-result);
	}
}

static int ask_client(struct source *source, const char *request, uint64_t timeout_ns,
		      json_t **reply, char error[CONTROL_STRING_LENGTH])
{
	char text[MAX_REPLY];
	int result = exchange((struct telemetry *)source, request, timeout_ns, text);

	if (result == 0)
		result = control_unwrap(text, reply);
	if (result < 0)
		control_error(error, "%s", describe_error(result));
	return result;
}

static void release_client(struct source *source)
{
	struct telemetry *client = (struct telemetry *)source;

	forget_answered_slow_requests(client);
	if (!client->must_discard)
		close_fd(&client->fd);
}

static void close_client(struct source *source)
{
	struct telemetry *client = (struct telemetry *)source;

	close_fd(&client->fd);
	for (unsigned int i = 0; i < client->slow_count; i++)
		close(client->slow[i].fd);
	free(client);
}

struct source *telemetry_open(const char *path)
{
	struct telemetry *client = check_alloc(malloc(sizeof(*client)));

	*client = (struct telemetry){
		.source = {.connect = start_connecting,
			   .ask = ask_client,
			   .release = release_client,
			   .close = close_client},
		.address.sun_family = AF_UNIX,
		.fd = -1,
	};
	snprintf(client->address.sun_path, sizeof(client->address.sun_path), "%s", path);
	return &client->source;
}
