/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs a command's action on the link that it names, or on all links. */
#include <errno.h>
#include <string.h>

#include "control_sockets.h"
#include "session.h"

#define NAME_LIST_LENGTH 512

int find_links(struct session *session)
{
	const char *prefix = session->options.prefix;
	struct instance *instance;
	bool any_silent = false;

	instances_refresh(&session->instances);
	TAILQ_FOREACH (instance, &session->instances.list, entry) {
		if (instance->failures > 0) {
			report_error("instance %s: %s", instance->prefix, instance->error);
			any_silent = true;
		}
	}
	if (session->instances.link_count > 0)
		return 0;
	if (any_silent)
		return -ETIMEDOUT;
	if (prefix != NULL && local_is_prefix(prefix))
		return report_error("no program has used the %s device. Is UROCE_RUNTIME_DIR the "
				    "same as theirs?",
				    prefix);
	if (prefix != NULL)
		return report_error("no uroce with the file prefix '%s' is running in %s",
				    CONTROL_QUOTE(prefix), telemetry_directory());
	return report_error("no uroce is running in %s", telemetry_directory());
}

/* A link is known by DEVICE and by PREFIX_DEVICE, whichever of them is shown. */
static bool link_has_name(const struct link *link, const char *name)
{
	char full[2 * NAME_LENGTH];

	snprintf(full, sizeof(full), "%s_%s", link->instance->prefix, link->device);
	return strcasecmp(link->device, name) == 0 || strcmp(full, name) == 0 ||
	       strcmp(link->name, name) == 0;
}

bool any_link_has_name(const struct session *session, const char *name)
{
	for (unsigned int i = 0; i < session->instances.link_count; i++)
		if (link_has_name(session->instances.links[i], name))
			return true;
	return false;
}

static void append_name(char *names, size_t size, const struct link *link)
{
	control_append(names, size, "%s%s", *names != '\0' ? ", " : "", link->name);
}

struct link *pick_link(struct session *session, const char *name)
{
	struct link *match = NULL;
	unsigned int match_count = 0;
	char matches[NAME_LIST_LENGTH] = "";
	char all[NAME_LIST_LENGTH] = "";

	for (unsigned int i = 0; i < session->instances.link_count; i++) {
		struct link *link = session->instances.links[i];

		if (strcmp(link->name, name) == 0)
			return link;
		append_name(all, sizeof(all), link);
		if (link_has_name(link, name)) {
			append_name(matches, sizeof(matches), link);
			match = link;
			match_count++;
		}
	}
	if (match_count == 0)
		report_error("unknown device '%s': use %s", CONTROL_QUOTE(name), all);
	else if (match_count > 1)
		report_error("several instances have '%s': use -f, or %s", CONTROL_QUOTE(name),
			     matches);
	return match_count == 1 ? match : NULL;
}

int report_link_error(struct link *link)
{
	report_error("%s: %s", link->name, link->instance->error);
	return link->instance->result;
}

int check_change(struct link *link, json_t *reply)
{
	if (reply == NULL)
		return report_link_error(link);
	json_decref(reply);
	return 0;
}

/* An instance that exits meanwhile is no failure, unless all do. */
static int act_on_all(struct session *session, link_action *action, void *argument)
{
	int outcome = -ENODEV;

	for (unsigned int i = 0; i < session->instances.link_count; i++) {
		int result = action(session, session->instances.links[i], argument);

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
	if (link != NULL)
		result = action(session, link, argument);
	else
		result = act_on_all(session, action, argument);
	instances_release(&session->instances);
	if (session->options.json && (result == 0 || json_array_size(session->records) > 0))
		print_json(session, session->records);
	json_decref(session->records);
	return result;
}
