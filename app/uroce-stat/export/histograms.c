/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes Prometheus's histograms from the optional counters that hold one bucket each. */
#include "control_reply.h"
#include "scrape.h"
#include "support.h"

#define BUCKETS 9

/* clang-format off */
static const struct histogram {
	const char *name;
	const char *unit; /* of `sum` */
	const char *help;
	const char *sum;
	struct {
		const char *counter;
		const char *le;
	} buckets[BUCKETS];
} histograms[] = {
	{"latency_seconds", "ns", "Time from the post of a request to its successful completion",
	 "latency_sum_ns", {
		{"latency_to_1us", "1e-06"},
		{"latency_to_4us", "4e-06"},
		{"latency_to_16us", "1.6e-05"},
		{"latency_to_64us", "6.4e-05"},
		{"latency_to_256us", "0.000256"},
		{"latency_to_1024us", "0.001024"},
		{"latency_to_4096us", "0.004096"},
		{"latency_to_16384us", "0.016384"},
		{"latency_over_16384us", "+Inf"}}},
	{"msg_size_bytes", "bytes", "Length of the requests that completed successfully",
	 "msg_size_sum", {
		{"msg_size_to_64", "64"},
		{"msg_size_to_256", "256"},
		{"msg_size_to_1k", "1024"},
		{"msg_size_to_4k", "4096"},
		{"msg_size_to_16k", "16384"},
		{"msg_size_to_64k", "65536"},
		{"msg_size_to_256k", "262144"},
		{"msg_size_to_1m", "1048576"},
		{"msg_size_over_1m", "+Inf"}}},
};
/* clang-format on */

static void add_histogram(json_t *metrics, const struct histogram *histogram, const json_t *values,
			  const char *port_labels)
{
	uint64_t count = 0;
	json_t *family;

	/* A bucket that is off would make all above it, the count and each quantile wrong. */
	for (size_t i = 0; i < BUCKETS; i++)
		if (!json_is_integer(json_object_get(values, histogram->buckets[i].counter)))
			return;
	family = metrics_histogram(metrics, histogram->name, histogram->help);
	for (size_t i = 0; i < BUCKETS; i++) {
		char labels[LABELS_LENGTH];

		snprintf(labels, sizeof(labels), "%s", port_labels);
		labels_add(labels, "le", histogram->buckets[i].le);
		count += control_get_number(values, histogram->buckets[i].counter);
		family_add(family, "_bucket", labels, count, "");
	}
	if (json_is_integer(json_object_get(values, histogram->sum)))
		family_add(family, "_sum", port_labels, control_get_number(values, histogram->sum),
			   histogram->unit);
	family_add(family, "_count", port_labels, count, "");
}

void add_histograms(json_t *metrics, const json_t *values, const char *labels)
{
	for (size_t i = 0; i < COUNT_OF(histograms); i++)
		add_histogram(metrics, &histograms[i], values, labels);
}
