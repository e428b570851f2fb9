/* SPDX-License-Identifier: BSD-3-Clause */
/* Formats the log's lines, and bounds their rate. */
#include "base/log.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/host.h"
#include "uroce_times.h"

#define LINE_LENGTH 320

const char *const log_type_names[LOG_PARTS] = {
	[LOG_PART_DEVICE] = "uroce.device", [LOG_PART_PORT] = "uroce.port",
	[LOG_PART_NET] = "uroce.net",	    [LOG_PART_TRANSPORT] = "uroce.transport",
	[LOG_PART_CM] = "uroce.cm",	    [LOG_PART_SHARE] = "uroce.share",
};

/* Each level has its own budget, so that a flood of lesser lines hides no warning. */
static struct budget {
	_Atomic uint64_t second;
	atomic_uint lines; /* in that second */
	atomic_uint left_out;
} budgets[LOG_PARTS][LOG_LEVEL_DEBUG - LOG_LEVEL_WARNING + 1];

static bool budget_admits(struct budget *budget)
{
	uint64_t second = host_monotonic_ns() / NS_PER_SECOND;

	if (atomic_exchange(&budget->second, second) != second)
		budget->lines = 0;
	return budget->lines++ < LOG_LINES_PER_SECOND;
}

static bool stderr_has_room(void)
{
	return poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) == 1;
}

void log_write(enum log_part part, enum log_level level, const char *format, ...)
{
	UNCANCELLABLE;
	struct budget *budget = &budgets[part][level - LOG_LEVEL_WARNING];
	int saved_errno = errno;
	char line[LINE_LENGTH];
	unsigned int left_out;
	va_list arguments;

	if ((level != LOG_LEVEL_DEBUG && !budget_admits(budget)) || !stderr_has_room()) {
		budget->left_out++;
		errno = saved_errno;
		return;
	}
	va_start(arguments, format);
	/* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): the analyser misses va_start. */
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	left_out = atomic_exchange(&budget->left_out, 0);
	if (left_out != 0)
		snprintf(line + strlen(line), sizeof(line) - strlen(line),
			 " (%u earlier lines were left out)", left_out);
	/* A peer's rejection may be in the line. */
	for (char *letter = line; *letter != '\0'; letter++)
		if (!isascii(*letter) || iscntrl(*letter))
			*letter = '?';
	log_output(part, level, line);
	errno = saved_errno;
}
