/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/process_stat.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/procfs.h"

/* As proc_pid_stat(5) numbers them. */
#define STATE_FIELD 3
#define START_TIME_FIELD 22

bool process_stat_read(pid_t pid, struct process_stat *stat)
{
	UNCANCELLABLE;
	char path[32] = "self/stat";
	char text[512] = "";
	const char *field;
	int file;

	if (pid != 0)
		snprintf(path, sizeof(path), "%d/stat", pid);
	file = procfs_open(path);
	if (file < 0)
		return false;
	/* The program's name, in parentheses, may hold any character. */
	field = read(file, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;
	close(file);
	if (field == NULL || field[1] != ' ' || field[2] == '\0')
		return false;
	field++;
	stat->state = field[1];
	stat->parent = (pid_t)strtol(field + 2, NULL, 10);
	for (unsigned int i = STATE_FIELD; i < START_TIME_FIELD; i++) {
		field = strchr(field + 1, ' ');
		if (field == NULL)
			return false;
	}
	stat->pid = (pid_t)strtol(text, NULL, 10);
	stat->start_time = strtoull(field, NULL, 10);
	return true;
}
