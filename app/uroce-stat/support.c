/* SPDX-License-Identifier: BSD-3-Clause */
/* Error messages, allocation, and members of JSON values. */
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "control_value.h"
#include "support.h"

int report_error(const char *format, ...)
{
	char line[PATH_MAX];
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	check_alloc(text);
	fflush(stdout);
	fprintf(stderr, "uroce-stat: %s\n", control_escape(text, line, sizeof(line)));
	free(text);
	return -EINVAL;
}

void *check_alloc(void *memory)
{
	if (memory == NULL) {
		fputs("uroce-stat: out of memory\n", stderr);
		exit(EXIT_FAILURE);
	}
	return memory;
}

const char *text_of(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text != NULL ? text : "";
}

json_t *child_of(json_t *object, const char *key)
{
	if (!json_is_object(json_object_get(object, key)))
		json_object_set_new_nocheck(object, key, json_object());
	return json_object_get(object, key);
}

json_t *item_of(const json_t *items, uint32_t number)
{
	char key[CONTROL_NUMBER_LENGTH];

	snprintf(key, sizeof(key), "%u", number);
	return json_object_get(items, key);
}

void put_item(json_t *items, uint32_t number, json_t *item)
{
	char key[CONTROL_NUMBER_LENGTH];

	snprintf(key, sizeof(key), "%u", number);
	json_object_set(items, key, item);
}
