/* SPDX-License-Identifier: BSD-3-Clause */
/* Helpers on strings of a fixed size: errors, escaping, appending and trimming. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "control_value.h"

int control_error(char error[CONTROL_STRING_LENGTH], const char *format, ...)
{
	char text[2 * CONTROL_STRING_LENGTH];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	control_escape(text, error, CONTROL_STRING_LENGTH);
	return -EINVAL;
}

const char *control_escape(const char *text, char *escaped, size_t size)
{
	static const char ellipsis[] = "...";
	size_t length = 0;
	size_t cut = 0; /* the last place between two bytes where the ellipsis still fits */

	for (const unsigned char *byte = (const unsigned char *)text; *byte != '\0'; byte++) {
		bool printable = *byte >= ' ' && *byte <= '~';

		if (length + (printable ? 1 : strlen("\\xNN")) >= size) {
			memcpy(escaped + cut, ellipsis, sizeof(ellipsis));
			return escaped;
		}
		if (printable)
			escaped[length++] = *byte;
		else
			length += sprintf(escaped + length, "\\x%02x", *byte);
		if (length + sizeof(ellipsis) <= size)
			cut = length;
	}
	escaped[length] = '\0';
	return escaped;
}

void control_append(char *text, size_t size, const char *format, ...)
{
	size_t length = strlen(text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text + length, size - length, format, arguments);
	va_end(arguments);
}

char *control_trim(char *text)
{
	size_t length = strlen(text);

	while (length > 0 && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

const char *control_format_size(uint64_t size, char text[CONTROL_NUMBER_LENGTH])
{
	static const char *const suffixes[] = {"", "K", "M", "G"};
	unsigned int power = 0;

	for (; power < 3 && size != 0 && size % 1024 == 0; power++)
		size /= 1024;
	snprintf(text, CONTROL_NUMBER_LENGTH, "%" PRIu64 "%s", size, suffixes[power]);
	return text;
}
