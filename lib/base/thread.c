/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/thread.h"

#include <sched.h>
#include <semaphore.h>
#include <signal.h>

#include "base/cancel.h"
#include "base/checkers.h"
#include "base/host.h"

#define LEAST_STACK ((size_t)512 << 10)
#define LONGEST_JOIN_NS (500 * NS_PER_MS)

/* The creator is often an lcore, whose one CPU is busy polling. */
static cpu_set_t first_cpus;

static __attribute__((constructor)) void note_cpus(void)
{
	sched_getaffinity(0, sizeof(first_cpus), &first_cpus);
}

static void *begin(void *argument)
{
	struct thread *thread = argument;

	/* Not by the creator, which could undo the thread's own choice of CPUs. */
	pthread_setaffinity_np(pthread_self(), sizeof(first_cpus), &first_cpus);
	pthread_setname_np(pthread_self(), thread->name);
	checkers_begin_thread();
	sem_post(&thread->progress);
	thread->run(thread->argument);
	sem_post(&thread->progress);
	checkers_end_thread();
	return NULL;
}

static void await_progress(struct thread *thread)
{
	while (sem_wait(&thread->progress) != 0)
		;
}

/* The program may have made the default small. The default also counts thread-local storage. */
static void ensure_stack(pthread_attr_t *attributes)
{
	size_t size = 0;

	pthread_attr_getstacksize(attributes, &size);
	if (size < LEAST_STACK)
		pthread_attr_setstacksize(attributes, size + LEAST_STACK);
}

/* It waits, since a thread that is starting may hold a sanitizer's lock when the program forks. */
int thread_start(struct thread *thread, const char *name, void *(*run)(void *), void *argument)
{
	UNCANCELLABLE;
	sigset_t signals, creators_signals;
	pthread_attr_t attributes;
	int error;

	*thread = (struct thread){.name = name, .run = run, .argument = argument};
	sem_init(&thread->progress, 0, 0);
	pthread_attr_init(&attributes);
	ensure_stack(&attributes);
	sigfillset(&signals);
	/* Inherited, since AddressSanitizer replaces a mask that is given as an attribute. */
	pthread_sigmask(SIG_SETMASK, &signals, &creators_signals);
	error = pthread_create(&thread->handle, &attributes, begin, thread);
	pthread_sigmask(SIG_SETMASK, &creators_signals, NULL);
	pthread_attr_destroy(&attributes);
	if (error == 0)
		await_progress(thread);
	return -error;
}

/*
 * An ending thread calls free and madvise, and the program's hooks on those may wait for a lock
 * that our caller holds. By then the thread touches nothing of ours, so it can be left to end later.
 */
void thread_join(struct thread *thread)
{
	UNCANCELLABLE;
	uint64_t deadline;

	await_progress(thread);
	deadline = host_unix_ns() + LONGEST_JOIN_NS;
	if (pthread_timedjoin_np(thread->handle, NULL,
				 &(struct timespec){deadline / NS_PER_SECOND,
						    deadline % NS_PER_SECOND}) != 0)
		pthread_detach(thread->handle);
}
