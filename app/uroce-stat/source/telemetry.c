/* SPDX-License-Identifier: BSD-3-Clause */
/* A client of one telemetry socket, which waits only once for a process that is stopped. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "source.h"
#include "support.h"

#define GREETING_PATIENCE NS_PER_SECOND
/* For the greeting of a source whose time is up, but that takes a connection again. */
#define GREETING_GRACE (100 * NS_PER_MS)
#define REDIAL_PAUSE_US 2000
#define MAX_REPLY (64 * 1024)
/*
 * A slow request holds one of DPDK's ten client slots until it is answered, even if we hang up.
 * So we risk only that many on other groups than the default one, and that many in all.
 */
#define MAX_SLOW_GROUPS 6
#define MAX_SLOW 8

/* It is left on a connection of its own, so that it delays no other. */
struct slow_request {
	int fd;
	char text[MAX_REQUEST + 1];
};

struct telemetry {
	struct source source;
	struct sockaddr_un address;
	int fd;
	/* A message that nobody will use must come first: the greeting, or a late reply. */
	bool owed;
	uint64_t deadline;
	uint64_t dialled;
	struct slow_request slow[MAX_SLOW];
	unsigned int slow_count;
};

static void close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

/* The directory that we checked may since have been removed, and made again by another user. */
static bool is_trusted(int fd)
{
	struct ucred peer;

	return geteuid() == 0 ||
	       (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0 &&
		peer.uid == geteuid());
}

/* -EAGAIN: the listener's backlog is full. */
static int dial(struct telemetry *client)
{
	int result;

	client->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	client->dialled = host_monotonic_ns();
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

static bool is_readable_by(int fd, uint64_t deadline)
{
	int ready;

	do {
		uint64_t now = host_monotonic_ns();

		ready = poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1,
			     now < deadline ? (deadline - now) / NS_PER_MS + 1 : 0);
	} while (ready < 0 && errno == EINTR);
	return ready > 0;
}

static int receive(struct telemetry *client, uint64_t deadline, char text[MAX_REPLY])
{
	ssize_t length;

	if (!is_readable_by(client->fd, deadline))
		return -ETIMEDOUT;
	length = recv(client->fd, text, MAX_REPLY - 1, 0);
	if (length <= 0) {
		close_fd(&client->fd);
		return -ENODEV;
	}
	text[length] = '\0';
	client->owed = false;
	return 0;
}

static void wake(struct source *source)
{
	struct telemetry *client = (struct telemetry *)source;

	if (client->fd >= 0 || client->owed)
		return;
	client->owed = true;
	client->deadline = host_monotonic_ns() + GREETING_PATIENCE;
	dial(client);
}

/* -EUSERS: telemetry hangs up on an eleventh client. */
static int try_to_settle(struct telemetry *client, char text[MAX_REPLY])
{
	int result = client->fd < 0 ? dial(client) : 0;
	uint64_t grace = client->dialled + GREETING_GRACE;

	if (result < 0)
		return result;
	result = receive(client, client->deadline > grace ? client->deadline : grace, text);
	return result == -ENODEV ? -EUSERS : result;
}

/* Gets a connection on which nothing is owed. */
static int settle(struct telemetry *client, char text[MAX_REPLY])
{
	wake(&client->source);
	while (client->owed) {
		int result = try_to_settle(client, text);

		if (result == -ENODEV)
			client->owed = false;
		if ((result != -EAGAIN && result != -EUSERS) ||
		    host_monotonic_ns() >= client->deadline)
			return result;
		usleep(REDIAL_PAUSE_US);
	}
	return 0;
}

static int send_request(struct telemetry *client, const char *request, char text[MAX_REPLY])
{
	/* The process may have been replaced since the last request. */
	for (int attempt = 0; attempt < 2; attempt++) {
		int result = settle(client, text);

		if (result < 0 || send(client->fd, request, strlen(request), MSG_NOSIGNAL) >= 0)
			return result;
		close_fd(&client->fd);
	}
	return -ENODEV;
}

static void forget_answered_slow_requests(struct telemetry *client)
{
	for (unsigned int i = client->slow_count; i-- > 0;) {
		if (is_readable_by(client->slow[i].fd, 0)) {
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

static void leave_slow_request(struct telemetry *client, const char *request)
{
	struct slow_request *slow;

	if (client->slow_count == MAX_SLOW) {
		client->owed = true;
		return;
	}
	slow = &client->slow[client->slow_count++];
	snprintf(slow->text, sizeof(slow->text), "%s", request);
	slow->fd = client->fd;
	client->fd = -1;
}

static int exchange(struct telemetry *client, const char *request, uint64_t patience_ns,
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
	client->deadline = host_monotonic_ns() + patience_ns;
	result = receive(client, client->deadline, text);
	if (result == -ETIMEDOUT)
		leave_slow_request(client, request);
	return result;
}

static const char *explain(int result)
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

static int ask(struct source *source, const char *request, uint64_t patience_ns, json_t **reply,
	       char error[CONTROL_STRING_LENGTH])
{
	char text[MAX_REPLY];
	int result = exchange((struct telemetry *)source, request, patience_ns, text);

	if (result == 0)
		result = control_unwrap(text, reply);
	if (result < 0)
		control_error(error, "%s", explain(result));
	return result;
}

static void rest(struct source *source)
{
	struct telemetry *client = (struct telemetry *)source;

	forget_answered_slow_requests(client);
	if (!client->owed)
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
	struct telemetry *client = must(malloc(sizeof(*client)));

	*client = (struct telemetry){
		.source = {.wake = wake, .ask = ask, .rest = rest, .close = close_client},
		.address.sun_family = AF_UNIX,
		.fd = -1,
	};
	snprintf(client->address.sun_path, sizeof(client->address.sun_path), "%s", path);
	return &client->source;
}
