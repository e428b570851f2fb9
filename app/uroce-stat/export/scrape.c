/* SPDX-License-Identifier: BSD-3-Clause */
/* One scrape: the metrics of each link, and of its top QPs and MRs. */
#include <string.h>

#include "metrics.h"
#include "source/instances.h"
#include "support.h"

static void add_gauges(json_t *metrics, json_t *info, const char *labels)
{
	metrics_add_gauge(metrics, "start_time", "ms",
			  "When the device was opened, since the Unix epoch", labels,
			  control_get_number(info, "started"));
	metrics_add_gauge(metrics, "port_up", "", "1 if the port is up", labels,
			  strcmp(text_of(info, "state"), "up") == 0);
	metrics_add_gauge(metrics, "impaired", "", "1 if the link is impaired on purpose", labels,
			  control_get_number(info, "impaired") != 0);
}

/* A value without a descriptor is no counter. */
static void add_counters(json_t *metrics, const char *scope, json_t *values, json_t *descriptors,
			 const char *labels)
{
	const char *name;
	json_t *value;

	json_object_foreach (values, name, value) {
		json_t *descriptor = json_object_get(descriptors, name);

		if (descriptor != NULL && json_is_integer(value))
			metrics_add(metrics, scope, name, descriptor, labels,
				    json_integer_value(value));
	}
}

static void add_group(json_t *metrics, struct link *link, const char *group, const char *labels)
{
	json_t *descriptors = link_descriptors(link, group);
	json_t *values = descriptors != NULL ? link_values(link, group) : NULL;

	add_counters(metrics, strcmp(group, DEFAULT_GROUP) == 0 ? "" : group, values, descriptors,
		     labels);
	json_decref(values);
}

static void add_number_label(char labels[LABELS_LENGTH], const char *key, uint32_t number)
{
	char text[CONTROL_NUMBER_LENGTH];

	snprintf(text, sizeof(text), "%u", number);
	labels_add(labels, key, text);
}

static void add_qp(json_t *metrics, struct link *link, const char *qpn, json_t *item,
		   const char *port_labels)
{
	char labels[LABELS_LENGTH];

	snprintf(labels, sizeof(labels), "%s", port_labels);
	labels_add(labels, "qpn", qpn);
	add_counters(metrics, "qp", item, link_descriptors(link, DEFAULT_GROUP), labels);
	labels_add(labels, "type", text_of(item, "type"));
	labels_add(labels, "state", text_of(item, "state"));
	labels_add(labels, "peer", text_of(item, "peer"));
	add_number_label(labels, "peer_qpn", control_get_number(item, "peer_qpn"));
	metrics_add_gauge(metrics, "qp_info", "", "Always 1. The labels describe the QP", labels,
			  1);
}

/* Reads the top QPs. They are picked anew when the cache expires, or when one has gone. */
static json_t *read_qps(struct link *link, size_t most)
{
	struct top_n *top = &link->top_qps;

	if (host_monotonic_ns() < top->expires) {
		json_t *items = top_n_read(top, link, QP_LIST);

		if (items == NULL || json_object_size(items) == top->count)
			return items;
		json_decref(items);
	}
	return qp_snapshot_pick_top(link, most);
}

static void add_qps(json_t *metrics, struct link *link, size_t most, const char *labels)
{
	json_t *items = read_qps(link, most);
	const char *qpn;
	json_t *item;

	json_object_foreach (items, qpn, item)
		add_qp(metrics, link, qpn, item, labels);
	json_decref(items);
}

static void add_mr(json_t *metrics, struct link *link, const char *number, json_t *item,
		   const char *port_labels)
{
	char labels[LABELS_LENGTH];

	snprintf(labels, sizeof(labels), "%s", port_labels);
	labels_add(labels, "mrn", number);
	add_counters(metrics, "mr", item, link_descriptors(link, DEFAULT_GROUP), labels);
	metrics_add_gauge(metrics, "mr_length_bytes", "", "The length of the on-demand region",
			  labels, control_get_number(item, "length"));
}

static void add_mrs(json_t *metrics, struct link *link, size_t most, const char *labels)
{
	const char *number;
	json_t *items;
	json_t *item;

	if (host_monotonic_ns() >= link->top_mrs.expires)
		mr_snapshot_pick_top(link, most);
	items = top_n_read(&link->top_mrs, link, MR_LIST);
	json_object_foreach (items, number, item)
		if (control_get_number(item, "odp") != 0)
			add_mr(metrics, link, number, item, labels);
	json_decref(items);
}

static void add_link(json_t *metrics, struct link *link, struct scrape_limits limits)
{
	char labels[LABELS_LENGTH] = "";
	json_t *info = link_info(link);
	json_t *group;
	size_t index;

	if (info == NULL)
		return;
	labels_add(labels, "device", link->device);
	labels_add(labels, "port", "1");
	labels_add(labels, "prefix", link->instance->prefix);
	add_gauges(metrics, info, labels);
	json_array_foreach (json_object_get(info, "groups"), index, group)
		if (json_is_string(group))
			add_group(metrics, link, json_string_value(group), labels);
	if (limits.mrs > 0 && control_get_number(info, "odp") != 0)
		add_mrs(metrics, link, limits.mrs, labels);
	json_decref(info);
	if (limits.qps > 0)
		add_qps(metrics, link, limits.qps, labels);
}

static void add_failures(json_t *metrics, const struct instance *instance)
{
	char labels[LABELS_LENGTH] = "";

	labels_add(labels, "prefix", instance->prefix);
	metrics_add_gauge(metrics, "scrape_errors", "",
			  "Requests to the instance that failed in this scrape, if any did", labels,
			  instance->failures);
}

void scrape(struct instances *instances, struct scrape_limits limits, FILE *out)
{
	json_t *metrics = json_object();
	struct instance *instance;

	instances_refresh(instances);
	for (unsigned int i = 0; i < instances->link_count; i++)
		add_link(metrics, instances->links[i], limits);
	TAILQ_FOREACH (instance, &instances->list, entry)
		if (instance->failures > 0)
			add_failures(metrics, instance);
	metrics_write(metrics, out);
	json_decref(metrics);
}
