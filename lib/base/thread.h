/* SPDX-License-Identifier: BSD-3-Clause */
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
	sem_t progress; /* posted when it has begun, and when `run` has returned */
};

/*
 * A thread that takes no signals, and may run wherever the process could when it started. `thread`
 * must last until it is joined.
 */
int thread_start(struct thread *thread, const char *name, void *(*run)(void *), void *argument);
void thread_join(struct thread *thread);
