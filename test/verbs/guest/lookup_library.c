/* SPDX-License-Identifier: BSD-3-Clause */
/* A library whose fork handler waits for a thread that makes the process's first device lookup. */
#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>

static void *print_first_device(void *unused)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	puts(ibv_get_device_name(list[0]));
	fflush(stdout);
	ibv_free_device_list(list);
	return NULL;
}

static void before_fork(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, print_first_device, NULL) == 0)
		pthread_join(thread, NULL);
}

static __attribute__((constructor)) void register_handler(void)
{
	pthread_atfork(before_fork, NULL, NULL);
}

/* main refers to this, or the linker would drop a library of which nothing is called. */
const bool early_library_is_linked = true;
