/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * EAL's start aborts when it lacks a descriptor, and meets SIGBUS when its disk is full. It does
 * without a file for its memory if ulimit -f forbids one, unless SIGXFSZ has ended it.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "control_sockets.h"

static char directory[PATH_MAX];
static char *callers_error;
static struct sigaction earlier_bus, earlier_abort, earlier_size;

static void give_up(const char *cause)
{
	snprintf(callers_error, CONTROL_PATH_ERROR_LENGTH, "EAL did not start: %s", cause);
	dprintf(STDERR_FILENO, "uroce: %s\n", callers_error);
	_exit(EXIT_FAILURE);
}

static void explain(int number)
{
	struct statvfs disk;
	int ends[2];

	if (number == SIGBUS && statvfs(directory, &disk) == 0 && disk.f_bavail == 0)
		give_up("its runtime directory is full. Make room, or add --no-shconf");
	if (number == SIGABRT && pipe(ends) != 0)
		give_up("Too many open files. Check ulimit -n");
	control_unguard_eal();
	raise(number);
}

void control_guard_eal(char error[CONTROL_PATH_ERROR_LENGTH])
{
	struct sigaction action = {.sa_handler = explain};

	callers_error = error;
	control_telemetry_directory(directory);
	sigaction(SIGBUS, &action, &earlier_bus);
	sigaction(SIGABRT, &action, &earlier_abort);
	sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, &earlier_size);
}

void control_unguard_eal(void)
{
	sigaction(SIGBUS, &earlier_bus, NULL);
	sigaction(SIGABRT, &earlier_abort, NULL);
	sigaction(SIGXFSZ, &earlier_size, NULL);
}
