/* SPDX-License-Identifier: BSD-3-Clause */
/* cmd: sends any telemetry request to the instance that has the request's device. */
#include <errno.h>
#include <string.h>

#include "session.h"

static bool is_one_instance(const struct instances *instances)
{
	return instances->links[0]->instance ==
	       instances->links[instances->link_count - 1]->instance;
}

static int print_reply(struct session *session, struct instance *instance, const char *request)
{
	json_t *reply = instance_ask(instance, request);
	int result = 0;

	instances_release(&session->instances);
	if (reply == NULL) {
		result = report_error("%.*s: %s", (int)strcspn(request, ","), request,
				      instance->error);
		reply = control_error_reply(instance->error);
	}
	print_json(session, reply);
	json_decref(reply);
	return result;
}

static int print_all_devices(struct session *session)
{
	json_t *names = json_array();

	for (unsigned int i = 0; i < session->instances.link_count; i++)
		json_array_append_new(names, json_string(session->instances.links[i]->name));
	print_json(session, names);
	json_decref(names);
	return 0;
}

static int send_to_instance(struct session *session, const char *request)
{
	char *rest = strdupa(request);
	const char *path = strsep(&rest, ",");
	const char *device = rest != NULL ? control_trim(strsep(&rest, ",")) : "";
	bool is_one = is_one_instance(&session->instances);
	char rewritten[MAX_REQUEST + NAME_LENGTH];
	struct link *link;

	if (!any_link_has_name(session, device)) {
		if (is_one)
			return print_reply(session, session->instances.links[0]->instance, request);
		if (strcmp(request, "/rdma/list") == 0)
			return print_all_devices(session);
		return report_error(
			"several instances are running, and the request names no device of "
			"theirs: choose one with -f");
	}
	link = pick_link(session, device);
	if (link == NULL)
		return -EINVAL;
	snprintf(rewritten, sizeof(rewritten), "%s,%s%s%s", path, link->device,
		 rest != NULL ? "," : "", rest != NULL ? rest : "");
	return print_reply(session, link->instance, rewritten);
}

/* These settings are worth making before the first program starts. */
static bool sets_fault(const char *request)
{
	char *rest = strdupa(request);
	const char *path = strsep(&rest, ",");

	return rest != NULL && strchr(rest, ',') != NULL &&
	       (strcmp(path, "/rdma/impair") == 0 || strcmp(path, "/rdma/bottleneck") == 0 ||
		strcmp(path, "/rdma/cc") == 0);
}

int cmd_command(struct session *session)
{
	const char *request = next_value(session, "the request, such as /rdma/list");

	if (request == NULL || expect_end(session) < 0)
		return -EINVAL;
	if (*request != '/')
		return report_error("'%s' is no request: one begins with /, as /rdma/list does",
				    CONTROL_QUOTE(request));
	if (strlen(request) > MAX_REQUEST)
		return report_error("the request is too long: use at most %d bytes", MAX_REQUEST);
	session->instances.create_local = sets_fault(request);
	return find_links(session) < 0 ? -ENODEV : send_to_instance(session, request);
}
