/* SPDX-License-Identifier: BSD-3-Clause */
/* The supervisor thread, which runs the control threads and stops the lcores after them. */
#pragma once

#include <pthread.h>

#include "control.h"
#include "input.h"
#include "options.h"
#include "ports.h"

struct supervisor {
	const struct options *options;
	const struct ports *ports;
	const struct control *control;
	struct input *command_file; /* or NULL */
	pthread_t thread;
	bool failed;
};

/* Call this before lcores_run, which returns when the supervisor stops it. Logs a failure. */
int supervisor_start(struct supervisor *supervisor, const cpu_set_t *cpus);
/* Waits for the supervisor, and returns the process's exit status. */
int supervisor_join(struct supervisor *supervisor);
