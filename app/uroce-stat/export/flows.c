/* SPDX-License-Identifier: BSD-3-Clause */
/* The metrics of an instance's flows. */
#include "scrape.h"
#include "source/instances.h"
#include "support.h"

/* A field of /rdma/flow/list. Its counters start from zero with each run of the flow. */
struct field {
	const char *name;
	const char *kind;
	const char *unit;
	const char *help;
};

/* clang-format off */
static const struct field results[] = {
	{"active", "gauge", "", "1 from the flow's start until it is done or has failed"},
	{"messages", "counter", "", "Messages that the flow completed"},
	{"bytes", "counter", "", "Payload of the flow's messages"},
	{"received", "counter", "", "Messages that the flow's receiver got"},
	/* It falls when a message that was counted as lost arrives late. */
	{"lost", "gauge", "", "Messages that the flow's receiver did not get"},
	{"errors", "counter", "", "Messages of the flow that completed with an error"},
	{"verify_errors", "counter", "", "Messages of the flow that arrived with a wrong byte"},
	{"elapsed_ns", "gauge", "ns", "Time that the flow has run"},
	{0},
};

static const struct field latencies[] = {
	{"lat_p50_ns", "gauge", "ns", "Median latency of the flow's whole run"},
	{"lat_p90_ns", "gauge", "ns", "90th percentile of latency in the flow's whole run"},
	{"lat_p99_ns", "gauge", "ns", "99th percentile of latency in the flow's whole run"},
	{"lat_p999_ns", "gauge", "ns", "99.9th percentile of latency in the flow's whole run"},
	{"lat_max_ns", "gauge", "ns", "Highest latency in the flow's whole run"},
	{0},
};
/* clang-format on */

static void add_fields(json_t *metrics, const struct field *fields, const json_t *item,
		       const char *labels)
{
	for (const struct field *field = fields; field->name != NULL; field++) {
		json_t *descriptor;

		if (!json_is_integer(json_object_get(item, field->name)))
			continue;
		descriptor = json_pack("{ssssss}", "kind", field->kind, "unit", field->unit, "help",
				       field->help);
		metrics_add(metrics, "flow", field->name, descriptor, labels,
			    control_get_number(item, field->name));
		json_decref(descriptor);
	}
}

static void add_flow(json_t *metrics, const struct instance *instance, const char *id,
		     const json_t *item)
{
	char labels[LABELS_LENGTH];

	labels_of_port(labels, instance, text_of(item, "device"));
	labels_add(labels, "flow", id);
	add_fields(metrics, results, item, labels);
	/* Before the first message the latencies are 0, which would pass for a result. */
	if (control_get_number(item, "messages") > 0)
		add_fields(metrics, latencies, item, labels);
	labels_add(labels, "op", text_of(item, "op"));
	labels_add(labels, "type", text_of(item, "type"));
	labels_add(labels, "to", text_of(item, "to"));
	labels_add(labels, "state", text_of(item, "state"));
	metrics_add_gauge(metrics, "flow_info", "", "Always 1. The labels describe the flow",
			  labels, 1);
}

static void add_states(json_t *metrics, const struct instance *instance)
{
	for (size_t state = 0; state < FLOW_STATES; state++) {
		char labels[LABELS_LENGTH] = "";

		labels_add(labels, "prefix", instance->prefix);
		labels_add(labels, "state", flow_state_names[state]);
		metrics_add_gauge(
			metrics, "flows", "",
			"Flows in this state, with those that have no series of their own", labels,
			instance->flows.in_state[state]);
	}
}

void add_flows(json_t *metrics, struct instance *instance, size_t most)
{
	json_t *items = top_flows_read(instance, most);
	const char *id;
	json_t *item;

	if (items == NULL)
		return;
	add_states(metrics, instance);
	json_object_foreach (items, id, item)
		add_flow(metrics, instance, id, item);
	json_decref(items);
}
