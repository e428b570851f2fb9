/* SPDX-License-Identifier: BSD-3-Clause */
/* cmd: any telemetry request, put to the instance that has its device. */
#include <errno.h>
#include <string.h>

#include "session.h"

static bool is_one_instance(const struct fleet *fleet)
{
	return fleet->links[0]->instance == fleet->links[fleet->link_count - 1]->instance;
}

static int print_reply(struct session *session, struct instance *instance, const char *request)
{
	json_t *reply = instance_ask(instance, request);
	int result = 0;

	fleet_rest(&session->fleet);
	if (reply == NULL) {
		result = complain("%.*s: %s", (int)strcspn(request, ","), request, instance->error);
		reply = control_error_reply(instance->error);
	}
	print_json(session, reply);
	json_decref(reply);
	return result;
}

static int print_all_devices(struct session *session)
{
	json_t *names = json_array();

	for (unsigned int i = 0; i < session->fleet.link_count; i++)
		json_array_append_new(names, json_string(session->fleet.links[i]->name));
	print_json(session, names);
	json_decref(names);
	return 0;
}

static int route(struct session *session, const char *request)
{
	char *rest = strdupa(request);
	const char *path = strsep(&rest, ",");
	const char *device = rest != NULL ? control_trim(strsep(&rest, ",")) : "";
	bool is_one = is_one_instance(&session->fleet);
	char routed[MAX_REQUEST + NAME_LENGTH];
	struct link *link;

	if (!any_link_answers_to(session, device)) {
		if (is_one)
			return print_reply(session, session->fleet.links[0]->instance, request);
		if (strcmp(request, "/rdma/list") == 0)
			return print_all_devices(session);
		return complain("several instances are running, and the request names no device of "
				"theirs: choose one with -f");
	}
	link = pick_link(session, device);
	if (link == NULL)
		return -EINVAL;
	snprintf(routed, sizeof(routed), "%s,%s%s%s", path, link->device, rest != NULL ? "," : "",
		 rest != NULL ? rest : "");
	return print_reply(session, link->instance, routed);
}

int cmd_command(struct session *session)
{
	const char *request = take_value(session, "the request, such as /rdma/list");

	if (request == NULL || expect_end(session) < 0)
		return -EINVAL;
	if (*request != '/')
		return complain("'%s' is no request: one begins with /, as /rdma/list does",
				CONTROL_QUOTE(request));
	if (strlen(request) > MAX_REQUEST)
		return complain("the request is too long: use at most %d bytes", MAX_REQUEST);
	return find_links(session) < 0 ? -ENODEV : route(session, request);
}
