/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/monitor/source.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "control_sockets.h"
#include "uroce_times.h"
#include "verbs/monitor/client.h"

#define REQUEST_LENGTH 256
/* An owner may itself wait for a stopped process. */
#define OWNER_REPLY_TIMEOUT_NS (2 * FORWARD_TIMEOUT_NS)
#define RECONNECT_INTERVAL_US 2000

#define fail(source, result, ...) (control_error((source)->error, __VA_ARGS__), (result))

static int fail_to_reach_owner(struct source *source, int error)
{
	if (error == -ESRCH)
		return fail(source, -ENODATA, "no process has the port of %s",
			    source->config->name);
	if (error == -ETIMEDOUT)
		return fail(source, error, "the process of %s does not answer. Is it stopped?",
			    source->config->name);
	return fail(source, error, "can't reach the process of %s: %s", source->config->name,
		    strerror(-error));
}

int source_open(struct source *source, const struct dev_config *config, bool create, char *error)
{
	bool is_shared = !config->driver->needs_eal;
	int result;

	*source = (struct source){.config = config, .owner = -1};
	source->error = error;
	/* The application behind --via is asked if it can be, since only it can reach its flows. */
	if (!is_shared || dev_config_is_via(config))
		source->owner =
			client_connect_to_owner(config, FORWARD_TIMEOUT_NS, source->owners_name);
	if (!is_shared)
		return source->owner >= 0 ? 0 : fail_to_reach_owner(source, source->owner);
	result = device_reader_open(&source->reader, config, create);
	if (result != 0)
		return fail(source, result, "%s", control_explain_stats_store(result));
	control_init(&source->control, &source->reader.device, 1);
	return 0;
}

void source_close(struct source *source)
{
	if (source->owner >= 0)
		close(source->owner);
	device_reader_close(&source->reader);
}

/* Turns a command's error reply into a failure. */
static int check_reply(struct source *source, json_t **reply)
{
	const char *error = json_string_value(json_object_get(*reply, "error"));

	if (error == NULL)
		return 0;
	control_error(source->error, "%s", error);
	json_decref(*reply);
	*reply = NULL;
	return -EINVAL;
}

static int ask_owner(struct source *source, json_t **reply, const char *path, const char *params)
{
	char request[REQUEST_LENGTH];
	int error;

	snprintf(request, sizeof(request), "%s,%s%s", path, source->owners_name, params);
	error = client_ask(source->owner, request, OWNER_REPLY_TIMEOUT_NS, reply);
	if (error == 0)
		return check_reply(source, reply);
	/* A late reply must not be taken for that of the next request. */
	if (error == -ETIMEDOUT)
		shutdown(source->owner, SHUT_RDWR);
	return fail_to_reach_owner(source, error);
}

static int run_here(struct source *source, json_t **reply, const char *path, const char *params)
{
	struct control_call *call = &source->call;
	char text[REQUEST_LENGTH];

	snprintf(text, sizeof(text), DEVICE_NAME "%s", params);
	if (control_parse_params(call, &source->control, control_find(&source->control, path),
				 text) == 0)
		*reply = control_run(call);
	return *reply != NULL ? 0 : fail(source, -EINVAL, "%s", call->error);
}

int source_ask(struct source *source, json_t **reply, const char *path, const char *format, ...)
{
	char params[REQUEST_LENGTH];
	json_t *answer = NULL;
	va_list arguments;
	int error;

	va_start(arguments, format);
	vsnprintf(params, sizeof(params), format, arguments);
	va_end(arguments);
	if (source->owner >= 0)
		error = ask_owner(source, &answer, path, params);
	else
		error = run_here(source, &answer, path, params);
	if (reply != NULL)
		*reply = answer;
	else
		json_decref(answer);
	return error;
}

static bool has_next(const json_t *page, uint64_t *from)
{
	*from = control_get_number(page, "next");
	return json_object_get(page, "next") != NULL;
}

int source_ask_all(struct source *source, json_t **reply, const char *path, const char *params)
{
	int error = source_ask(source, reply, path, "%s", params);
	uint64_t from;

	while (error == 0 && has_next(*reply, &from)) {
		json_t *page;

		error = source_ask(source, &page, path, "%s,from=%" PRIu64, params, from);
		if (error == 0)
			control_merge_page(*reply, page);
		if (control_test_and_clear_oom())
			error = -ENOMEM;
	}
	if (error != 0) {
		json_decref(*reply);
		*reply = NULL;
	}
	return error;
}

int source_each(struct source *source, const char *path, source_visitor *visit, void *context)
{
	bool has_more = true;
	uint64_t from = 0;
	int error = 0;

	while (error == 0 && has_more) {
		const char *key;
		json_t *page;
		json_t *item;

		error = source_ask(source, &page, path, ",from=%" PRIu64, from);
		json_object_foreach (json_object_get(page, "items"), key, item)
			if (error == 0)
				error = visit(context, strtoul(key, NULL, 10), item);
		has_more = has_next(page, &from);
		json_decref(page);
	}
	return error;
}

int source_item(struct source *source, const char *path, uint32_t number, json_t **item)
{
	char key[CONTROL_NUMBER_LENGTH];
	json_t *page;
	int error;

	snprintf(key, sizeof(key), "%u", number);
	error = source_ask(source, &page, path, ",from=%s", key);
	*item = json_incref(json_object_get(json_object_get(page, "items"), key));
	json_decref(page);
	if (error != 0 || *item != NULL)
		return error;
	source->error[0] = '\0';
	return -ENOENT;
}

static int add_resources_of(int server, const char *device, enum resource_kind kind, json_t *items)
{
	bool has_more = true;
	uint64_t from = 0;
	int error = 0;

	while (error == 0 && has_more) {
		char request[REQUEST_LENGTH];
		json_t *page = NULL;

		snprintf(request, sizeof(request), RESOURCE_LIST ",%s,kind=%s,from=%" PRIu64,
			 device, resource_kind_names[kind], from);
		error = client_ask(server, request, FORWARD_TIMEOUT_NS, &page);
		/* A lack of memory is the command's only reason for an error reply. */
		if (error == 0 && json_object_update(items, json_object_get(page, "items")) != 0)
			error = -ENOMEM;
		has_more = has_next(page, &from);
		json_decref(page);
	}
	return error == -ENOSYS ? -EOPNOTSUPP : error;
}

static bool has_exited(const struct source *source, struct uroce_process process)
{
	struct uroce_process current;

	return uroce_device_list_processes(source->reader.device, process.number, &current, 1) ==
		       0 ||
	       current.number != process.number || current.pid != process.pid;
}

static int ask_process(struct source *source, struct uroce_process process, enum resource_kind kind,
		       json_t *items)
{
	uint64_t deadline = host_monotonic_ns() + FORWARD_TIMEOUT_NS;
	char name[CONTROL_SOCKET_NAME_LENGTH];

	control_socket_name(process.number, name);
	for (;;) {
		int server = client_connect(source->reader.directory, name, FORWARD_TIMEOUT_NS);
		int error =
			server < 0 ? server : add_resources_of(server, LOCAL_DEVICE, kind, items);
		bool has_no_server =
			error == -ENOENT || error == -ECONNREFUSED || error == -ECONNRESET;

		if (server >= 0)
			close(server);
		/* A shared port's forwarders have no server, and no verbs objects. */
		if (error == 0 || has_exited(source, process) ||
		    (has_no_server && dev_config_is_via(source->config)))
			return 0;
		/* Another process lacks one while it starts and while it ends. */
		if (!has_no_server || host_monotonic_ns() > deadline)
			return error;
		usleep(RECONNECT_INTERVAL_US);
	}
}

int source_add_resources(struct source *source, enum resource_kind kind, json_t *items)
{
	struct uroce_device *device = source->reader.device;
	struct uroce_process process;
	int error;

	if (device == NULL) {
		error = add_resources_of(source->owner, source->owners_name, kind, items);
		if (error == -ETIMEDOUT)
			shutdown(source->owner, SHUT_RDWR);
		return error == 0 ? 0 : fail_to_reach_owner(source, error);
	}
	if (!device_reader_has_file(&source->reader))
		return 0;
	for (unsigned int from = 0; uroce_device_list_processes(device, from, &process, 1) != 0;
	     from = process.number + 1) {
		error = ask_process(source, process, kind, items);
		if (error == -ETIMEDOUT)
			return fail(source, error, "process %u does not answer. Is it stopped?",
				    process.pid);
		if (error != 0)
			return fail(source, error, "can't list the objects of process %u: %s",
				    process.pid, strerror(-error));
	}
	return 0;
}
