/* SPDX-License-Identifier: BSD-3-Clause */
/* One scrape of the exporter, and its parts. */
#pragma once

#include "metrics.h"

struct instance;
struct instances;

/* How many of a device's QPs and MRs, and of an instance's flows, get series of their own. */
struct scrape_limits {
	size_t qps;
	size_t mrs;
	size_t flows;
};

/* Asks every instance, and writes its metrics. */
void scrape(struct instances *instances, struct scrape_limits limits, FILE *out);

/* Fills `labels` with those that all series of a device have. */
void labels_of_port(char labels[LABELS_LENGTH], const struct instance *instance,
		    const char *device);
/* `values` is the group hw_counters. */
void add_histograms(json_t *metrics, const json_t *values, const char *labels);
void add_flows(json_t *metrics, struct instance *instance, size_t most);
