/* SPDX-License-Identifier: BSD-3-Clause */
/* Samples the devices' counters, and prints their rates. */
#include <string.h>

#include "console/editor.h"
#include "control_table.h"
#include "rates.h"
#include "stop.h"

static const struct rate {
	const char *title;
	const char *counters; /* a prefix; the counters that have it are summed */
	bool in_gigabits;
} rates[] = {
	{"tx pkt/s", "sent_pkts", false},	   {"tx Gb/s", "sent_bytes", true},
	{"rx pkt/s", "rcvd_pkts", false},	   {"rx Gb/s", "rcvd_bytes", true},
	{"resent/s", "retransmitted_pkts", false}, {"dropped/s", "drop_", false},
};

#define RATE_COUNT (sizeof(rates) / sizeof(rates[0]))

struct sample {
	uint64_t time;
	uint64_t totals[RTE_MAX_ETHPORTS][RATE_COUNT];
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

static void take_sample(const struct control *control, struct sample *sample)
{
	sample->time = host_monotonic_ns();
	for (unsigned int i = 0; i < control->device_count; i++)
		read_totals(control->devices[i], sample->totals[i]);
}

static void print_rates(const struct control *control, const struct sample *before,
			const struct sample *after, FILE *out)
{
	double seconds = (after->time - before->time) / 1e9;
	struct table table = {0};

	table_column(&table, "device", 0);
	for (unsigned int rate = 0; rate < RATE_COUNT; rate++)
		table_column(&table, rates[rate].title, TABLE_RIGHT);
	for (unsigned int i = 0; i < control->device_count; i++) {
		table_cell(&table, "%s", control_device_name(control->devices[i]));
		for (unsigned int rate = 0; rate < RATE_COUNT; rate++) {
			double per_second =
				(after->totals[i][rate] - before->totals[i][rate]) / seconds;

			if (rates[rate].in_gigabits)
				table_float(&table, per_second * 8 / 1e9);
			else
				table_cell(&table, "%.0f", per_second);
		}
	}
	editor_hide();
	table_print(&table, out, table_width(out));
	editor_show();
}

void rates_run(const struct control *control, uint64_t period_ns, FILE *out)
{
	struct sample after = {0};

	take_sample(control, &after);
	while (stop_wait(-1, after.time + period_ns) != WAKE_STOP) {
		struct sample before = after;

		take_sample(control, &after);
		print_rates(control, &before, &after, out);
	}
}
