/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Parses a telemetry reply into the form of control_reply.h. jansson refuses integers from 2^63 on,
 * so the text is rewritten first: those become negative, and negative integers become reals.
 */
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
	return quoted[length] == '"' ? length + 1 : length;
}

static size_t token_length(const char *text)
{
	if (*text == '"')
		return string_length(text);
	if (*text == '-' || isdigit((unsigned char)*text))
		return strspn(text, DIGITS "+-.eE");
	return 1;
}

/* Writes the token to `out`, at most two bytes longer, and returns the end of the output. */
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

static json_t *parse_reply(const char *text)
{
	/* A token has at least one byte, and grows by at most two. */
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
	json_t *message = parse_reply(text);
	json_t *inner = json_object_iter_value(json_object_iter(message));
	int result = 0;

	if (inner == NULL)
		result = -EPROTO;
	else if (json_is_null(inner))
		result = -ENOSYS;
	else
		*reply = json_incref(inner);
	json_decref(message);
	return result;
}
