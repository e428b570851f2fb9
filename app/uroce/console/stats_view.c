/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * `show stats` and `clear stats`. Counters never fall, so clearing only saves their values:
 * session.baselines is {"DEVICE/GROUP/LCORE": {NAME: VALUE}}, where lcore -1 is all of them.
 */
#include <string.h>

#include "control_table.h"
#include "session.h"

#define KEY_LENGTH 128

static const char *baseline_key(char key[KEY_LENGTH], const struct uroce_device *device,
				const struct uroce_stats_group *group, int lcore)
{
	snprintf(key, KEY_LENGTH, "%s/%s/%d", control_device_name(device),
		 uroce_stats_provider(group)->name, lcore);
	return key;
}

static void save_baseline(const struct uroce_device *device, const struct uroce_stats_group *group,
			  int lcore, const uint64_t *values)
{
	const struct uroce_stats_provider *provider = uroce_stats_provider(group);
	json_t *baseline = json_object();
	char key[KEY_LENGTH];

	for (unsigned int i = 0; i < provider->count; i++)
		if (!(provider->descs[i].flags & UROCE_STAT_GAUGE))
			control_set_number(baseline, provider->descs[i].name, values[i]);
	control_set(session.baselines, baseline_key(key, device, group, lcore), baseline);
}

/*
 * Reads each engine's counters, which are fresh and leave the group's snapshot alone. A group that
 * can't be read keeps its old baseline, and `show stats` reports the error.
 */
static void clear_group(const struct uroce_device *device, struct uroce_stats_group *group)
{
	unsigned int count = uroce_stats_provider(group)->count;
	struct uroce_device_info info;
	uint64_t values[count + 1];
	uint64_t sums[count + 1];

	uroce_device_query(device, &info);
	memset(sums, 0, sizeof(sums));
	for (unsigned int engine = 0; engine < info.engine_count; engine++) {
		if (uroce_stats_read(group, (int)engine, values) < 0)
			return;
		save_baseline(device, group, (int)info.lcores[engine], values);
		for (unsigned int i = 0; i < count; i++)
			sums[i] += values[i];
	}
	save_baseline(device, group, -1, sums);
}

json_t *clear_stats(struct control_call *call)
{
	struct uroce_stats_group *group;

	for (unsigned int i = 0; (group = uroce_device_group(call->device, i)) != NULL; i++)
		clear_group(call->device, group);
	return json_null();
}

void subtract_baseline(struct control_call *call, json_t *values)
{
	int lcore = control_given(call, "lcore") ? (int)control_number(call, "lcore") : -1;
	char key[KEY_LENGTH];
	json_t *baseline = json_object_get(
		session.baselines, baseline_key(key, call->device, control_group(call), lcore));
	const char *name;
	json_t *value;

	json_object_foreach (values, name, value) {
		uint64_t total = json_integer_value(value);
		uint64_t cleared = control_get_number(baseline, name);

		/* The snapshot may be older than the baseline. */
		json_integer_set(value, (json_int_t)(total > cleared ? total - cleared : 0));
	}
}

/* {NAME: UNIT} for each counter that the replies have: devices may differ. */
static json_t *find_units(struct control_call *call, json_t *replies)
{
	json_t *units = json_object();

	for (unsigned int i = 0; i < call->control->device_count; i++) {
		const struct uroce_stats_provider *provider;
		json_t *values;

		call->device = call->control->devices[i];
		values = json_object_get(replies, control_device_name(call->device));
		if (values == NULL)
			continue;
		provider = uroce_stats_provider(control_group(call));
		for (unsigned int j = 0; j < provider->count; j++)
			if (json_object_get(values, provider->descs[j].name) != NULL)
				control_set_string(units, provider->descs[j].name,
						   provider->descs[j].unit);
	}
	return units;
}

void print_stats(struct control_call *call, json_t *reply)
{
	json_t *replies = call->all_devices
				  ? json_incref(reply)
				  : json_pack("{sO}", control_device_name(call->device), reply);
	json_t *units = find_units(call, replies);
	struct table table = {0};
	const char *device;
	const char *name;
	json_t *values;
	json_t *unit;

	table_column(&table, "counter", 0);
	json_object_foreach (replies, device, values)
		table_column(&table, device, TABLE_RIGHT);
	table_column(&table, "unit", 0);
	json_object_foreach (units, name, unit) {
		table_cell(&table, "%s", name);
		json_object_foreach (replies, device, values)
			table_value(&table, json_object_get(values, name));
		table_value(&table, unit);
	}
	table_print(&table, stdout, table_width(stdout));
	json_decref(units);
	json_decref(replies);
}
