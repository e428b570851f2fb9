/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/message.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/raw_syscall.h"

void message_print(const char *source, const char *format, ...)
{
	int error = errno;
	va_list arguments;
	char line[MESSAGE_LENGTH + 32];
	size_t length;

	snprintf(line, sizeof(line), "%s: ", source);
	length = strlen(line);
	va_start(arguments, format);
	/* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it misses the va_start. */
	vsnprintf(line + length, sizeof(line) - length, format, arguments);
	va_end(arguments);
	length = strlen(line);
	line[length++] = '\n';
	raw_syscall(SYS_write, STDERR_FILENO, (long)line, length);
	errno = error;
}
