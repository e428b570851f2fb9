/* SPDX-License-Identifier: BSD-3-Clause */
/* The control threads, from `ready` to the end of the lcores. */
#pragma once

#include <pthread.h>

#include "control.h"
#include "input.h"
#include "options.h"

struct supervisor {
	const struct options *options;
	const struct control *control;
	struct input *command_file; /* or NULL */
	pthread_t thread;
	bool failed;
};

/* Call before lcores_run, which returns when the supervisor has ended it. Logs a failure. */
int supervisor_start(struct supervisor *supervisor, const cpu_set_t *cpus);
/* Returns the exit status. */
int supervisor_join(struct supervisor *supervisor);
