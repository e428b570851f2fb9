/* SPDX-License-Identifier: BSD-3-Clause */
/* show, mode, set and unset: a port's counters, and which optional ones are on. */
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "session.h"

static int show_link(struct session *session, struct link *link, void *group)
{
	json_t *values = link_values(link, group);

	if (values == NULL)
		return report_link_error(link);
	if (session->options.json) {
		json_t *record = link_record(link);

		json_object_update_missing(record, values);
		json_array_append_new(session->records, record);
	} else {
		print_link(link);
		print_pairs(session, values, true);
		putchar('\n');
	}
	json_decref(values);
	return 0;
}

int show_command(struct session *session)
{
	char *group = DEFAULT_GROUP;
	char *device;

	if (accept_word(session, "mr"))
		return mr_show_command(session);
	if (parse_link(session, &device) < 0)
		return -EINVAL;
	if (accept_word(session, "group"))
		group = next_value(session, "the group's name");
	if (group == NULL)
		return -EINVAL;
	return act_on_links(session, device, show_link, group);
}

static void print_names(struct session *session, struct link *link, const char *title,
			json_t *names)
{
	json_t *name;
	size_t index;

	print_link(link);
	printf("%s ", title);
	json_array_foreach (names, index, name) {
		fputs(index > 0 ? "," : "", stdout);
		print_break(session);
		print_text(json_string_value(name));
	}
	putchar('\n');
}

static int show_mode(struct session *session, struct link *link, void *argument)
{
	bool supported = *(bool *)argument;
	const char *title = supported ? "supported optional-counters" : "optional-counters";
	json_t *descriptors = link_descriptors(link, DEFAULT_GROUP);
	json_t *descriptor;
	const char *name;
	json_t *record;
	json_t *names;

	if (descriptors == NULL)
		return report_link_error(link);
	names = json_array();
	json_object_foreach (descriptors, name, descriptor)
		if (control_get_number(descriptor, "optional") &&
		    (supported || control_get_number(descriptor, "enabled")))
			json_array_append_new(names, json_string(name));
	record = link_record(link);
	json_object_set_new(record, title, names);
	/* As in iproute2, a link without such counters has no line. */
	if (json_array_size(names) > 0) {
		if (session->options.json)
			json_array_append(session->records, record);
		else
			print_names(session, link, title, names);
	}
	json_decref(record);
	return 0;
}

int mode_command(struct session *session)
{
	bool supported = !accept_word(session, "show") && accept_word(session, "supported");
	char *device;

	if (parse_link(session, &device) < 0)
		return -EINVAL;
	return act_on_links(session, device, show_mode, &supported);
}

/* Adds the optional counters that `wanted`, a name or a pattern, stands for to `chosen`. */
static int match_counters(struct link *link, json_t *descriptors, const char *wanted,
			  json_t *chosen)
{
	const char *pattern = strcasecmp(wanted, "all") == 0 ? "*" : wanted;
	bool found = false;
	json_t *descriptor;
	const char *name;

	json_object_foreach (descriptors, name, descriptor) {
		bool is_optional = control_get_number(descriptor, "optional");

		if (!is_optional && strcasecmp(wanted, name) == 0)
			return report_error("counter '%s' is not optional: it is always on", name);
		if (is_optional && fnmatch(pattern, name, FNM_CASEFOLD | FNM_NOESCAPE) == 0) {
			json_object_set_new(chosen, name, json_true());
			found = true;
		}
	}
	if (!found)
		return report_error(
			"%s has no optional counter '%s'. See uroce-stat mode supported",
			link->name, CONTROL_QUOTE(wanted));
	return 0;
}

/* Turns `chosen` on and the others off. Each takes a request, as one may not fit all names. */
static int enable_only(struct link *link, json_t *descriptors, json_t *chosen)
{
	json_t *descriptor;
	const char *name;

	json_object_foreach (descriptors, name, descriptor) {
		bool on = json_object_get(chosen, name) != NULL;
		const char *path = on ? "/rdma/stats/enable" : "/rdma/stats/disable";

		if (control_get_number(descriptor, "optional") &&
		    on != (control_get_number(descriptor, "enabled") != 0) &&
		    check_change(link, link_ask(link, path, ",%s", name)) < 0)
			return -EINVAL;
	}
	return 0;
}

static int set_optional(struct session *session, struct link *link, void *argument)
{
	json_t *descriptors = link_descriptors(link, DEFAULT_GROUP);
	int result = descriptors != NULL ? 0 : report_link_error(link);
	json_t *chosen = json_object();

	for (char *names = argument; names != NULL && result == 0;)
		result = match_counters(link, descriptors, control_trim(strsep(&names, ",")),
					chosen);
	if (result == 0)
		result = enable_only(link, descriptors, chosen);
	json_decref(chosen);
	return result;
}

static int expect_optional_counters(struct session *session, char **device)
{
	if (expect_link(session, device) < 0)
		return -EINVAL;
	return expect_word(session, "optional-counters");
}

int set_command(struct session *session)
{
	char *device;
	char *names;

	if (expect_optional_counters(session, &device) < 0)
		return -EINVAL;
	session->instances.create_local = true;
	names = next_value(session, "the names of the counters");
	if (names == NULL)
		return -EINVAL;
	return act_on_links(session, device, set_optional, names);
}

int unset_command(struct session *session)
{
	char *device;

	if (expect_optional_counters(session, &device) < 0)
		return -EINVAL;
	return act_on_links(session, device, set_optional, NULL);
}
