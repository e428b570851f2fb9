/* SPDX-License-Identifier: BSD-3-Clause */
/* Measures a process's resident memory. */
#pragma once

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Reads smaps_rollup, which walks the page tables, because the count in statm lags. */
static inline double resident_bytes(void)
{
	FILE *file = fopen("/proc/self/smaps_rollup", "r");
	char line[128];

	while (file != NULL && fgets(line, sizeof(line), file) != NULL) {
		if (strncmp(line, "Rss:", 4) == 0) {
			fclose(file);
			return strtod(line + 4, NULL) * 1024;
		}
	}
	errx(1, "/proc/self/smaps_rollup gives no Rss");
}
