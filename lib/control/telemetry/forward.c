/* SPDX-License-Identifier: BSD-3-Clause */
/* Forwards a command to the processes of the local device that must run it, with a timeout. */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/host.h"
#include "call.h"
#include "control_server.h"
#include "control_sockets.h"

/* How many processes are asked in parallel. Each takes one of the program's descriptors. */
#define PROCESSES_AT_ONCE 64

/* A request to one process, and its reply. */
struct exchange {
	struct uroce_process process;
	int socket;
	int result;
	json_t *reply;
};

static int send_request(int directory, struct exchange *exchange, const char *request)
{
	char name[CONTROL_SOCKET_NAME_LENGTH];
	struct sockaddr_un address = control_socket_address(
		directory, control_socket_name(exchange->process.number, name));

	exchange->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (exchange->socket < 0 ||
	    connect(exchange->socket, (struct sockaddr *)&address, sizeof(address)) != 0 ||
	    send(exchange->socket, request, strlen(request), MSG_NOSIGNAL) < 0)
		return -errno;
	return 0;
}

static int receive_message(int socket, uint64_t deadline, char text[CONTROL_MAX_MESSAGE + 1])
{
	ssize_t length;

	if (!control_await_readable(socket, deadline))
		return -ETIMEDOUT;
	length = recv(socket, text, CONTROL_MAX_MESSAGE, 0);
	if (length <= 0)
		return -ECONNRESET;
	text[length] = '\0';
	return 0;
}

static int receive_reply(struct exchange *exchange, uint64_t deadline)
{
	char text[CONTROL_MAX_MESSAGE + 1];
	/* The server's hello comes before the reply. */
	int result = receive_message(exchange->socket, deadline, text);

	if (result == 0)
		result = receive_message(exchange->socket, deadline, text);
	if (result == 0)
		result = control_unwrap(text, &exchange->reply);
	return result;
}

static void run_exchanges(const struct control_call *call, struct exchange *exchanges,
			  unsigned int count, const char *request)
{
	uint64_t deadline = host_monotonic_ns() + call->control->timeout_ns;

	for (unsigned int i = 0; i < count; i++)
		exchanges[i].result =
			send_request(uroce_device_directory(call->device), &exchanges[i], request);
	for (unsigned int i = 0; i < count; i++) {
		if (exchanges[i].result == 0)
			exchanges[i].result = receive_reply(&exchanges[i], deadline);
		if (exchanges[i].socket >= 0)
			close(exchanges[i].socket);
	}
}

/* Hands the exchange's reply to the caller, or fails the call with the exchange's error. */
static json_t *reply_or_fail(struct control_call *call, struct exchange *exchange)
{
	const char *error = json_string_value(json_object_get(exchange->reply, "error"));
	int result = exchange->result;

	if (result == -ETIMEDOUT || result == -EAGAIN)
		return control_fail(call, "process %u does not answer. Is it stopped?",
				    exchange->process.pid);
	if (result != 0)
		return control_fail(call, "can't reach process %u: %s", exchange->process.pid,
				    strerror(-result));
	if (error == NULL)
		return exchange->reply;
	control_error(call->error, "%s", error);
	json_decref(exchange->reply);
	return NULL;
}

json_t *call_ask_process(struct control_call *call, struct uroce_process process)
{
	const struct control_param *params = control_params(call->command);
	struct exchange exchange = {.process = process};
	char request[2 * CONTROL_REQUEST_LIMIT];

	snprintf(request, sizeof(request), "%s", call->command->path);
	for (unsigned int i = 0; params[i].key != NULL; i++)
		if (call->args[i].text != NULL)
			control_append(request, sizeof(request), ",%s=%s", params[i].key,
				       params[i].type == CONTROL_DEVICE ? LOCAL_DEVICE
									: call->args[i].text);
	run_exchanges(call, &exchange, 1, request);
	return reply_or_fail(call, &exchange);
}

/* The call's error is that of the last process that answered with one. */
int call_sync_others(struct control_call *call)
{
	struct uroce_process processes[PROCESSES_AT_ONCE];
	unsigned int from = 0;

	while (uroce_device_directory(call->device) >= 0) {
		unsigned int found = uroce_device_list_processes(call->device, from, processes,
								 PROCESSES_AT_ONCE);
		struct exchange exchanges[PROCESSES_AT_ONCE];
		unsigned int count = 0;

		if (found == 0)
			break;
		from = processes[found - 1].number + 1;
		for (unsigned int i = 0; i < found; i++)
			if (!processes[i].is_caller)
				exchanges[count++] = (struct exchange){.process = processes[i]};
		run_exchanges(call, exchanges, count, SYNC_SETTINGS_REQUEST);
		for (unsigned int i = 0; i < count; i++)
			if (exchanges[i].result == 0)
				json_decref(reply_or_fail(call, &exchanges[i]));
	}
	return call->error[0] == '\0' ? 0 : -EINVAL;
}

static json_t *ask_owner(struct control_call *call)
{
	uint32_t qpn = control_number(call, "qpn");
	struct uroce_process owner;
	struct uroce_qp_summary qp;

	/* The handler runs here for the caller's own QP, and to report a QP that does not exist. */
	if (uroce_device_list_qps(call->device, qpn, &qp, 1) == 0 || qp.qpn != qpn ||
	    uroce_device_list_processes(call->device, qp.process, &owner, 1) == 0 ||
	    owner.number != qp.process || owner.is_caller)
		return call->command->handler(call);
	return call_ask_process(call, owner);
}

/* Forwards a command on a link for uroce-stat, which has no link of its own. */
static json_t *ask_only_process(struct control_call *call)
{
	struct uroce_process processes[2];
	unsigned int count = uroce_device_list_processes(call->device, 0, processes, 2);

	if (count > 1)
		return control_fail(call,
				    "several processes use %s: ask one with dpdk-telemetry.py -f "
				    "PREFIX -i N, or use uroce-run's option",
				    control_device_name(call->device));
	if (count == 0)
		return control_fail(call,
				    "this applies to the running processes of %s, and it has none",
				    control_device_name(call->device));
	return call_ask_process(call, processes[0]);
}

json_t *call_forward(struct control_call *call)
{
	if (call->command->runs_on == CONTROL_ON_QP_OWNER)
		return ask_owner(call);
	if (call->control->wrappers == NULL)
		return ask_only_process(call);
	return call->command->handler(call);
}
