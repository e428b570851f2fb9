/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads a process's state and start time from /proc/PID/stat. */
#include "process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/procfs.h"

/* As proc_pid_stat(5) numbers them. */
#define STATE_FIELD 3
#define START_TIME_FIELD 22

/* `path` is relative to /proc. Returns the state's letter, or 0 on failure. */
static char read_stat(const char *path, struct process_id *id)
{
	UNCANCELLABLE;
	int file = procfs_open(path);
	char text[512] = "";
	const char *field;
	char state;

	if (file < 0)
		return 0;
	/* The program's name, in parentheses, may hold any character. */
	field = read(file, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;
	close(file);
	if (field == NULL || field[1] != ' ')
		return 0;
	field++;
	state = field[1];
	for (unsigned int i = STATE_FIELD; i < START_TIME_FIELD; i++) {
		field = strchr(field + 1, ' ');
		if (field == NULL)
			return 0;
	}
	id->pid = strtoul(text, NULL, 10);
	id->start_time = strtoull(field, NULL, 10);
	return state;
}

struct process_id process_own_id(void)
{
	struct process_id id = {0};

	read_stat("self/stat", &id);
	return id;
}

enum process_state process_state(struct process_id id)
{
	struct process_id found = {0};
	char path[32];
	char state;

	snprintf(path, sizeof(path), "%u/stat", id.pid);
	state = read_stat(path, &found);
	if (found.start_time != id.start_time)
		return PROCESS_UNKNOWN;
	if (state == 'T' || state == 't')
		return PROCESS_STOPPED;
	return state == 'R' ? PROCESS_RUNNABLE : PROCESS_UNKNOWN;
}
