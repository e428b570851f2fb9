/* SPDX-License-Identifier: BSD-3-Clause */
/* jansson refuses integers from 2^63 on, so those are rewritten before it sees them. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "control_reply.h"

#define DIGITS "0123456789"
#define INT64_DIGITS 19

static size_t string_length(const char *quoted)
{
	size_t length = 1;

	while (quoted[length] != '\0' && quoted[length] != '"')
		length += quoted[length] == '\\' && quoted[length + 1] != '\0' ? 2 : 1;
	return length + (quoted[length] == '"');
}

static size_t token_length(const char *text)
{
	if (*text == '"')
		return string_length(text);
	return *text == '-' || isdigit((unsigned char)*text) ? strspn(text, DIGITS "+-.eE") : 1;
}

/* Writes at most two bytes more than `length`, and returns their end. */
static char *rewrite_token(char *out, const char *token, size_t length)
{
	if (*token == '-' && strspn(token + 1, DIGITS) == length - 1)
		return stpcpy(mempcpy(out, token, length), ".0");
	if (length >= INT64_DIGITS && strspn(token, DIGITS) == length) {
		uint64_t number;

		errno = 0;
		number = strtoull(token, NULL, 10);
		if (errno == 0)
			return out + sprintf(out, "%" PRId64, (int64_t)number);
	}
	return mempcpy(out, token, length);
}

static json_t *parse(const char *text)
{
	char *rewritten = malloc(3 * strlen(text) + 1);
	char *end = rewritten;
	json_t *reply;

	if (rewritten == NULL)
		return NULL;
	while (*text != '\0') {
		size_t length = token_length(text);

		end = rewrite_token(end, text, length);
		text += length;
	}
	reply = json_loadb(rewritten, end - rewritten, 0, NULL);
	free(rewritten);
	return reply;
}

int control_unwrap(const char *text, json_t **reply)
{
	json_t *whole = parse(text);
	json_t *inner = json_object_iter_value(json_object_iter(whole));
	int result = inner == NULL ? -EPROTO : json_is_null(inner) ? -ENOSYS : 0;

	if (result == 0)
		*reply = json_incref(inner);
	json_decref(whole);
	return result;
}
