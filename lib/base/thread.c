/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/thread.h"

#include <sched.h>
#include <semaphore.h>
#include <signal.h>

#include "base/cancel.h"

/* The creator is often an lcore, whose one CPU is busy polling. */
static cpu_set_t first_cpus;

static __attribute__((constructor)) void note_cpus(void)
{
	sched_getaffinity(0, sizeof(first_cpus), &first_cpus);
}

struct start {
	const char *name;
	void *(*run)(void *argument);
	void *argument;
	sem_t begun;
};

static void *begin(void *creators)
{
	struct start *start = creators;
	void *(*run)(void *argument) = start->run;
	void *argument = start->argument;

	/* Not by the creator, which could undo the thread's own choice of CPUs. */
	pthread_setaffinity_np(pthread_self(), sizeof(first_cpus), &first_cpus);
	pthread_setname_np(pthread_self(), start->name);
	sem_post(&start->begun);
	return run(argument);
}

/* It waits, since a thread that is starting may hold a sanitizer's lock when the program forks. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
	UNCANCELLABLE;
	struct start start = {.name = name, .run = run, .argument = argument};
	sigset_t signals, creators_signals;
	int error;

	sem_init(&start.begun, 0, 0);
	sigfillset(&signals);
	/* Inherited, since AddressSanitizer replaces a mask that is given as an attribute. */
	pthread_sigmask(SIG_SETMASK, &signals, &creators_signals);
	error = pthread_create(thread, NULL, begin, &start);
	pthread_sigmask(SIG_SETMASK, &creators_signals, NULL);
	if (error != 0)
		return -error;
	while (sem_wait(&start.begun) != 0)
		;
	return 0;
}
