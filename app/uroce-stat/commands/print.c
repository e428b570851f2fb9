/* SPDX-License-Identifier: BSD-3-Clause */
/* Output in the manner of iproute2. */
#include <stdlib.h>
#include <string.h>

#include "session.h"

#define INDENT 4

/* Prints compact JSON with a line for each member. An empty container stays on one line. */
static void print_indented(const char *json)
{
	bool quoted = false;
	int depth = 0;

	for (; *json != '\0'; json++) {
		bool closes = !quoted && strchr("]}", *json) != NULL;
		bool opens = !quoted && strchr("[{", *json) != NULL;

		if (opens)
			depth++;
		else if (closes)
			depth--;
		if (closes && strchr("[{", json[-1]) == NULL)
			printf("\n%*s", INDENT * depth, "");
		putchar(*json);
		if ((opens && strchr("]}", json[1]) == NULL) || (!quoted && *json == ','))
			printf("\n%*s", INDENT * depth, "");
		else if (!quoted && *json == ':')
			putchar(' ');
		else if (*json == '\\')
			putchar(*++json);
		else if (*json == '"')
			quoted = !quoted;
	}
}

void print_json(const struct session *session, json_t *value)
{
	size_t length;
	char *json;
	FILE *out = check_alloc(open_memstream(&json, &length));

	control_write_json(out, value);
	fclose(out);
	if (session->options.pretty)
		print_indented(json);
	else
		fputs(json, stdout);
	putchar('\n');
	free(json);
}

void print_text(const char *text)
{
	char escaped[4 * CONTROL_STRING_LENGTH];

	fputs(control_escape(text, escaped, sizeof(escaped)), stdout);
}

void print_link(const struct link *link)
{
	printf("link %s/1 ", link->name);
}

void print_break(const struct session *session)
{
	if (session->options.pretty)
		printf("\n%*s", INDENT, "");
}

void print_pairs(const struct session *session, json_t *pairs, bool counters)
{
	const char *name;
	json_t *value;

	json_object_foreach (pairs, name, value) {
		if (counters)
			print_break(session);
		print_text(name);
		putchar(' ');
		if (json_is_string(value))
			print_text(json_string_value(value));
		else
			control_write_json(stdout, value);
		putchar(' ');
	}
}
