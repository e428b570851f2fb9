/* SPDX-License-Identifier: BSD-3-Clause */
/* Prints replies as text. Most print as a list or as fields, and a few have a view of their own. */
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "control_table.h"
#include "session.h"

static void print_names(json_t *names)
{
	struct table table = {0};
	json_t *name;
	size_t index;

	table_column(&table, "", 0);
	json_array_foreach (names, index, name)
		table_value(&table, name);
	table_print(&table, stdout, table_width(stdout));
}

static void print_fields(json_t *reply)
{
	struct table table = {0};
	const char *key;
	json_t *value;

	table_column(&table, "", 0);
	table_column(&table, "", TABLE_WRAP);
	json_object_foreach (reply, key, value) {
		table_cell(&table, "%s", key);
		table_value(&table, value);
	}
	table_print(&table, stdout, table_width(stdout));
}

static void add_field(struct table *table, json_t *item, const char *key)
{
	time_t seconds = (time_t)(control_get_number(item, key) / 1000);
	char clock[16];

	if (strcmp(key, "time") == 0 &&
	    strftime(clock, sizeof(clock), "%T", localtime_r(&seconds, &(struct tm){0})) != 0)
		table_cell(table, "%s", clock);
	else
		table_value(table, json_object_get(item, key));
}

/* Whether no item has a string in `field`. An item may lack the field. */
static bool holds_numbers(json_t *items, const char *field)
{
	const char *key;
	json_t *item;

	json_object_foreach (items, key, item)
		if (json_is_string(json_object_get(item, field)))
			return false;
	return true;
}

static void print_items(const char *columns, json_t *items)
{
	struct control_words fields;
	struct table table = {0};
	char names[256];
	bool shows_keys;
	const char *key;
	json_t *item;

	snprintf(names, sizeof(names), "%s", columns);
	control_split(names, &fields);
	shows_keys = strcmp(fields.word[0], "-") != 0;
	if (shows_keys)
		table_column(&table, fields.word[0], 0);
	for (unsigned int i = 1; i < fields.count; i++) {
		unsigned int text_flags = i == fields.count - 1 ? TABLE_WRAP : 0;
		/* A narrow terminal leaves out a field that ends in '?'. */
		bool is_optional = strchr(fields.word[i], '?') != NULL;
		unsigned int flags;

		fields.word[i][strcspn(fields.word[i], "?")] = '\0';
		flags = holds_numbers(items, fields.word[i]) ? TABLE_RIGHT : text_flags;
		if (is_optional)
			flags |= TABLE_OPTIONAL;
		table_column(&table, fields.word[i], flags);
	}
	json_object_foreach (items, key, item) {
		if (shows_keys)
			table_cell(&table, "%s", key);
		for (unsigned int i = 1; i < fields.count; i++)
			add_field(&table, item, fields.word[i]);
	}
	table_print(&table, stdout, table_width(stdout));
}

static void print_devices(struct control_call *call, json_t *reply)
{
	const char *name;
	json_t *fields;

	if (!call->all_devices) {
		print_fields(reply);
		return;
	}
	json_object_foreach (reply, name, fields) {
		printf("%s:\n", name);
		print_fields(fields);
	}
}

static void print_flow_list(struct control_call *call, json_t *reply)
{
	print_flows(json_object_get(reply, "items"));
}

static void print_flow_id(struct control_call *call, json_t *reply)
{
	printf("added flow %" PRIu64 "\n", control_get_number(reply, "id"));
}

static void print_flow_count(const char *verb, json_t *reply)
{
	uint64_t count = control_get_number(reply, "flows");

	printf("%s %" PRIu64 " flow%s\n", verb, count, count == 1 ? "" : "s");
}

static const struct view {
	const char *path;
	void (*print)(struct control_call *call, json_t *reply);
	const char *verb; /* without `print`: what was done to the flows */
} views[] = {
	{"/rdma/stats", print_stats, NULL},	 {"/rdma/flow/list", print_flow_list, NULL},
	{"/rdma/flow/add", print_flow_id, NULL}, {"/rdma/flow/start", NULL, "started"},
	{"/rdma/flow/stop", NULL, "stopped"},	 {"/rdma/flow/del", NULL, "deleted"},
	{"/rdma/flow/evict", NULL, "evicted"},	 {"/rdma/info", print_devices, NULL},
};

static const struct view *find_view(const char *path)
{
	for (unsigned int i = 0; i < sizeof(views) / sizeof(views[0]); i++)
		if (strcmp(views[i].path, path) == 0)
			return &views[i];
	return NULL;
}

void print_reply(struct control_call *call, json_t *reply)
{
	const struct view *view = find_view(call->command->path);

	if (view != NULL && view->print != NULL)
		view->print(call, reply);
	else if (view != NULL)
		print_flow_count(view->verb, reply);
	else if (call->command->columns != NULL)
		print_items(call->command->columns, json_object_get(reply, "items"));
	else if (json_is_array(reply))
		print_names(reply);
	else
		print_fields(reply);
}
