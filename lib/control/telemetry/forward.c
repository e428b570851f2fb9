/* SPDX-License-Identifier: BSD-3-Clause */
/* On a shared device: takes a command to the processes that must run it, and waits only so long. */
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/host.h"
#include "commands/call.h"
#include "control_server.h"

/* Processes that are asked at once. Each takes one of the program's descriptors. */
#define BATCH 64

struct errand {
	struct uroce_process process;
	int socket;
	int result;
	json_t *reply;
};

static int dispatch(int directory, struct errand *errand, const char *request)
{
	char name[CONTROL_SOCKET_NAME_LENGTH];
	struct sockaddr_un address = control_socket_address(
		directory, control_socket_name(errand->process.number, name));

	errand->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (errand->socket < 0 ||
	    connect(errand->socket, (struct sockaddr *)&address, sizeof(address)) != 0 ||
	    send(errand->socket, request, strlen(request), MSG_NOSIGNAL) < 0)
		return -errno;
	return 0;
}

static int receive(int socket, uint64_t deadline, char text[CONTROL_MAX_MESSAGE + 1])
{
	ssize_t length;
	int ready;

	do {
		uint64_t now = host_monotonic_ns();

		ready = poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1,
			     now < deadline ? (int)((deadline - now) / NS_PER_MS) + 1 : 0);
	} while (ready < 0 && errno == EINTR);
	if (ready <= 0)
		return -ETIMEDOUT;
	length = recv(socket, text, CONTROL_MAX_MESSAGE, 0);
	if (length <= 0)
		return -ECONNRESET;
	text[length] = '\0';
	return 0;
}

static int collect(struct errand *errand, uint64_t deadline)
{
	char text[CONTROL_MAX_MESSAGE + 1];
	int greeted = receive(errand->socket, deadline, text);

	return greeted ?: receive(errand->socket, deadline, text) ?: control_unwrap(text, &errand->reply);
}

static void run_errands(const struct control *control, struct errand *errands, unsigned int count,
			const char *request)
{
	uint64_t deadline = host_monotonic_ns() + control->patience_ns;

	for (unsigned int i = 0; i < count; i++)
		errands[i].result = dispatch(control->directory, &errands[i], request);
	for (unsigned int i = 0; i < count; i++) {
		errands[i].result = errands[i].result ?: collect(&errands[i], deadline);
		if (errands[i].socket >= 0)
			close(errands[i].socket);
	}
}

/* Takes its reply. */
static json_t *outcome_of(struct control_call *call, struct errand *errand)
{
	const char *error = json_string_value(json_object_get(errand->reply, "error"));
	int result = errand->result;

	if (result == -ETIMEDOUT || result == -EAGAIN)
		return control_fail(call, "process %u does not answer. Is it stopped?",
				    errand->process.pid);
	if (result != 0)
		return control_fail(call, "can't reach process %u: %s", errand->process.pid,
				    strerror(-result));
	if (error == NULL)
		return errand->reply;
	control_error(call->error, "%s", error);
	json_decref(errand->reply);
	return NULL;
}

static json_t *ask_one(struct control_call *call, struct uroce_process process, const char *request)
{
	struct errand errand = {.process = process};

	run_errands(call->control, &errand, 1, request);
	return outcome_of(call, &errand);
}

static bool has_ended(struct uroce_device *device, struct uroce_process process)
{
	struct uroce_process now;

	return uroce_device_list_processes(device, process.number, &now, 1) == 0 ||
	       now.number != process.number || now.pid != process.pid;
}

/* Gives the first reply. The call's error is that of the last process that failed. */
static json_t *ask_others(struct control_call *call, const char *request, bool needs_answers)
{
	struct uroce_process processes[BATCH];
	json_t *first = NULL;
	unsigned int found;

	for (unsigned int from = 0;
	     (found = uroce_device_list_processes(call->device, from, processes, BATCH)) != 0;
	     from = processes[found - 1].number + 1) {
		struct errand errands[BATCH];
		unsigned int count = 0;

		for (unsigned int i = 0; i < found; i++)
			if (!processes[i].is_caller)
				errands[count++] = (struct errand){.process = processes[i]};
		run_errands(call->control, errands, count, request);
		for (struct errand *errand = errands; errand < errands + count; errand++) {
			if (errand->result != 0 &&
			    (!needs_answers || has_ended(call->device, errand->process)))
				continue;
			if (first == NULL)
				first = outcome_of(call, errand);
			else
				json_decref(outcome_of(call, errand));
		}
	}
	return first;
}

int call_alert_others(struct control_call *call)
{
	if (call->control->directory >= 0)
		json_decref(ask_others(call, FOLLOW_REQUEST, false));
	return call->error[0] == '\0' ? 0 : -EINVAL;
}

static json_t *ask_owner(struct control_call *call, const char *request)
{
	uint32_t qpn = control_number(call, "qpn");
	struct uroce_process owner;
	struct uroce_qp_summary qp;

	if (uroce_device_list_qps(call->device, qpn, &qp, 1) == 0 || qp.qpn != qpn ||
	    uroce_device_list_processes(call->device, qp.process, &owner, 1) == 0 ||
	    owner.number != qp.process || owner.is_caller)
		return call->command->handler(call);
	return ask_one(call, owner, request);
}

/* For a reader, which has no link of its own. */
static json_t *ask_links(struct control_call *call, const char *request)
{
	struct uroce_process processes[2];
	unsigned int count = uroce_device_list_processes(call->device, 0, processes, 2);
	json_t *reply;

	if (count > 1 && call->command->reach == CONTROL_ONE_LINK)
		return control_fail(call,
				    "several processes use %s: ask one with dpdk-telemetry.py -f "
				    "local -i N, or use uroce-run's option",
				    control_device_name(call->device));
	reply = ask_others(call, request, true);
	if (call->error[0] != '\0') {
		json_decref(reply);
		return NULL;
	}
	return reply
		       ?: control_fail(call, "no process uses %s, and this is set in each process",
				       control_device_name(call->device));
}

json_t *call_relay(struct control_call *call)
{
	const struct control_param *params = control_params(call->command);
	char request[2 * CONTROL_CUT_REQUEST];

	snprintf(request, sizeof(request), "%s", call->command->path);
	for (unsigned int i = 0; params[i].key != NULL; i++)
		if (call->args[i].text != NULL)
			control_append(request, sizeof(request), ",%s=%s", params[i].key,
				       call->args[i].text);
	if (call->command->reach == CONTROL_QP_OWNER)
		return ask_owner(call, request);
	return call->control->drivers != NULL ? call->command->handler(call)
					      : ask_links(call, request);
}
