/* SPDX-License-Identifier: BSD-3-Clause */
/* Requests to an instance: merging pages, and caching what need not be asked twice. */
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "instances.h"
#include "support.h"

/* Room for a request, its `from`, and a byte more to see that it is too long. */
#define REQUEST_SIZE (MAX_REQUEST + 32)
#define ENDLESS_PAGES "its pages never end"

static json_t *record_failure(struct instance *instance, int result, const char *cause)
{
	if (cause != NULL)
		control_error(instance->error, "%s", cause);
	instance->result = result;
	instance->failures++;
	return NULL;
}

static json_t *ask_page(struct instance *instance, const char *request)
{
	json_t *reply = NULL;
	int result;

	if (strlen(request) > MAX_REQUEST)
		return record_failure(instance, -EINVAL,
				      "the request is too long: use at most 1022 bytes");
	result = instance->source->ask(instance->source, request, instance->timeout_ns, &reply,
				       instance->error);
	if (result < 0)
		return record_failure(instance, result, NULL);
	if (!json_is_string(json_object_get(reply, "error")))
		return reply;
	record_failure(instance, -EINVAL, text_of(reply, "error"));
	json_decref(reply);
	return NULL;
}

/* Asks for the page at `from`, which replaces any `from` that the request has. */
static json_t *ask_from(struct instance *instance, const char *request, uint64_t from)
{
	char paged[REQUEST_SIZE] = "";
	char *rest = strdupa(request);

	while (rest != NULL) {
		const char *field = control_trim(strsep(&rest, ","));

		if (strcspn(field, " =") != strlen("from") ||
		    strncasecmp(field, "from", strlen("from")) != 0)
			control_append(paged, sizeof(paged), "%s,", field);
	}
	control_append(paged, sizeof(paged), "from=%" PRIu64, from);
	return ask_page(instance, paged);
}

json_t *instance_ask(struct instance *instance, const char *request)
{
	json_t *reply = ask_page(instance, request);
	uint64_t from = 0;

	while (json_object_get(reply, "next") != NULL) {
		uint64_t next = control_get_number(reply, "next");
		json_t *page = NULL;

		if (next > from)
			page = ask_from(instance, request, next);
		else
			record_failure(instance, -EPROTO, ENDLESS_PAGES);
		if (page == NULL) {
			json_decref(reply);
			return NULL;
		}
		control_merge_page(reply, page);
		from = next;
	}
	return reply;
}

json_t *link_ask(struct link *link, const char *path, const char *format, ...)
{
	char request[REQUEST_SIZE];
	int length = snprintf(request, sizeof(request), "%s,%s", path, link->device);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(request + length, sizeof(request) - length, format, arguments);
	va_end(arguments);
	return instance_ask(link->instance, request);
}

json_t *link_get(struct link *link, const char *path)
{
	return link_ask(link, path, "%s", "");
}

/* Frees `reply`, and returns its items. */
static json_t *unwrap_items(struct instance *instance, json_t *reply)
{
	json_t *items = json_object_get(reply, "items");

	if (reply == NULL)
		return NULL;
	if (json_is_object(items))
		json_incref(items);
	else
		items = record_failure(instance, -EPROTO, "its reply is not a list");
	json_decref(reply);
	return items;
}

json_t *link_list(struct link *link, const char *path)
{
	return unwrap_items(link->instance, link_get(link, path));
}

json_t *instance_page(struct instance *instance, const char *request, uint64_t *from)
{
	uint64_t asked = *from;
	json_t *reply = ask_from(instance, request, asked);

	*from = json_object_get(reply, "next") != NULL ? control_get_number(reply, "next")
						       : LIST_END;
	if (*from > asked)
		return unwrap_items(instance, reply);
	json_decref(reply);
	return record_failure(instance, -EPROTO, ENDLESS_PAGES);
}

json_t *link_page(struct link *link, const char *path, uint64_t *from)
{
	char request[REQUEST_SIZE];

	snprintf(request, sizeof(request), "%s,%s", path, link->device);
	return instance_page(link->instance, request, from);
}

json_t *link_top_n(struct link *link, const char *path, struct top_n *top)
{
	char request[REQUEST_SIZE];

	snprintf(request, sizeof(request), "%s,%s", path, link->device);
	return top_n_read(top, link->instance, request);
}

json_t *link_values(struct link *link, const char *group)
{
	return link_ask(link, "/rdma/stats", ",group=%s", group);
}

json_t *link_info(struct link *link)
{
	json_t *info = link_get(link, "/rdma/info");

	if (info != NULL && control_get_number(info, "started") != link->started) {
		link_clear_cache(link);
		link->started = control_get_number(info, "started");
	}
	return info;
}

json_t *link_descriptors(struct link *link, const char *group)
{
	if (link->descriptors == NULL)
		link->descriptors = json_object();
	if (json_object_get(link->descriptors, group) == NULL)
		json_object_set_new(link->descriptors, group,
				    unwrap_items(link->instance, link_ask(link, "/rdma/stats/desc",
									  ",group=%s", group)));
	return json_object_get(link->descriptors, group);
}

json_t *link_set_members(struct link *link)
{
	json_t *qps = link_list(link, QP_LIST);
	json_t *members = qps != NULL ? json_object() : NULL;
	const char *qpn;
	json_t *qp;

	json_object_foreach (qps, qpn, qp) {
		char set[CONTROL_NUMBER_LENGTH];

		snprintf(set, sizeof(set), "%u", (unsigned int)control_get_number(qp, "set"));
		if (json_object_get(members, set) == NULL)
			json_object_set_new(members, set, json_array());
		json_array_append_new(json_object_get(members, set),
				      json_integer(strtol(qpn, NULL, 10)));
	}
	json_decref(qps);
	return members;
}

void link_clear_cache(struct link *link)
{
	json_decref(link->descriptors);
	json_decref(link->last_values);
	link->descriptors = NULL;
	link->last_values = NULL;
	qp_snapshot_free(&link->qp_snapshot);
	mr_snapshot_free(&link->mr_snapshot);
	top_n_free(&link->top_qps);
	top_n_free(&link->top_mrs);
}

json_t *link_record(const struct link *link)
{
	return json_pack("{sssi}", "ifname", link->name, "port", 1);
}

json_t *link_indexed_record(const struct link *link)
{
	json_t *record = control_number_reply("ifindex", link->index);

	json_object_update_new(record, link_record(link));
	return record;
}
