/* SPDX-License-Identifier: BSD-3-Clause */
/* Samples the links and their QPs, and turns the counters into the rates of a view. */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"
#include "top.h"

static const struct {
	const char *key;
	const char *counters; /* a pattern */
} port_rates[] = {
	{"sent_pkts_per_s", "sent_pkts"},
	{"sent_bytes_per_s", "sent_bytes"},
	{"rcvd_pkts_per_s", "rcvd_pkts"},
	{"rcvd_bytes_per_s", "rcvd_bytes"},
	{"retransmitted_pkts_per_s", "retransmitted_pkts"},
	{"dropped_pkts_per_s", "drop_*"},
};

static const char *const measure_keys[MEASURE_COUNT] = {"pkts_per_s", "bytes_per_s",
							"trouble_per_s", "stalled_ns_per_s"};

/* Sets a rounded rate. A rate above 0 is at least 1, so that a rare event shows. */
static void set_rate(json_t *record, const char *key, double rate)
{
	if (rate >= (double)UINT64_MAX)
		control_set_number(record, key, UINT64_MAX);
	else if (rate > 0 && rate < 1)
		control_set_number(record, key, 1);
	else
		control_set_number(record, key, (uint64_t)(rate + 0.5));
}

static uint64_t increase(json_t *before, json_t *after, const char *pattern)
{
	uint64_t sum = 0;
	const char *name;
	json_t *value;

	json_object_foreach (before, name, value)
		if (fnmatch(pattern, name, 0) == 0 &&
		    control_get_number(after, name) > (uint64_t)json_integer_value(value))
			sum += control_get_number(after, name) - json_integer_value(value);
	return sum;
}

/* Sums the counters of the lcores, which are fresh whatever the group's lifespan. */
static json_t *read_fresh_values(struct link *link, json_t *lcores)
{
	json_t *sums = json_object();
	json_t *lcore;
	size_t index;

	json_array_foreach (lcores, index, lcore) {
		json_t *values = link_ask(link, "/rdma/stats", ",lcore=%u",
					  (unsigned int)json_integer_value(lcore));
		const char *name;
		json_t *value;

		if (values == NULL) {
			json_decref(sums);
			return NULL;
		}
		json_object_foreach (values, name, value)
			control_set_number(sums, name,
					   control_get_number(sums, name) +
						   json_integer_value(value));
		json_decref(values);
	}
	return sums;
}

static void add_port_rates(json_t *record, struct link *link, json_t *lcores)
{
	json_t *values = read_fresh_values(link, lcores);
	uint64_t now = host_monotonic_ns();

	for (size_t i = 0; i < COUNT_OF(port_rates) && values && link->last_values; i++)
		set_rate(record, port_rates[i].key,
			 (double)increase(link->last_values, values, port_rates[i].counters) *
				 NS_PER_SECOND / (now - link->last_time));
	json_decref(link->last_values);
	link->last_values = values;
	link->last_time = now;
}

static void sample_link(json_t *records, struct link *link)
{
	json_t *info = link_info(link);
	json_t *record;

	if (info == NULL) {
		link_clear_cache(link);
		return;
	}
	record = link_record(link);
	control_set_string(record, "state", text_of(info, "state"));
	add_port_rates(record, link, json_object_get(info, "lcores"));
	if (qp_snapshot_refresh(link) == 0)
		control_set_number(record, "qps", link->qp_snapshot.count);
	json_array_append_new(records, record);
	json_decref(info);
}

json_t *top_sample(struct instances *instances)
{
	json_t *errors = json_array();
	json_t *links = json_array();
	struct instance *instance;

	for (unsigned int i = 0; i < instances->link_count; i++)
		sample_link(links, instances->links[i]);
	instances_release(instances);
	TAILQ_FOREACH (instance, &instances->list, entry)
		if (instance->failures > 0)
			json_array_append_new(
				errors,
				json_sprintf("instance %s: %s", instance->prefix, instance->error));
	return json_pack("{soso}", "links", links, "errors", errors);
}

static void add_reason(json_t *record, const struct qp *qp)
{
	json_t *info = link_ask(qp->link, "/rdma/qp/info", ",qpn=%u", qp->qpn);

	if (*text_of(info, "reason") != '\0') {
		control_set_string(record, "cause", text_of(info, "reason"));
		control_set_string(record, "detail", text_of(info, "detail"));
	}
	json_decref(info);
}

static json_t *describe_qp(const struct qp *qp)
{
	json_t *record = link_record(qp->link);

	control_set_number(record, "qpn", qp->qpn);
	for (int i = 0; i < MEASURE_COUNT; i++)
		set_rate(record, measure_keys[i], qp->rate[i]);
	control_set_number(record, "trouble", qp->total[MEASURE_ERRORS]);
	control_set_string(record, "cause", qp_main_error(qp));
	if (qp->failed)
		add_reason(record, qp);
	json_object_update_missing(record, qp->item);
	return record;
}

void top_pick_qps(json_t *view, struct instances *instances, enum qp_order order, size_t shown)
{
	json_t *records = json_array();
	struct qp *qps = NULL;
	size_t count = 0;

	for (unsigned int i = 0; i < instances->link_count; i++) {
		const struct qp_snapshot *snapshot = &instances->links[i]->qp_snapshot;

		if (snapshot->count == 0)
			continue;
		qps = check_alloc(reallocarray(qps, count + snapshot->count, sizeof(*qps)));
		memcpy(qps + count, snapshot->qps, snapshot->count * sizeof(*qps));
		count += snapshot->count;
	}
	qps_sort(qps, count, order, shown);
	for (size_t i = 0; i < count && i < shown; i++)
		json_array_append_new(records, describe_qp(&qps[i]));
	json_object_set_new(view, "qps", records);
	instances_release(instances);
	free(qps);
}
