/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages on stderr. */
#include <stdarg.h>
#include <stdio.h>

#include "base/message.h"
#include "control_options.h"

void control_say(const char *who, const char *format, ...)
{
	char text[MESSAGE_LENGTH];
	char escaped[MESSAGE_LENGTH];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	message_print(who, "%s", control_escape(text, escaped, sizeof(escaped)));
}
