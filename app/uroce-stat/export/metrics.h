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
/* Finds or creates the family of the histogram rdma_NAME. */
json_t *metrics_histogram(json_t *metrics, const char *name, const char *help);
/* Adds the series FAMILY`suffix`{`labels`}. A time is converted to seconds. */
void family_add(json_t *family, const char *suffix, const char *labels, uint64_t value,
		const char *unit_name);
void metrics_write(json_t *metrics, FILE *out);
