/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/thread.h"

#include <sched.h>
#include <signal.h>

/* The creator is often an lcore, whose one CPU is busy polling. */
static cpu_set_t first_cpus;

static __attribute__((constructor)) void note_cpus(void)
{
	sched_getaffinity(0, sizeof(first_cpus), &first_cpus);
}

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
	pthread_attr_t attributes;
	sigset_t signals;
	int error;

	sigfillset(&signals);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &signals);
	error = pthread_create(thread, &attributes, run, argument);
	pthread_attr_destroy(&attributes);
	if (error != 0)
		return -error;
	pthread_setaffinity_np(*thread, sizeof(first_cpus), &first_cpus);
	pthread_setname_np(*thread, name);
	return 0;
}
