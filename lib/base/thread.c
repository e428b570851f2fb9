/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/thread.h"

#include <errno.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>

#include "base/cancel.h"
#include "base/checkers.h"
#include "base/host.h"
#include "base/mapping.h"

#include <rte_common.h>

#define LEAST_STACK ((size_t)2 << 20)
#define GUARD_SIZE MAPPING_STEP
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
	/* On this stack, it outlasts the thread in the child of a fork. */
	void *volatile tls_table __attribute__((unused)) = checkers_tls_table();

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

/*
 * Not the C library's. In the child of a fork it would give our threads' stacks to new threads, and
 * ThreadSanitizer dies of meeting a thread's address twice.
 */
static int make_stack(struct thread *thread, pthread_attr_t *attributes)
{
	size_t size = 0;

	/* The default counts thread-local storage, but the program may have made it small. */
	pthread_attr_getstacksize(attributes, &size);
	thread->stack_size =
		RTE_ALIGN_CEIL(size < LEAST_STACK ? size + LEAST_STACK : size, MAPPING_STEP);
	thread->stack = mapping_create(thread->stack_size, -1);
	if (thread->stack == MAP_FAILED)
		return errno;
	madvise(thread->stack, thread->stack_size, MADV_NOHUGEPAGE);
	mprotect(thread->stack, GUARD_SIZE, PROT_NONE);
	pthread_attr_setstack(attributes, (char *)thread->stack + GUARD_SIZE,
			      thread->stack_size - GUARD_SIZE);
	return 0;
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
	error = make_stack(thread, &attributes);
	sigfillset(&signals);
	/* Inherited, since AddressSanitizer replaces a mask that is given as an attribute. */
	pthread_sigmask(SIG_SETMASK, &signals, &creators_signals);
	if (error == 0)
		error = pthread_create(&thread->handle, &attributes, begin, thread);
	pthread_sigmask(SIG_SETMASK, &creators_signals, NULL);
	pthread_attr_destroy(&attributes);
	if (error == 0)
		await_progress(thread);
	else if (thread->stack != MAP_FAILED)
		munmap(thread->stack, thread->stack_size);
	return -error;
}

/*
 * An ending thread calls free, and the program's hook on that may wait for a lock
 * that our caller holds. By then the thread touches nothing of ours, so it can be left to end
 * later.
 */
void thread_join(struct thread *thread)
{
	UNCANCELLABLE;
	uint64_t deadline;

	await_progress(thread);
	deadline = host_unix_ns() + LONGEST_JOIN_NS;
	if (pthread_timedjoin_np(
		    thread->handle, NULL,
		    &(struct timespec){deadline / NS_PER_SECOND, deadline % NS_PER_SECOND}) == 0)
		munmap(thread->stack, thread->stack_size);
	else
		pthread_detach(thread->handle);
}
