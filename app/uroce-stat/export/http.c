/* SPDX-License-Identifier: BSD-3-Clause */
/* export: the HTTP server. One thread serves all clients, and never waits for any of them. */
#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "metrics.h"
#include "session.h"
#include "stop.h"

#define DEFAULT_LISTEN "127.0.0.1:9879"
#define DEFAULT_QPS 32
#define MAX_CLIENTS 64
#define CLIENT_TIMEOUT_SECONDS 30
/* Scrapes that follow each other more closely share a connection to the instance. */
#define REST_AFTER_MS 250

struct exporter {
	struct fleet *fleet;
	struct scrape_limits limits;
	uint64_t last_scrape;
	int clients[MAX_CLIENTS]; /* the oldest first */
	unsigned int client_count;
};

static int open_listener(const struct addrinfo *address)
{
	int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int cause;

	if (fd < 0)
		return -errno;
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
	if (bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
		return fd;
	cause = errno;
	close(fd);
	return -cause;
}

/* Takes HOST:PORT, [IPV6]:PORT or :PORT. */
static int listen_on(const char *text)
{
	const struct addrinfo hints = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
	const struct control_param port_param = {.key = "port", .max = UINT16_MAX};
	char *host = control_trim(strdupa(text));
	char *colon = strrchr(host, ':');
	char error[CONTROL_STRING_LENGTH];
	struct control_value port;
	struct addrinfo *address;
	char service[8];
	int result;

	if (colon == NULL)
		return complain("listen '%s' is not valid: use ADDR:PORT, such as " DEFAULT_LISTEN,
				CONTROL_QUOTE(text));
	if (control_parse_value(&port_param, colon + 1, &port, error) < 0)
		return complain("%s", error);
	snprintf(service, sizeof(service), "%u", (unsigned int)port.number);
	*colon = '\0';
	if (host[0] == '[' && colon[-1] == ']') {
		colon[-1] = '\0';
		host++;
	}
	result = getaddrinfo(*host != '\0' ? host : NULL, service, &hints, &address);
	if (result != 0)
		return complain("can't listen on %s: %s", text, gai_strerror(result));
	result = open_listener(address);
	freeaddrinfo(address);
	return result < 0 ? complain("can't listen on %s: %s", text, strerror(-result)) : result;
}

static void announce(int listener)
{
	struct sockaddr_storage address = {0};
	socklen_t length = sizeof(address);
	char host[NI_MAXHOST] = "";
	char port[NI_MAXSERV] = "";
	bool is_ipv6;

	getsockname(listener, (struct sockaddr *)&address, &length);
	getnameinfo((struct sockaddr *)&address, length, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	is_ipv6 = address.ss_family == AF_INET6;
	complain("serving http://%s%s%s:%s/metrics", is_ipv6 ? "[" : "", host, is_ipv6 ? "]" : "",
		 port);
}

static void forget_client(struct exporter *exporter, int fd)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < exporter->client_count; i++)
		if (exporter->clients[i] != fd)
			exporter->clients[kept++] = exporter->clients[i];
	exporter->client_count = kept;
}

/* A new client takes the place of the oldest, so stalled ones can't lock anybody out. */
static void track_client(void *context, struct MHD_Connection *connection, void **unused,
			 enum MHD_ConnectionNotificationCode event)
{
	int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	struct exporter *exporter = context;

	forget_client(exporter, fd);
	if (event != MHD_CONNECTION_NOTIFY_STARTED)
		return;
	if (exporter->client_count == MAX_CLIENTS) {
		shutdown(exporter->clients[0], SHUT_RDWR);
		forget_client(exporter, exporter->clients[0]);
	}
	exporter->clients[exporter->client_count++] = fd;
}

/* Returns the status. */
static unsigned int write_body(struct exporter *exporter, const char *method, const char *url,
			       FILE *out)
{
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) {
		fputs("Use GET.\n", out);
		return MHD_HTTP_METHOD_NOT_ALLOWED;
	}
	if (strcmp(url, "/metrics") != 0) {
		fputs("The metrics of uroce are at /metrics.\n", out);
		return strcmp(url, "/") == 0 ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND;
	}
	scrape(exporter->fleet, exporter->limits, out);
	exporter->last_scrape = host_monotonic_ns();
	return MHD_HTTP_OK;
}

static enum MHD_Result serve(void *context, struct MHD_Connection *connection, const char *url,
			     const char *method, const char *version, const char *upload,
			     size_t *upload_size, void **request_state)
{
	struct MHD_Response *response;
	enum MHD_Result result;
	unsigned int status;
	size_t length;
	char *body;
	FILE *out;

	/* A reply to the first call, which brings only the headers, would end the connection. */
	if (*request_state == NULL || *upload_size > 0) {
		*request_state = context;
		*upload_size = 0;
		return MHD_YES;
	}
	out = must(open_memstream(&body, &length));
	status = write_body(context, method, url, out);
	fclose(out);
	response = must(MHD_create_response_from_buffer(length, body, MHD_RESPMEM_MUST_FREE));
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
				"text/plain; version=0.0.4; charset=utf-8");
	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	result = MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return result;
}

int export_command(struct session *session)
{
	const struct options *options = &session->options;
	struct exporter exporter = {
		.fleet = &session->fleet,
		.limits.qps = options->qps != UINT64_MAX ? options->qps : DEFAULT_QPS,
		.limits.regions = options->mrs,
	};
	struct MHD_Daemon *server;
	int listener;

	if (expect_end(session) < 0)
		return -EINVAL;
	listener = listen_on(options->listen != NULL ? options->listen : DEFAULT_LISTEN);
	if (listener < 0)
		return listener;
	server = MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, serve, &exporter,
				  MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT,
				  2 * MAX_CLIENTS, MHD_OPTION_CONNECTION_TIMEOUT,
				  CLIENT_TIMEOUT_SECONDS, MHD_OPTION_NOTIFY_CONNECTION,
				  track_client, &exporter, MHD_OPTION_END);
	if (server == NULL)
		return complain("can't start the HTTP server");
	catch_stop_signals();
	signal(SIGPIPE, SIG_IGN);
	announce(listener);
	while (!stop_is_asked() && MHD_run_wait(server, REST_AFTER_MS) == MHD_YES)
		if (host_monotonic_ns() - exporter.last_scrape >= REST_AFTER_MS * NS_PER_MS)
			fleet_rest(exporter.fleet);
	MHD_stop_daemon(server);
	return stop_is_asked() ? 0 : complain("the HTTP server failed");
}
