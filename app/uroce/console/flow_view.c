/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of flows and their results. */
#include <inttypes.h>
#include <string.h>

#include "control_table.h"
#include "session.h"

static void add_columns(struct table *table)
{
	table_column(table, "id", TABLE_RIGHT);
	table_column(table, "op", 0);
	table_column(table, "size", TABLE_RIGHT);
	table_column(table, "state", 0);
	table_column(table, "messages", TABLE_RIGHT);
	table_column(table, "seconds", TABLE_RIGHT | TABLE_OPTIONAL);
	table_column(table, "Mmsg/s", TABLE_RIGHT);
	table_column(table, "Gb/s", TABLE_RIGHT);
	table_column(table, "p50 us", TABLE_RIGHT);
	table_column(table, "p99 us", TABLE_RIGHT);
	table_column(table, "max us", TABLE_RIGHT | TABLE_OPTIONAL);
	table_column(table, "qps", TABLE_RIGHT | TABLE_OPTIONAL);
	table_column(table, "device", TABLE_OPTIONAL);
	table_column(table, "to", TABLE_OPTIONAL);
}

static void add_measurements(struct table *table, json_t *flow)
{
	double messages = control_get_number(flow, "messages");
	double ns = control_get_number(flow, "elapsed_ns");
	const double figures[] = {
		ns / 1e9,
		ns > 0 ? messages * 1e3 / ns : 0,
		ns > 0 ? control_get_number(flow, "bytes") * 8.0 / ns : 0,
		control_get_number(flow, "lat_p50_ns") / 1e3,
		control_get_number(flow, "lat_p99_ns") / 1e3,
		control_get_number(flow, "lat_max_ns") / 1e3,
	};

	for (unsigned int i = 0; i < sizeof(figures) / sizeof(figures[0]); i++) {
		if (messages > 0)
			table_float(table, figures[i]);
		else
			table_cell(table, "-");
	}
}

/* What a row has no room for. */
static void add_notes(struct table *table, json_t *flow)
{
	const char *reason = json_string_value(json_object_get(flow, "reason"));
	const char *sizes = json_string_value(json_object_get(flow, "sizes"));
	uint64_t verify_errors = control_get_number(flow, "verify_errors");
	uint64_t received = control_get_number(flow, "received");
	uint64_t lost = control_get_number(flow, "lost");

	if (reason != NULL && reason[0] != '\0')
		table_note(table, "%s", reason);
	if (verify_errors > 0)
		table_note(table, "verify errors: %" PRIu64, verify_errors);
	if (lost > 0)
		table_note(table, "lost %" PRIu64 " messages (%.3g%%), received %" PRIu64, lost,
			   100.0 * lost / (lost + received), received);
	if (sizes != NULL && strpbrk(sizes, ",-") != NULL)
		table_note(table, "sizes: %s", sizes);
	if (control_get_number(flow, "reverse_messages") > 0)
		table_note(table, "both directions: the peer sent %" PRIu64 " of the messages",
			   control_get_number(flow, "reverse_messages"));
}

static void add_flow(struct table *table, const char *id, json_t *flow)
{
	char size[CONTROL_NUMBER_LENGTH];

	table_cell(table, "%s", id);
	table_value(table, json_object_get(flow, "op"));
	table_cell(table, "%s", control_format_size(control_get_number(flow, "size"), size));
	table_value(table, json_object_get(flow, "state"));
	table_value(table, json_object_get(flow, "messages"));
	add_measurements(table, flow);
	table_value(table, json_object_get(flow, "qps"));
	table_value(table, json_object_get(flow, "device"));
	table_value(table, json_object_get(flow, "to"));
	add_notes(table, flow);
}

void print_flows(json_t *flows)
{
	struct table table = {0};
	uint64_t verified = 0;
	uint64_t verify_errors = 0;
	const char *id;
	json_t *flow;

	add_columns(&table);
	json_object_foreach (flows, id, flow) {
		add_flow(&table, id, flow);
		if (control_get_number(flow, "verify"))
			verified += control_get_number(flow, "messages");
		verify_errors += control_get_number(flow, "verify_errors");
	}
	table_print(&table, stdout, table_width(stdout));
	if (verified > 0)
		printf("verify: %" PRIu64 " messages, %" PRIu64 " errors\n", verified,
		       verify_errors);
}
