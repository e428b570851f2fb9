/* SPDX-License-Identifier: BSD-3-Clause */
/* `rdma statistic show`, `mode`, `set` and `unset`: a port's counters, and the optional ones. */
#include "verbs/shim/netlink/request.h"

#define DESCRIPTORS "/rdma/stats/desc"

void put_counters(struct buffer *body, json_t *values)
{
	size_t table = nest_begin(body, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
	const char *name;
	json_t *value;

	json_object_foreach (values, name, value) {
		size_t entry = nest_begin(body, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY);

		PUT_TEXT(body, STAT_HWCOUNTER_ENTRY_NAME, name);
		PUT(body, STAT_HWCOUNTER_ENTRY_VALUE, uint64_t, json_integer_value(value));
		nest_end(body, entry);
	}
	nest_end(body, table);
}

int show_port_counters(struct request *request)
{
	json_t *values;
	int error = source_ask_all(&request->source, &values, "/rdma/stats", "");

	if (error != 0)
		return error;
	PUT(&request->body, PORT_INDEX, uint32_t, PORT_NUMBER);
	put_counters(&request->body, values);
	reply_message(request);
	json_decref(values);
	return 0;
}

int show_optional_counters(struct request *request)
{
	struct buffer *body = &request->body;
	const char *name;
	json_t *counter;
	json_t *list;
	size_t table;
	int error = source_ask_all(&request->source, &list, DESCRIPTORS, "");

	if (error != 0)
		return error;
	PUT(body, PORT_INDEX, uint32_t, PORT_NUMBER);
	table = nest_begin(body, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
	json_object_foreach (json_object_get(list, "items"), name, counter) {
		size_t entry = nest_begin(body, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY);

		PUT_TEXT(body, STAT_HWCOUNTER_ENTRY_NAME, name);
		PUT(body, STAT_HWCOUNTER_INDEX, uint32_t, control_get_number(counter, "index"));
		if (control_get_number(counter, "optional"))
			PUT(body, STAT_HWCOUNTER_DYNAMIC, uint8_t,
			    control_get_number(counter, "enabled"));
		nest_end(body, entry);
	}
	nest_end(body, table);
	reply_message(request);
	json_decref(list);
	return 0;
}

static json_t *find_optional(json_t *counters, uint32_t index)
{
	const char *name;
	json_t *counter;

	json_object_foreach (counters, name, counter)
		if (control_get_number(counter, "optional") &&
		    control_get_number(counter, "index") == index)
			return counter;
	return NULL;
}

/* Gives each counter that `indices` names the member "wanted". */
static int mark_wanted(struct request *request, const struct nlattr *indices, json_t *counters)
{
	const struct nlattr *attribute;
	size_t offset = 0;

	while ((attribute = attribute_next(attribute_value(indices), attribute_size(indices),
					   &offset)) != NULL) {
		uint32_t index = UINT32_MAX;
		json_t *counter;

		attribute_u32(attribute, &index);
		counter = find_optional(counters, index);
		if (counter == NULL)
			return request_fail(request, -EINVAL,
					    "no optional counter has the index %u", index);
		if (json_object_set_new(counter, "wanted", json_integer(1)) != 0)
			return -ENOMEM;
	}
	return 0;
}

/* Turns the counters at `indices` on, and the others off. */
int set_optional_counters(struct request *request, const struct nlattr *indices)
{
	const char *name;
	json_t *counter;
	json_t *list;
	int error = source_ask_all(&request->source, &list, DESCRIPTORS, "");

	if (error != 0)
		return error;
	error = mark_wanted(request, indices, json_object_get(list, "items"));
	json_object_foreach (json_object_get(list, "items"), name, counter) {
		bool on = control_get_number(counter, "wanted");

		if (error == 0 && control_get_number(counter, "optional") &&
		    on != (control_get_number(counter, "enabled") != 0))
			error = source_ask(&request->source, NULL,
					   on ? "/rdma/stats/enable" : "/rdma/stats/disable", ",%s",
					   name);
	}
	json_decref(list);
	return error;
}
