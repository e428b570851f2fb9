/* SPDX-License-Identifier: BSD-3-Clause */
/* One line on standard error, whatever EAL's log level, with only printable ASCII in it. */
#pragma once

void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* For `return log_failure(...)`. */
#define log_failure(...) (log_line(__VA_ARGS__), -1)
