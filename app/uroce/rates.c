/* SPDX-License-Identifier: BSD-3-Clause */
/* Samples the devices' counters and the flows, and prints their rates. */
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include <rte_common.h>

#include "console/editor.h"
#include "control_table.h"
#include "flow_commands.h"
#include "rates.h"
#include "stop.h"

static const struct rate {
	const char *title;
	const char *key;      /* in JSON */
	const char *counters; /* a prefix; the counters that have it are summed */
	bool counts_bytes;
} rates[] = {
	{"tx pkt/s", "tx_pps", "sent_pkts", false},
	{"tx Gb/s", "tx_bps", "sent_bytes", true},
	{"rx pkt/s", "rx_pps", "rcvd_pkts", false},
	{"rx Gb/s", "rx_bps", "rcvd_bytes", true},
	{"resent/s", "resent_pps", "retransmitted_pkts", false},
	{"dropped/s", "dropped_pps", "drop_", false},
	/* The table has no room for these. */
	{NULL, "marked_pps", "np_ecn_marked_roce_packets", false},
	{NULL, "cnp_pps", "rp_cnp_handled", false},
};

#define RATE_COUNT (sizeof(rates) / sizeof(rates[0]))

struct sample {
	uint64_t time;
	uint64_t totals[RTE_MAX_ETHPORTS][RATE_COUNT];
	json_t *flows; /* the reply of /rdma/flow/list, or NULL */
};

static void read_totals(struct uroce_device *device, uint64_t totals[RATE_COUNT])
{
	struct uroce_stats_group *group = uroce_device_group(device, 0);
	const struct uroce_stats_provider *provider = uroce_stats_provider(group);
	uint64_t values[provider->count];

	if (uroce_stats_read(group, UROCE_STATS_ALL_ENGINES, values) < 0)
		return;
	for (unsigned int rate = 0; rate < RATE_COUNT; rate++) {
		const char *start = rates[rate].counters;

		totals[rate] = 0;
		for (unsigned int i = 0; i < provider->count; i++)
			if (strncmp(provider->descs[i].name, start, strlen(start)) == 0)
				totals[rate] += values[i];
	}
}

static void take_sample(const struct control *control, struct sample *sample, bool with_flows)
{
	sample->time = host_monotonic_ns();
	for (unsigned int i = 0; i < control->device_count; i++)
		read_totals(control->devices[i], sample->totals[i]);
	sample->flows = with_flows ? flow_commands_list(control) : NULL;
}

static uint64_t per_second(const struct sample *before, const struct sample *after,
			   uint64_t increase)
{
	uint64_t period_ns = after->time - before->time;

	return ((unsigned __int128)increase * NS_PER_SECOND + period_ns / 2) / period_ns;
}

/* In packets or bits a second. */
static uint64_t device_rate(const struct sample *before, const struct sample *after,
			    unsigned int device, unsigned int rate)
{
	uint64_t increase = after->totals[device][rate] - before->totals[device][rate];

	return per_second(before, after, rates[rate].counts_bytes ? 8 * increase : increase);
}

static void print_table(const struct control *control, const struct sample *before,
			const struct sample *after)
{
	struct table table = {0};

	table_column(&table, "device", 0);
	for (unsigned int rate = 0; rates[rate].title != NULL; rate++)
		table_column(&table, rates[rate].title, TABLE_RIGHT);
	for (unsigned int i = 0; i < control->device_count; i++) {
		table_cell(&table, "%s", control_device_name(control->devices[i]));
		for (unsigned int rate = 0; rates[rate].title != NULL; rate++) {
			if (rates[rate].counts_bytes)
				table_float(&table, device_rate(before, after, i, rate) / 1e9);
			else
				table_cell(&table, "%" PRIu64, device_rate(before, after, i, rate));
		}
	}
	editor_hide();
	table_print(&table, stdout, table_width(stdout));
	editor_show();
}

static json_t *describe_devices(const struct control *control, const struct sample *before,
				const struct sample *after)
{
	json_t *devices = json_object();

	for (unsigned int i = 0; i < control->device_count; i++) {
		json_t *device = json_object();

		for (unsigned int rate = 0; rate < RATE_COUNT; rate++)
			control_set_number(device, rates[rate].key,
					   device_rate(before, after, i, rate));
		control_set(devices, control_device_name(control->devices[i]), device);
	}
	return devices;
}

/* A flow's totals begin at zero in each run. `old` may be NULL. */
static uint64_t flow_increase(const json_t *old, const json_t *flow, const char *key)
{
	uint64_t total = control_get_number(flow, key);

	if (control_get_number(old, "runs") != control_get_number(flow, "runs"))
		return total;
	return total - RTE_MIN(control_get_number(old, key), total);
}

static json_t *describe_flows(const struct sample *before, const struct sample *after)
{
	json_t *flows = json_object_get(after->flows, "items");
	const char *id;
	json_t *flow;

	json_object_foreach (flows, id, flow) {
		const json_t *old = json_object_get(json_object_get(before->flows, "items"), id);

		control_set_number(flow, "messages_per_s",
				   per_second(before, after, flow_increase(old, flow, "messages")));
		control_set_number(
			flow, "bps",
			per_second(before, after, 8 * flow_increase(old, flow, "bytes")));
	}
	return json_incref(flows);
}

static void print_json(const struct control *control, const struct sample *before,
		       const struct sample *after)
{
	json_t *line = json_object();
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	control_set_number(line, "time", (now.tv_sec * NS_PER_SECOND + now.tv_nsec) / NS_PER_MS);
	control_set_number(line, "period_ns", after->time - before->time);
	control_set(line, "devices", describe_devices(control, before, after));
	control_set(line, "flows", describe_flows(before, after));
	editor_hide();
	if (control_test_and_clear_oom())
		fputs(CONTROL_NO_MEMORY_REPLY, stdout);
	else
		control_write_json(stdout, line);
	putchar('\n');
	editor_show();
	json_decref(line);
}

void rates_run(const struct control *control, uint64_t period_ns, bool json)
{
	struct sample after = {0};

	take_sample(control, &after, json);
	while (stop_wait(-1, after.time + period_ns) != WAKE_STOP) {
		struct sample before = after;

		take_sample(control, &after, json);
		if (json)
			print_json(control, &before, &after);
		else
			print_table(control, &before, &after);
		json_decref(before.flows);
	}
	json_decref(after.flows);
}
