/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Turns three signals of rte_eal_init into what a user can act on. Without a descriptor, EAL
 * aborts. With its runtime directory full, it gets SIGBUS. With a low ulimit -f it gets SIGXFSZ,
 * although it can do without the file. How much EAL needs depends on its options and its version,
 * so a check beforehand could only guess.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "control_sockets.h"

static char directory[PATH_MAX];
static char *error_buffer;
static struct sigaction saved_sigbus, saved_sigabrt, saved_sigxfsz;

static void exit_with_cause(const char *cause)
{
	snprintf(error_buffer, CONTROL_PATH_ERROR_LENGTH, "EAL did not start: %s", cause);
	dprintf(STDERR_FILENO, "uroce: %s\n", error_buffer);
	_exit(EXIT_FAILURE);
}

/* A signal that has neither cause goes on to the program's own handler. */
static void on_fatal_signal(int number)
{
	struct statvfs disk;
	int pipe_fds[2];

	if (number == SIGBUS && statvfs(directory, &disk) == 0 && disk.f_bavail == 0)
		exit_with_cause("its runtime directory is full. Make room, or add --no-shconf");
	if (number == SIGABRT && pipe(pipe_fds) != 0)
		exit_with_cause("Too many open files. Check ulimit -n");
	control_unguard_eal();
	raise(number);
}

void control_guard_eal(char error[CONTROL_PATH_ERROR_LENGTH])
{
	struct sigaction action = {.sa_handler = on_fatal_signal};

	error_buffer = error;
	control_telemetry_directory(directory);
	sigaction(SIGBUS, &action, &saved_sigbus);
	sigaction(SIGABRT, &action, &saved_sigabrt);
	sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, &saved_sigxfsz);
}

void control_unguard_eal(void)
{
	sigaction(SIGBUS, &saved_sigbus, NULL);
	sigaction(SIGABRT, &saved_sigabrt, NULL);
	sigaction(SIGXFSZ, &saved_sigxfsz, NULL);
}
