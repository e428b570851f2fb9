/* SPDX-License-Identifier: BSD-3-Clause */
/* Acting on the link that a command names, or on all. */
#include <errno.h>
#include <string.h>

#include "control_sockets.h"
#include "session.h"

int find_links(struct session *session)
{
	const char *prefix = session->options.prefix;
	struct instance *instance;
	bool any_silent = false;

	fleet_refresh(&session->fleet);
	TAILQ_FOREACH (instance, &session->fleet.instances, entry) {
		if (instance->failures > 0)
			complain("instance %s: %s", instance->prefix, instance->error);
		any_silent |= instance->failures > 0;
	}
	if (session->fleet.link_count > 0)
		return 0;
	if (any_silent)
		return -ETIMEDOUT;
	if (prefix != NULL && strcmp(prefix, LOCAL_PREFIX) == 0)
		return complain("no program has used the local device. Is UROCE_RUNTIME_DIR the "
				"same as theirs?");
	if (prefix != NULL)
		return complain("no uroce with the file prefix '%s' is running in %s",
				CONTROL_QUOTE(prefix), telemetry_directory());
	return complain("no uroce is running in %s", telemetry_directory());
}

/* NAME and PREFIX_NAME both do, whichever is shown. */
static bool answers_to(const struct link *link, const char *name)
{
	char full[2 * NAME_LENGTH];

	snprintf(full, sizeof(full), "%s_%s", link->instance->prefix, link->device);
	return strcasecmp(link->device, name) == 0 || strcmp(full, name) == 0 ||
	       strcmp(link->name, name) == 0;
}

bool any_link_answers_to(const struct session *session, const char *name)
{
	for (unsigned int i = 0; i < session->fleet.link_count; i++)
		if (answers_to(session->fleet.links[i], name))
			return true;
	return false;
}

static void list_name(char *names, size_t size, const struct link *link)
{
	control_append(names, size, "%s%s", *names != '\0' ? ", " : "", link->name);
}

struct link *pick_link(struct session *session, const char *name)
{
	struct link *match = NULL;
	unsigned int match_count = 0;
	char matches[512] = "";
	char all[512] = "";

	for (unsigned int i = 0; i < session->fleet.link_count; i++) {
		struct link *link = session->fleet.links[i];

		if (strcmp(link->name, name) == 0)
			return link;
		list_name(all, sizeof(all), link);
		if (answers_to(link, name)) {
			list_name(matches, sizeof(matches), link);
			match = link;
			match_count++;
		}
	}
	if (match_count == 0)
		complain("unknown device '%s': use %s", CONTROL_QUOTE(name), all);
	else if (match_count > 1)
		complain("several instances have '%s': use -f, or %s", CONTROL_QUOTE(name),
			 matches);
	return match_count == 1 ? match : NULL;
}

int link_failed(struct link *link)
{
	complain("%s: %s", link->name, link->instance->error);
	return link->instance->result;
}

int link_changed(struct link *link, json_t *reply)
{
	if (reply == NULL)
		return link_failed(link);
	json_decref(reply);
	return 0;
}

/* An instance that ends meanwhile is no failure, unless none is left. */
static int act_on_all(struct session *session, link_action *action, void *argument)
{
	int outcome = -ENODEV;

	for (unsigned int i = 0; i < session->fleet.link_count; i++) {
		int result = action(session, session->fleet.links[i], argument);

		if (result != -ENODEV && (outcome == 0 || outcome == -ENODEV))
			outcome = result;
	}
	return outcome;
}

int act_on_links(struct session *session, const char *device, link_action *action, void *argument)
{
	struct link *link = NULL;
	int result;

	if (expect_end(session) < 0 || find_links(session) < 0)
		return -EINVAL;
	if (device != NULL) {
		link = pick_link(session, device);
		if (link == NULL)
			return -EINVAL;
	}
	session->records = json_array();
	result = link != NULL ? action(session, link, argument)
			      : act_on_all(session, action, argument);
	fleet_rest(&session->fleet);
	if (session->options.json && (result == 0 || json_array_size(session->records) > 0))
		print_json(session, session->records);
	json_decref(session->records);
	return result;
}
