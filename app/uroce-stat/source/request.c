/* SPDX-License-Identifier: BSD-3-Clause */
/* Asking an instance: whole replies from pages, and what need not be asked twice. */
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "instances.h"
#include "support.h"

/* With room for `from`, and for one byte too many. */
#define REQUEST_SIZE (MAX_REQUEST + 32)
#define ENDLESS "its pages never end"

static json_t *fail(struct instance *instance, int result, const char *cause)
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
		return fail(instance, -EINVAL, "the request is too long: use at most 1022 bytes");
	result = instance->source->ask(instance->source, request, instance->patience_ns, &reply,
				       instance->error);
	if (result < 0)
		return fail(instance, result, NULL);
	if (!json_is_string(json_object_get(reply, "error")))
		return reply;
	fail(instance, -EINVAL, text_of(reply, "error"));
	json_decref(reply);
	return NULL;
}

/* The request's own `from`, if it has one, gives way. */
static json_t *ask_from(struct instance *instance, const char *request, uint64_t from)
{
	char further[REQUEST_SIZE] = "";
	char *rest = strdupa(request);

	while (rest != NULL) {
		const char *field = control_trim(strsep(&rest, ","));

		if (strcspn(field, " =") != strlen("from") || strncasecmp(field, "from", 4) != 0)
			control_append(further, sizeof(further), "%s,", field);
	}
	control_append(further, sizeof(further), "from=%" PRIu64, from);
	return ask_page(instance, further);
}

json_t *instance_ask(struct instance *instance, const char *request)
{
	json_t *reply = ask_page(instance, request);
	uint64_t from = 0;

	while (json_object_get(reply, "next") != NULL) {
		uint64_t next = control_get_number(reply, "next");
		json_t *page = next > from ? ask_from(instance, request, next)
					   : fail(instance, -EPROTO, ENDLESS);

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

/* Takes a reply, and gives its items. */
static json_t *take_items(struct link *link, json_t *reply)
{
	json_t *items = json_object_get(reply, "items");

	if (reply == NULL)
		return NULL;
	items = json_is_object(items) ? json_incref(items)
				      : fail(link->instance, -EPROTO, "its reply is not a list");
	json_decref(reply);
	return items;
}

json_t *link_list(struct link *link, const char *path)
{
	return take_items(link, link_get(link, path));
}

json_t *link_page(struct link *link, const char *path, uint64_t *from)
{
	char request[REQUEST_SIZE];
	uint64_t asked = *from;
	json_t *reply;

	snprintf(request, sizeof(request), "%s,%s", path, link->device);
	reply = ask_from(link->instance, request, asked);
	*from = json_object_get(reply, "next") != NULL ? control_get_number(reply, "next")
						       : LIST_END;
	if (*from > asked)
		return take_items(link, reply);
	json_decref(reply);
	return fail(link->instance, -EPROTO, ENDLESS);
}

json_t *link_values(struct link *link, const char *group)
{
	return link_ask(link, "/rdma/stats", ",group=%s", group);
}

json_t *link_info(struct link *link)
{
	json_t *info = link_get(link, "/rdma/info");

	if (info != NULL && control_get_number(info, "started") != link->started) {
		link_forget(link);
		link->started = control_get_number(info, "started");
	}
	return info;
}

json_t *link_descriptors(struct link *link, const char *group)
{
	if (link->descriptors == NULL)
		link->descriptors = json_object();
	if (json_object_get(link->descriptors, group) == NULL)
		json_object_set_new(
			link->descriptors, group,
			take_items(link, link_ask(link, "/rdma/stats/desc", ",group=%s", group)));
	return json_object_get(link->descriptors, group);
}

json_t *link_set_members(struct link *link)
{
	json_t *qps = link_list(link, QP_LIST);
	json_t *members = qps != NULL ? json_object() : NULL;
	const char *qpn;
	json_t *qp;

	json_object_foreach (qps, qpn, qp) {
		char set[24];

		snprintf(set, sizeof(set), "%u", (unsigned int)control_get_number(qp, "set"));
		if (json_object_get(members, set) == NULL)
			json_object_set_new(members, set, json_array());
		json_array_append_new(json_object_get(members, set),
				      json_integer(strtol(qpn, NULL, 10)));
	}
	json_decref(qps);
	return members;
}

void link_forget(struct link *link)
{
	json_decref(link->descriptors);
	json_decref(link->last_values);
	link->descriptors = NULL;
	link->last_values = NULL;
	census_free(&link->census);
	regions_free(&link->regions);
	choice_free(&link->chosen_qps);
	choice_free(&link->chosen_regions);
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
