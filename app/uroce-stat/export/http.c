/* SPDX-License-Identifier: BSD-3-Clause */
/* export: the HTTP server. One thread serves all clients, and never blocks on any of them. */
#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "scrape.h"
#include "session.h"
#include "stop.h"
#include "uroce_times.h"

#define DEFAULT_QPS 32
#define MAX_CLIENTS 64

struct exporter {
	struct instances *instances;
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

/* Listens on HOST:PORT, [IPV6]:PORT or :PORT, and returns the socket. */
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
		return report_error(
			"listen '%s' is not valid: use ADDR:PORT, such as " DEFAULT_LISTEN,
			CONTROL_QUOTE(text));
	if (control_parse_value(&port_param, colon + 1, &port, error) < 0)
		return report_error("%s", error);
	snprintf(service, sizeof(service), "%u", (unsigned int)port.number);
	*colon = '\0';
	if (host[0] == '[' && colon[-1] == ']') {
		colon[-1] = '\0';
		host++;
	}
	result = getaddrinfo(*host != '\0' ? host : NULL, service, &hints, &address);
	if (result != 0)
		return report_error("can't listen on %s: %s", text, gai_strerror(result));
	result = open_listener(address);
	freeaddrinfo(address);
	if (result < 0)
		return report_error("can't listen on %s: %s", text, strerror(-result));
	return result;
}

static void print_address(int listener)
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
	fprintf(stderr, "uroce-stat: serving http://%s%s%s:%s/metrics\n", is_ipv6 ? "[" : "", host,
		is_ipv6 ? "]" : "", port);
}

static void remove_client(struct exporter *exporter, int fd)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < exporter->client_count; i++)
		if (exporter->clients[i] != fd)
			exporter->clients[kept++] = exporter->clients[i];
	exporter->client_count = kept;
}

/* At MAX_CLIENTS a new client replaces the oldest, so stalled clients lock nobody out. */
static void track_client(void *context, struct MHD_Connection *connection, void **unused,
			 enum MHD_ConnectionNotificationCode event)
{
	int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	struct exporter *exporter = context;

	remove_client(exporter, fd);
	if (event != MHD_CONNECTION_NOTIFY_STARTED)
		return;
	if (exporter->client_count == MAX_CLIENTS) {
		shutdown(exporter->clients[0], SHUT_RDWR);
		remove_client(exporter, exporter->clients[0]);
	}
	exporter->clients[exporter->client_count++] = fd;
}

/* Writes the response's body, and returns its HTTP status. */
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
	scrape(exporter->instances, exporter->limits, out);
	exporter->last_scrape = host_monotonic_ns();
	return MHD_HTTP_OK;
}

static enum MHD_Result handle_request(void *context, struct MHD_Connection *connection,
				      const char *url, const char *method, const char *version,
				      const char *upload, size_t *upload_size, void **request_state)
{
	struct MHD_Response *response;
	enum MHD_Result result;
	unsigned int status;
	size_t length;
	char *body;
	FILE *out;

	/* The first call brings only the headers. A response to it would close the connection. */
	if (*request_state == NULL || *upload_size > 0) {
		*request_state = context;
		*upload_size = 0;
		return MHD_YES;
	}
	out = check_alloc(open_memstream(&body, &length));
	status = write_body(context, method, url, out);
	fclose(out);
	response =
		check_alloc(MHD_create_response_from_buffer(length, body, MHD_RESPMEM_MUST_FREE));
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
		.instances = &session->instances,
		.limits.qps = options->qps != UINT64_MAX ? options->qps : DEFAULT_QPS,
		.limits.mrs = options->mrs,
		.limits.flows = options->flows,
	};
	struct MHD_Daemon *server;
	int listener;

	if (expect_end(session) < 0)
		return -EINVAL;
	listener = listen_on(options->listen != NULL ? options->listen : DEFAULT_LISTEN);
	if (listener < 0)
		return listener;
	server = MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, handle_request, &exporter,
				  MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT,
				  2 * MAX_CLIENTS, MHD_OPTION_CONNECTION_TIMEOUT,
				  EXPORT_CLIENT_TIMEOUT_SECONDS, MHD_OPTION_NOTIFY_CONNECTION,
				  track_client, &exporter, MHD_OPTION_END);
	if (server == NULL)
		return report_error("can't start the HTTP server");
	catch_stop_signals();
	signal(SIGPIPE, SIG_IGN);
	print_address(listener);
	while (!stop_requested() && MHD_run_wait(server, EXPORT_RELEASE_AFTER_MS) == MHD_YES)
		if (host_monotonic_ns() - exporter.last_scrape >=
		    EXPORT_RELEASE_AFTER_MS * NS_PER_MS)
			instances_release(exporter.instances);
	MHD_stop_daemon(server);
	return stop_requested() ? 0 : report_error("the HTTP server failed");
}
