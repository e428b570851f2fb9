/* SPDX-License-Identifier: BSD-3-Clause */
/* Starts and joins the library's own threads. */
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
#include "uroce_times.h"

#include <rte_common.h>

#define MIN_STACK_SIZE ((size_t)2 << 20)
#define GUARD_SIZE MAPPING_STEP

/* Our threads don't inherit their creator's CPUs: that is often an lcore, whose CPU is busy. */
static cpu_set_t initial_cpus;

static __attribute__((constructor)) void save_initial_cpus(void)
{
	sched_getaffinity(0, sizeof(initial_cpus), &initial_cpus);
}

static void *thread_main(void *argument)
{
	struct thread *thread = argument;
	/* The pointer is on this stack, so the child of a fork keeps it, without the thread. */
	void *volatile tls_table __attribute__((unused)) = checkers_tls_table();

	/* If the creator set the CPUs, it could undo a choice that `run` has made by then. */
	pthread_setaffinity_np(pthread_self(), sizeof(initial_cpus), &initial_cpus);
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
		continue;
}

/*
 * Maps the thread's stack, and returns 0 or a positive errno. In the child of a fork, the C library
 * would give stacks of its own making to new threads, and ThreadSanitizer dies when it meets a
 * thread's address twice.
 */
static int make_stack(struct thread *thread, pthread_attr_t *attributes)
{
	size_t size = 0;

	/* The default size covers thread-local storage, but the program may have made it small. */
	pthread_attr_getstacksize(attributes, &size);
	if (size < MIN_STACK_SIZE)
		size += MIN_STACK_SIZE;
	thread->stack_size = RTE_ALIGN_CEIL(size, MAPPING_STEP);
	thread->stack = mapping_create(thread->stack_size, -1);
	if (thread->stack == MAP_FAILED)
		return errno;
	madvise(thread->stack, thread->stack_size, MADV_NOHUGEPAGE);
	mprotect(thread->stack, GUARD_SIZE, PROT_NONE);
	pthread_attr_setstack(attributes, (char *)thread->stack + GUARD_SIZE,
			      thread->stack_size - GUARD_SIZE);
	return 0;
}

/* Waits until the thread runs: while starting, it may hold a sanitizer's lock across a fork. */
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
	/* The thread inherits this mask. AddressSanitizer would replace one in `attributes`. */
	pthread_sigmask(SIG_SETMASK, &signals, &creators_signals);
	if (error == 0)
		error = pthread_create(&thread->handle, &attributes, thread_main, thread);
	pthread_sigmask(SIG_SETMASK, &creators_signals, NULL);
	pthread_attr_destroy(&attributes);
	if (error == 0)
		await_progress(thread);
	else if (thread->stack != MAP_FAILED)
		munmap(thread->stack, thread->stack_size);
	return -error;
}

/*
 * The join has a timeout. An exiting thread calls free, and the program's hook on free may wait for
 * a lock that our caller holds. By then the thread touches nothing of ours, so it can be detached.
 */
void thread_join(struct thread *thread)
{
	UNCANCELLABLE;
	struct timespec deadline;
	uint64_t deadline_ns;

	await_progress(thread);
	deadline_ns = host_unix_ns() + THREAD_JOIN_TIMEOUT_NS;
	deadline.tv_sec = deadline_ns / NS_PER_SECOND;
	deadline.tv_nsec = deadline_ns % NS_PER_SECOND;
	if (pthread_timedjoin_np(thread->handle, NULL, &deadline) == 0)
		munmap(thread->stack, thread->stack_size);
	else
		pthread_detach(thread->handle);
}
