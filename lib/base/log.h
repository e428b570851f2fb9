/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The log. In a DPDK program each part is the log type uroce.NAME, for EAL's --log-level. The verbs
 * library has no EAL, so it has its own log_is_on and log_output, and uroce-run has the option.
 */
#pragma once

#include <stdbool.h>

enum log_part {
	LOG_PART_DEVICE,
	LOG_PART_PORT,
	LOG_PART_NET,
	LOG_PART_TRANSPORT,
	LOG_PART_CM,
	LOG_PART_SHARE,
	LOG_PARTS,
};

/* These have DPDK's numbers. */
enum log_level {
	LOG_LEVEL_WARNING = 5,
	LOG_LEVEL_NOTICE,
	LOG_LEVEL_INFO,
	LOG_LEVEL_DEBUG,
};

extern const char *const log_type_names[LOG_PARTS];

/* Whether the user wants such lines. */
bool log_is_on(enum log_part part, enum log_level level);

/* Writes one finished line, which has no newline yet. */
void log_output(enum log_part part, enum log_level level, const char *line);

/*
 * Safe from any thread. It leaves a line out rather than wait for a full pipe. Above the debug
 * level, a part logs at most LOG_LINES_PER_SECOND. The next line says how many were left out.
 */
void log_write(enum log_part part, enum log_level level, const char *format, ...)
	__attribute__((cold, format(printf, 3, 4)));

/* As in LOG_AT(PORT, NOTICE, "..."). The arguments are evaluated only if the level is on. */
#define LOG_AT(part, level, ...)                                                                   \
	do {                                                                                       \
		if (log_is_on(LOG_PART_##part, LOG_LEVEL_##level))                                 \
			log_write(LOG_PART_##part, LOG_LEVEL_##level, __VA_ARGS__);                \
	} while (0)
