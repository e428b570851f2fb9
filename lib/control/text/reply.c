/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds replies, and writes them as JSON. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "control_reply.h"
#include "control_value.h"

/*
 * Whether a value was left out of a reply for lack of memory. An allocator of our own can't record
 * that, since a verbs program may use jansson too.
 */
static _Thread_local bool out_of_memory;

void control_set(json_t *object, const char *key, json_t *value)
{
	if (json_object_set_new(object, key, value) != 0)
		out_of_memory = true;
}

void control_array_add(json_t *array, json_t *value)
{
	if (json_array_append_new(array, value) != 0)
		out_of_memory = true;
}

bool control_test_and_clear_oom(void)
{
	bool was_set = out_of_memory;

	out_of_memory = false;
	return was_set;
}

void control_set_number(json_t *object, const char *key, uint64_t number)
{
	control_set(object, key, json_integer((json_int_t)number));
}

void control_set_signed(json_t *object, const char *key, int number)
{
	control_set(object, key, json_real(number));
}

void control_set_string(json_t *object, const char *key, const char *text)
{
	control_set(object, key, json_string_nocheck(text));
}

uint64_t control_get_number(const json_t *object, const char *key)
{
	return (uint64_t)json_integer_value(json_object_get(object, key));
}

json_t *control_number_reply(const char *key, uint64_t number)
{
	json_t *reply = json_object();

	control_set_number(reply, key, number);
	return reply;
}

json_t *control_error_reply(const char *text)
{
	json_t *reply = json_object();

	if (json_object_set_new(reply, "error", json_string_nocheck(text)) == 0)
		return reply;
	json_decref(reply);
	return NULL;
}

static size_t write_text(FILE *out, const char *text)
{
	if (out != NULL)
		fputs(text, out);
	return strlen(text);
}

static size_t write_string(FILE *out, const char *text)
{
	char escaped[CONTROL_STRING_LENGTH];
	char quoted[2 * CONTROL_STRING_LENGTH + 2] = "\"";
	size_t length = 1;

	for (text = control_escape(text, escaped, sizeof(escaped)); *text != '\0'; text++) {
		if (*text == '"' || *text == '\\')
			quoted[length++] = '\\';
		quoted[length++] = *text;
	}
	quoted[length] = '"';
	return write_text(out, quoted);
}

/* NOLINTBEGIN(misc-no-recursion): the recursion is only as deep as a handler nests its reply. */
size_t control_write_member(FILE *out, const char *key, json_t *value)
{
	size_t length = write_string(out, key);

	length += write_text(out, ":");
	return length + control_write_json(out, value);
}

static size_t write_object(FILE *out, json_t *object)
{
	size_t length = write_text(out, "{");
	const char *key;
	json_t *value;

	json_object_foreach (object, key, value) {
		if (length > strlen("{"))
			length += write_text(out, ",");
		length += control_write_member(out, key, value);
	}
	return length + write_text(out, "}");
}

static size_t write_array(FILE *out, json_t *array)
{
	size_t length = write_text(out, "[");
	json_t *value;
	size_t index;

	json_array_foreach (array, index, value) {
		if (index > 0)
			length += write_text(out, ",");
		length += control_write_json(out, value);
	}
	return length + write_text(out, "]");
}

size_t control_write_json(FILE *out, json_t *reply)
{
	char number[CONTROL_NUMBER_LENGTH];

	if (json_is_object(reply))
		return write_object(out, reply);
	if (json_is_array(reply))
		return write_array(out, reply);
	if (json_is_string(reply))
		return write_string(out, json_string_value(reply));
	if (json_is_null(reply))
		return write_text(out, "null");
	if (json_is_real(reply))
		snprintf(number, sizeof(number), "%d", (int)json_real_value(reply));
	else
		snprintf(number, sizeof(number), "%" PRIu64, (uint64_t)json_integer_value(reply));
	return write_text(out, number);
}
/* NOLINTEND(misc-no-recursion) */

char *control_format_json(json_t *reply)
{
	char *text = NULL;
	size_t length;
	size_t expected_length;
	FILE *out = open_memstream(&text, &length);

	if (out == NULL)
		return NULL;
	expected_length = control_write_json(out, reply);
	if (fclose(out) == 0 && length == expected_length)
		return text;
	free(text);
	return NULL;
}

static json_t *items_of(json_t *page)
{
	json_t *items = json_object_get(page, "items");

	return items != NULL ? items : page;
}

void control_merge_page(json_t *reply, json_t *page)
{
	json_object_del(reply, "next");
	if (json_object_update(items_of(reply), items_of(page)) != 0)
		out_of_memory = true;
	if (json_object_get(page, "next") != NULL)
		control_set(reply, "next", json_incref(json_object_get(page, "next")));
	json_decref(page);
}
