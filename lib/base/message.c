/* SPDX-License-Identifier: BSD-3-Clause */
/* Writes a message to standard error with one system call. */
#include "base/message.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/raw_syscall.h"

#define MAX_SOURCE_LENGTH 32

void message_print(const char *source, const char *format, ...)
{
	int saved_errno = errno;
	va_list arguments;
	char line[MESSAGE_LENGTH + MAX_SOURCE_LENGTH];
	size_t length;

	snprintf(line, sizeof(line), "%s: ", source);
	length = strlen(line);
	va_start(arguments, format);
	/* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): the analyser misses va_start. */
	vsnprintf(line + length, sizeof(line) - length, format, arguments);
	va_end(arguments);
	length = strlen(line);
	line[length++] = '\n';
	raw_syscall(SYS_write, STDERR_FILENO, (long)line, length);
	errno = saved_errno;
}
