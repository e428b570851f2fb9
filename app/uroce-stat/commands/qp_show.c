/* SPDX-License-Identifier: BSD-3-Clause */
/* qp show: the counter sets, each with its values and its QPs. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "session.h"

enum filter {
	FILTER_CNTN,
	FILTER_LQPN,
	FILTER_PID,
	FILTER_TYPE,
	FILTER_COUNT,
};

static const char *const filter_names[] = {"cntn", "lqpn", "pid", "qp-type"};

static bool value_passes(char **filters, enum filter filter, const json_t *value)
{
	char *rest;

	if (filters[filter] == NULL)
		return true;
	if (value == NULL)
		return false;
	if (filter != FILTER_TYPE)
		return ranges_contain(filter_names[filter], filters[filter],
				      json_integer_value(value)) > 0;
	for (rest = strdupa(filters[filter]); rest != NULL && json_is_string(value);)
		if (strcasecmp(control_trim(strsep(&rest, ",")), json_string_value(value)) == 0)
			return true;
	return false;
}

static bool set_passes(char **filters, json_t *set, json_t *fields, json_t *qpns)
{
	json_t *qpn;
	size_t index;

	for (enum filter filter = 0; filter < FILTER_COUNT; filter++)
		if (filter != FILTER_LQPN &&
		    !value_passes(filters, filter, json_object_get(fields, filter_names[filter])))
			return false;
	json_array_foreach (qpns, index, qpn)
		if (value_passes(filters, FILTER_LQPN, qpn))
			return true;
	if (filters[FILTER_LQPN] != NULL)
		return false;
	/* A set without QPs is shown too: the local device keeps the set of an exited process. */
	return qpns != NULL || json_integer_value(json_object_get(set, "qps")) == 0;
}

static void add_process_name(json_t *fields)
{
	char text[CONTROL_STRING_LENGTH];
	FILE *file;

	snprintf(text, sizeof(text), "/proc/%u/comm",
		 (unsigned int)control_get_number(fields, "pid"));
	file = fopen(text, "re");
	if (file == NULL)
		return;
	if (fgets(text, sizeof(text), file) != NULL)
		control_set_string(fields, "comm", control_trim(text));
	fclose(file);
}

static json_t *describe_set(const char *number, json_t *set)
{
	json_t *fields = control_number_reply("cntn", strtoull(number, NULL, 10));

	/* json_object_set fails, and sets nothing, for a member that `set` lacks. */
	json_object_set(fields, "qp-type", json_object_get(set, "type"));
	if (json_object_set(fields, "pid", json_object_get(set, "pid")) == 0 &&
	    json_object_set(fields, "comm", json_object_get(set, "comm")) != 0)
		add_process_name(fields);
	return fields;
}

static void print_set(struct session *session, struct link *link, json_t *fields, json_t *values,
		      json_t *qpns)
{
	json_t *qpn;
	size_t index;

	if (session->options.json) {
		json_t *record = link_indexed_record(link);

		json_object_update_missing(record, fields);
		json_object_update_missing(record, values);
		json_object_set_new(record, "lqpn",
				    qpns != NULL ? json_incref(qpns) : json_array());
		json_array_append_new(session->records, record);
		return;
	}
	print_link(link);
	print_pairs(session, fields, false);
	print_pairs(session, values, true);
	printf("\n    LQPN: <");
	json_array_foreach (qpns, index, qpn)
		printf("%s%lld", index > 0 ? "," : "", json_integer_value(qpn));
	puts(">");
}

static int show_set(struct session *session, struct link *link, const char *number, json_t *fields,
		    json_t *qpns)
{
	json_t *values = link_ask(link, "/rdma/set/stats", ",set=%s", number);

	/* A set disappears with its last QP, which may happen at any time. */
	if (values == NULL)
		return link->instance->result == -EINVAL ? 0 : report_link_error(link);
	print_set(session, link, fields, values, qpns);
	json_decref(values);
	return 0;
}

static int show_sets(struct session *session, struct link *link, void *filters)
{
	json_t *sets = link_list(link, "/rdma/set/list");
	json_t *members = json_object_size(sets) > 0 ? link_set_members(link) : json_object();
	int result = sets != NULL && members != NULL ? 0 : report_link_error(link);
	const char *number;
	json_t *set;

	json_object_foreach (sets, number, set) {
		json_t *qpns = json_object_get(members, number);
		json_t *fields = describe_set(number, set);

		if (result == 0 && set_passes(filters, set, fields, qpns))
			result = show_set(session, link, number, fields, qpns);
		json_decref(fields);
	}
	json_decref(members);
	json_decref(sets);
	return result;
}

static int parse_filter(struct session *session, char **filters)
{
	for (enum filter filter = 0; filter < FILTER_COUNT; filter++) {
		if (filters[filter] != NULL || !accept_word(session, filter_names[filter]))
			continue;
		filters[filter] = next_value(session, "the filter's value");
		if (filters[filter] == NULL)
			return -EINVAL;
		if (filter == FILTER_TYPE)
			return 0;
		return ranges_contain(filter_names[filter], filters[filter], 0);
	}
	return expect_end(session);
}

int qp_show_command(struct session *session)
{
	char *filters[FILTER_COUNT] = {0};
	char *device;

	if (parse_link(session, &device) < 0)
		return -EINVAL;
	while (*session->words != NULL)
		if (parse_filter(session, filters) < 0)
			return -EINVAL;
	return act_on_links(session, device, show_sets, filters);
}
