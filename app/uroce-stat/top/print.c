/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints a view as two tables, which drop columns as the terminal narrows. */
#include <string.h>

#include "control_table.h"
#include "support.h"
#include "top.h"

/* The width of the mandatory columns, without the link's name. */
#define WIDTH_BESIDE_NAME 56
#define MIN_NAME_WIDTH 12
#define MAX_DETAILS 3

enum format {
	AS_PLAIN,
	AS_NAME,
	AS_COUNT,
	AS_GIGABITS,
	AS_PERCENT,
};

struct column {
	const char *title;
	const char *key;
	enum format format;
	unsigned int flags;
};

static const struct column link_columns[] = {
	{"link", "ifname", AS_NAME, 0},
	{"state", "state", AS_PLAIN, 0},
	{"tx pkt/s", "sent_pkts_per_s", AS_COUNT, TABLE_RIGHT | TABLE_OPTIONAL},
	{"tx Gb/s", "sent_bytes_per_s", AS_GIGABITS, TABLE_RIGHT},
	{"rx pkt/s", "rcvd_pkts_per_s", AS_COUNT, TABLE_RIGHT | TABLE_OPTIONAL},
	{"rx Gb/s", "rcvd_bytes_per_s", AS_GIGABITS, TABLE_RIGHT},
	{"resent/s", "retransmitted_pkts_per_s", AS_COUNT, TABLE_RIGHT},
	{"dropped/s", "dropped_pkts_per_s", AS_COUNT, TABLE_RIGHT},
	{"QPs", "qps", AS_PLAIN, TABLE_RIGHT | TABLE_OPTIONAL},
	{0},
};

static const struct column qp_columns[] = {
	{"link", "ifname", AS_NAME, 0},
	{"qpn", "qpn", AS_PLAIN, TABLE_RIGHT},
	{"state", "state", AS_PLAIN, 0},
	{"pkt/s", "pkts_per_s", AS_COUNT, TABLE_RIGHT | TABLE_OPTIONAL},
	{"Gb/s", "bytes_per_s", AS_GIGABITS, TABLE_RIGHT},
	{"trouble", "trouble", AS_COUNT, TABLE_RIGHT},
	{"now/s", "trouble_per_s", AS_COUNT, TABLE_RIGHT | TABLE_OPTIONAL},
	{"cause", "cause", AS_PLAIN, 0},
	{"stall%", "stalled_ns_per_s", AS_PERCENT, TABLE_RIGHT | TABLE_OPTIONAL},
	{"peer", "peer", AS_PLAIN, TABLE_OPTIONAL},
	{"peer_qpn", "peer_qpn", AS_PLAIN, TABLE_RIGHT | TABLE_OPTIONAL},
	{"lcore", "lcore", AS_PLAIN, TABLE_RIGHT | TABLE_OPTIONAL},
	{"pid", "pid", AS_PLAIN, TABLE_RIGHT | TABLE_OPTIONAL},
	{0},
};

/* Names differ at their ends, so a long one loses its start. */
static void add_name(struct table *table, const char *name, int width)
{
	int room = width - WIDTH_BESIDE_NAME;
	int excess = (int)strlen(name) - (room > MIN_NAME_WIDTH ? room : MIN_NAME_WIDTH);

	if (excess > 0)
		table_cell(table, "..%s", name + excess + strlen(".."));
	else
		table_cell(table, "%s", name);
}

/* From 100,000 on, a count has three digits and an SI prefix. */
static void add_count(struct table *table, double count)
{
	const char *prefix = "kMGTPE";
	int decimals = 0;

	if (count < 100000) {
		table_cell(table, "%.0f", count);
		return;
	}
	for (count /= 1000; count >= 999.5; prefix++)
		count /= 1000;
	if (count < 9.995)
		decimals = 2;
	else if (count < 99.95)
		decimals = 1;
	table_cell(table, "%.*f%c", decimals, count, *prefix);
}

static void add_cell(struct table *table, const struct column *column, json_t *record, int width)
{
	json_t *value = json_object_get(record, column->key);
	double number = control_get_number(record, column->key);

	switch (value != NULL ? column->format : AS_PLAIN) {
	case AS_NAME:
		add_name(table, json_string_value(value), width);
		break;
	case AS_COUNT:
		add_count(table, number);
		break;
	case AS_GIGABITS:
		table_float(table, number * 8 / 1e9);
		break;
	case AS_PERCENT:
		/* A stall is counted all at once, so it may exceed the interval. */
		table_cell(table, "%.0f", number < NS_PER_SECOND ? number / 1e7 : 100);
		break;
	default:
		table_value(table, value);
	}
}

static void print_records(const struct column *columns, json_t *records, FILE *out, int width)
{
	struct table table = {0};
	json_t *record;
	size_t index;

	for (const struct column *column = columns; column->title != NULL; column++)
		table_column(&table, column->title, column->flags);
	json_array_foreach (records, index, record) {
		for (const struct column *column = columns; column->title != NULL; column++)
			add_cell(&table, column, record, width);
		if (index < MAX_DETAILS && *text_of(record, "detail") != '\0')
			table_note(&table, "%s", text_of(record, "detail"));
	}
	table_print(&table, out, width);
}

void top_print(json_t *view, FILE *out, int width)
{
	json_t *error;
	size_t index;

	json_array_foreach (json_object_get(view, "errors"), index, error)
		fprintf(out, "%s\n", json_string_value(error));
	if (json_array_size(json_object_get(view, "links")) == 0) {
		fputs("Waiting for a uroce.\n", out);
		return;
	}
	print_records(link_columns, json_object_get(view, "links"), out, width);
	fputc('\n', out);
	print_records(qp_columns, json_object_get(view, "qps"), out, width);
}

size_t top_room(json_t *view, int lines)
{
	/* The 3 are the two headings, and the line between the tables. */
	int taken = json_array_size(json_object_get(view, "errors")) +
		    json_array_size(json_object_get(view, "links")) + 3;

	return lines > taken ? lines - taken : 0;
}
