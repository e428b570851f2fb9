/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Prometheus's text format. `metrics` is a JSON object that starts empty and gathers the families.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

#define LABELS_LENGTH 2048

/* Appends key="value". */
void labels_add(char labels[LABELS_LENGTH], const char *key, const char *value);

/*
 * Adds a value to the family rdma_SCOPE_NAME, which gets its suffixes, its type and its help from
 * `descriptor`, an item of /rdma/stats/desc. `scope` may be empty.
 */
void metrics_add(json_t *metrics, const char *scope, const char *name, const json_t *descriptor,
		 const char *labels, uint64_t value);
void metrics_add_gauge(json_t *metrics, const char *name, const char *unit, const char *help,
		       const char *labels, uint64_t value);
void metrics_write(json_t *metrics, FILE *out);

struct instances;

/* How many of a device's QPs and MRs get series of their own. */
struct scrape_limits {
	size_t qps;
	size_t mrs;
};

/* Asks every instance, and writes its metrics. */
void scrape(struct instances *instances, struct scrape_limits limits, FILE *out);
