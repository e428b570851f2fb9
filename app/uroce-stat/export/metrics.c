/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds and writes Prometheus's metric families. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "control_reply.h"
#include "control_value.h"
#include "metrics.h"
#include "support.h"

#define METRIC_LENGTH 640

static const struct time_unit {
	const char *name;
	uint64_t per_second;
	int decimals;
} time_units[] = {{"s", 1, 0}, {"ms", 1000, 3}, {"us", 1000000, 6}, {"ns", 1000000000, 9}};

/* NULL unless `name` is a unit of time. */
static const struct time_unit *find_time_unit(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(time_units); i++)
		if (strcmp(time_units[i].name, name) == 0)
			return &time_units[i];
	return NULL;
}

static bool is_gauge(const json_t *descriptor)
{
	return strcmp(text_of(descriptor, "kind"), "gauge") == 0;
}

/* Appends `text` as printable ASCII, with a backslash before each `special` character. */
static void append_escaped(char *out, size_t size, const char *text, const char *special)
{
	char printable[CONTROL_STRING_LENGTH];
	size_t length = strlen(out);

	for (text = control_escape(text, printable, sizeof(printable));
	     *text != '\0' && length + 2 < size; text++) {
		if (strchr(special, *text) != NULL)
			out[length++] = '\\';
		out[length++] = *text;
	}
	out[length] = '\0';
}

void labels_add(char labels[LABELS_LENGTH], const char *key, const char *value)
{
	control_append(labels, LABELS_LENGTH, "%s%s=\"", *labels != '\0' ? "," : "", key);
	append_escaped(labels, LABELS_LENGTH, value, "\\\"");
	control_append(labels, LABELS_LENGTH, "\"");
}

/* Appends _ and the words of `text` in snake case: tcpRtoMin gives _tcp_rto_min. */
static void append_words(char name[METRIC_LENGTH], const char *text)
{
	size_t length = strlen(name);
	unsigned char previous = '_';

	for (size_t i = 0; text[i] != '\0' && i < CONTROL_STRING_LENGTH; i++) {
		unsigned char letter = text[i];

		if (isalnum(letter)) {
			if (!isalnum(previous) || (isupper(letter) && !isupper(previous)))
				name[length++] = '_';
			name[length++] = tolower(letter);
		}
		previous = letter;
	}
	name[length] = '\0';
}

static void drop_last_word(char *name, const char *word)
{
	char *last = strrchr(name, '_');

	if (last != NULL && strcmp(last + 1, word) == 0)
		*last = '\0';
}

static json_t *new_family(const char *origin, const char *type, const char *text)
{
	char help[2 * CONTROL_STRING_LENGTH] = "";

	append_escaped(help, sizeof(help), text, "\\");
	return json_pack("{sosssss{}}", "origin", json_string_nocheck(origin), "type", type, "help",
			 *control_trim(help) != '\0' ? help : "No description", "series");
}

/* Finds or creates a counter's family. Counters whose names collide get _2, _3 and so on. */
static json_t *family_of(json_t *metrics, const char *scope, const char *name,
			 const json_t *descriptor)
{
	const struct time_unit *unit = find_time_unit(text_of(descriptor, "unit"));
	const char *type = is_gauge(descriptor) ? "gauge" : "counter";
	char metric[METRIC_LENGTH] = "rdma";
	char origin[METRIC_LENGTH];
	size_t stem;

	snprintf(origin, sizeof(origin), "%s,%s,%d", scope, name, is_gauge(descriptor));
	append_words(metric, scope);
	append_words(metric, name);
	drop_last_word(metric, "total");
	if (unit != NULL) {
		drop_last_word(metric, unit->name);
		drop_last_word(metric, "seconds");
	}
	stem = strlen(metric);
	for (unsigned int suffix = 2;; suffix++) {
		json_t *family;

		control_append(metric, sizeof(metric), "%s%s", unit != NULL ? "_seconds" : "",
			       is_gauge(descriptor) ? "" : "_total");
		if (json_object_get(metrics, metric) == NULL)
			json_object_set_new(metrics, metric,
					    new_family(origin, type, text_of(descriptor, "help")));
		family = json_object_get(metrics, metric);
		if (strcmp(text_of(family, "origin"), origin) == 0)
			return family;
		snprintf(metric + stem, sizeof(metric) - stem, "_%u", suffix);
	}
}

json_t *metrics_histogram(json_t *metrics, const char *name, const char *help)
{
	char metric[METRIC_LENGTH] = "rdma";

	append_words(metric, name);
	if (json_object_get(metrics, metric) == NULL)
		json_object_set_new(metrics, metric, new_family(name, "histogram", help));
	return json_object_get(metrics, metric);
}

void family_add(json_t *family, const char *suffix, const char *labels, uint64_t value,
		const char *unit_name)
{
	const struct time_unit *unit = find_time_unit(unit_name);
	char series[LABELS_LENGTH + METRIC_LENGTH];
	char number[32];

	if (unit != NULL && unit->decimals > 0)
		snprintf(number, sizeof(number), "%" PRIu64 ".%0*" PRIu64, value / unit->per_second,
			 unit->decimals, value % unit->per_second);
	else
		snprintf(number, sizeof(number), "%" PRIu64, value);
	snprintf(series, sizeof(series), "%s{%s}", suffix, labels);
	control_set_string(json_object_get(family, "series"), series, number);
}

void metrics_add(json_t *metrics, const char *scope, const char *name, const json_t *descriptor,
		 const char *labels, uint64_t value)
{
	family_add(family_of(metrics, scope, name, descriptor), "", labels, value,
		   text_of(descriptor, "unit"));
}

void metrics_add_gauge(json_t *metrics, const char *name, const char *unit, const char *help,
		       const char *labels, uint64_t value)
{
	json_t *descriptor = json_pack("{ssssss}", "kind", "gauge", "unit", unit, "help", help);

	metrics_add(metrics, "", name, descriptor, labels, value);
	json_decref(descriptor);
}

void metrics_write(json_t *metrics, FILE *out)
{
	const char *metric;
	json_t *family;

	json_object_foreach (metrics, metric, family) {
		const char *series;
		json_t *number;

		fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", metric, text_of(family, "help"),
			metric, text_of(family, "type"));
		json_object_foreach (json_object_get(family, "series"), series, number)
			fprintf(out, "%s%s %s\n", metric, series, json_string_value(number));
	}
}
