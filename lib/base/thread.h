/* SPDX-License-Identifier: BSD-3-Clause */
/* The library's own threads, which stay out of the program's way. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

struct thread {
	pthread_t handle;
	void *stack;
	size_t stack_size;
	const char *name;
	void *(*run)(void *argument);
	void *argument;
	sem_t progress; /* posted before `run` is called, and again when it has returned */
};

/*
 * Starts a thread that blocks all signals, and may run on the CPUs that the process had at its
 * start. `thread` must last until thread_join. Returns 0 or a negative errno.
 */
int thread_start(struct thread *thread, const char *name, void *(*run)(void *), void *argument);
/* Waits until `run` has returned. */
void thread_join(struct thread *thread);
