/* SPDX-License-Identifier: BSD-3-Clause */
/* One scrape: the metrics of each instance and link, and of a link's top QPs and MRs. */
#include <inttypes.h>
#include <string.h>

#include "scrape.h"
#include "source/instances.h"
#include "support.h"

#define POLL_GROUP "poll"

void labels_of_port(char labels[LABELS_LENGTH], const struct instance *instance, const char *device)
{
	*labels = '\0';
	labels_add(labels, "device", device);
	labels_add(labels, "port", "1");
	labels_add(labels, "prefix", instance->prefix);
}

/* A shared device is read from its files, which outlive its processes. */
static bool has_process(const struct link *link, const json_t *info)
{
	return !local_is_prefix(link->instance->socket_path) ||
	       control_get_number(info, "processes") > 0;
}

static void add_gauges(json_t *metrics, struct link *link, json_t *info, const char *labels)
{
	metrics_add_gauge(metrics, "start_time", "ms",
			  "When the device was opened, since the Unix epoch", labels,
			  control_get_number(info, "started"));
	/* Not 0 without a process, since that means a fault of the link. */
	if (has_process(link, info))
		metrics_add_gauge(metrics, "port_up", "", "1 if the port is up", labels,
				  strcmp(text_of(info, "state"), "up") == 0);
	if (json_object_get(info, "processes") != NULL)
		metrics_add_gauge(metrics, "processes", "", "Processes that share the device",
				  labels, control_get_number(info, "processes"));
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

static void add_number_label(char labels[LABELS_LENGTH], const char *key, uint32_t number)
{
	char text[CONTROL_NUMBER_LENGTH];

	snprintf(text, sizeof(text), "%u", number);
	labels_add(labels, key, text);
}

static void add_lcore(json_t *metrics, struct link *link, uint32_t lcore, const json_t *values,
		      const char *port_labels)
{
	json_t *cycles =
		json_pack("{sO*sO*}", "busy_cycles", json_object_get(values, "busy_cycles"),
			  "idle_cycles", json_object_get(values, "idle_cycles"));
	char labels[LABELS_LENGTH];

	snprintf(labels, sizeof(labels), "%s", port_labels);
	add_number_label(labels, "lcore", lcore);
	add_counters(metrics, "lcore", cycles, link_descriptors(link, POLL_GROUP), labels);
	json_decref(cycles);
}

/* `totals` is the group poll, whose sums would hide one busy lcore among idle ones. */
static void add_lcores(json_t *metrics, struct link *link, const json_t *lcores, json_t *totals,
		       const char *labels)
{
	json_t *lcore;
	size_t index;

	json_array_foreach (lcores, index, lcore) {
		uint32_t number = json_integer_value(lcore);
		json_t *values = json_array_size(lcores) == 1
					 ? json_incref(totals)
					 : link_ask(link, "/rdma/stats",
						    ",group=" POLL_GROUP ",lcore=%" PRIu32, number);

		if (values == NULL)
			return;
		add_lcore(metrics, link, number, values, labels);
		json_decref(values);
	}
}

static void add_group(json_t *metrics, struct link *link, const json_t *info, const char *group,
		      const char *labels)
{
	json_t *descriptors = link_descriptors(link, group);
	json_t *values = descriptors != NULL ? link_values(link, group) : NULL;
	bool is_default = strcmp(group, DEFAULT_GROUP) == 0;

	if (values == NULL)
		return;
	add_counters(metrics, is_default ? "" : group, values, descriptors, labels);
	if (is_default)
		add_histograms(metrics, values, labels);
	if (strcmp(group, POLL_GROUP) == 0)
		add_lcores(metrics, link, json_object_get(info, "lcores"), values, labels);
	json_decref(values);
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
		json_t *items = link_top_n(link, QP_LIST, top);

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
	items = link_top_n(link, MR_LIST, &link->top_mrs);
	json_object_foreach (items, number, item)
		if (control_get_number(item, "odp") != 0)
			add_mr(metrics, link, number, item, labels);
	json_decref(items);
}

/* Returns whether the device answered, and has a process. */
static bool add_link(json_t *metrics, struct link *link, struct scrape_limits limits)
{
	char labels[LABELS_LENGTH];
	json_t *info = link_info(link);
	json_t *group;
	size_t index;
	bool is_alive;

	if (info == NULL)
		return false;
	is_alive = has_process(link, info);
	labels_of_port(labels, link->instance, link->device);
	add_gauges(metrics, link, info, labels);
	json_array_foreach (json_object_get(info, "groups"), index, group)
		if (json_is_string(group))
			add_group(metrics, link, info, json_string_value(group), labels);
	if (limits.mrs > 0 && control_get_number(info, "odp") != 0)
		add_mrs(metrics, link, limits.mrs, labels);
	json_decref(info);
	if (limits.qps > 0)
		add_qps(metrics, link, limits.qps, labels);
	return is_alive;
}

static void add_instance(json_t *metrics, struct instance *instance, struct scrape_limits limits)
{
	char labels[LABELS_LENGTH] = "";
	bool is_alive = false;
	struct link *link;

	/* A stale socket, or another DPDK program. */
	if (!instance->answered && instance->failures == 0)
		return;
	TAILQ_FOREACH (link, &instance->links, entry)
		if (instance->answered && add_link(metrics, link, limits))
			is_alive = true;
	if (is_alive && limits.flows > 0)
		add_flows(metrics, instance, limits.flows);
	labels_add(labels, "prefix", instance->prefix);
	metrics_add_gauge(metrics, "up", "", "1 if the instance answers, and has a process", labels,
			  is_alive);
	if (instance->failures > 0)
		metrics_add_gauge(metrics, "scrape_errors", "",
				  "Requests to the instance that failed in this scrape, if any did",
				  labels, instance->failures);
}

void scrape(struct instances *instances, struct scrape_limits limits, FILE *out)
{
	json_t *metrics = json_object();
	struct instance *instance;

	instances_refresh(instances);
	TAILQ_FOREACH (instance, &instances->list, entry)
		add_instance(metrics, instance, limits);
	metrics_write(metrics, out);
	json_decref(metrics);
}
