/* SPDX-License-Identifier: BSD-3-Clause */
/* show mr: the memory regions, each with its paging counters. */
#include <errno.h>
#include <stdlib.h>

#include "session.h"

static json_t *counters_of(json_t *mr, json_t *descriptors)
{
	json_t *counters = json_object();
	const char *field;
	json_t *value;

	json_object_foreach (mr, field, value)
		if (json_object_get(descriptors, field) != NULL)
			json_object_set(counters, field, value);
	return counters;
}

static void print_mr(struct session *session, struct link *link, uint32_t number, json_t *counters)
{
	json_t *record;

	if (!session->options.json) {
		printf("dev %s mrn %u ", link->name, number);
		print_pairs(session, counters, true);
		putchar('\n');
		return;
	}
	record = link_indexed_record(link);
	json_object_del(record, "port");
	control_set_number(record, "mrn", number);
	json_object_update_missing(record, counters);
	json_array_append_new(session->records, record);
}

static int show_mrs(struct session *session, struct link *link, void *wanted)
{
	json_t *descriptors = link_descriptors(link, DEFAULT_GROUP);

	for (uint64_t from = 0; from != LIST_END;) {
		json_t *page = descriptors != NULL ? link_page(link, MR_LIST, &from) : NULL;
		const char *key;
		json_t *mr;

		if (page == NULL)
			return report_link_error(link);
		json_object_foreach (page, key, mr) {
			uint32_t number = strtoul(key, NULL, 10);
			json_t *counters = counters_of(mr, descriptors);

			if (wanted == NULL || ranges_contain("mrn", wanted, number) > 0)
				print_mr(session, link, number, counters);
			json_decref(counters);
		}
		json_decref(page);
	}
	return 0;
}

int mr_show_command(struct session *session)
{
	char *wanted = NULL;
	char *device;
	int result;

	if (accept_word(session, "dev"))
		result = parse_device(session, &device);
	else
		result = parse_link(session, &device);
	if (result < 0)
		return -EINVAL;
	if (accept_word(session, "mrn")) {
		wanted = next_value(session, "the region's number");
		if (wanted == NULL || ranges_contain("mrn", wanted, 0) < 0)
			return -EINVAL;
	}
	return act_on_links(session, device, show_mrs, wanted);
}
