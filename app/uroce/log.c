/* SPDX-License-Identifier: BSD-3-Clause */
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "control_value.h"
#include "log.h"

void log_line(const char *format, ...)
{
	char text[PATH_MAX];
	char escaped[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	fprintf(stderr, "uroce: %s\n", control_escape(text, escaped, sizeof(escaped)));
}
