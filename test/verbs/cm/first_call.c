/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * librdmacm sets itself up in the first call, and lets other threads in before it has finished.
 * This program stops that call at its locks, and lets another thread bind an id.
 */
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <time.h>

#define MAX_THREADS 256
/* A thread that takes longer is taken to wait for a lock of the first call's. */
#define PAUSE_NS 20000000L
#define NS_PER_SECOND 1000000000L
#define EXPORTED __attribute__((used, visibility("default")))

static _Thread_local bool is_in_first_call;
static pthread_t waiting[MAX_THREADS];
static unsigned int waiting_count, lock_count;

static void *bind_an_id(void *unused)
{
	struct sockaddr_in anywhere = {.sin_family = AF_INET};
	struct rdma_cm_id *id;

	if (rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP) != 0)
		err(1, "rdma_create_id");
	if (rdma_bind_addr(id, (struct sockaddr *)&anywhere) != 0)
		err(1, "rdma_bind_addr");
	rdma_destroy_id(id);
	return NULL;
}

static void let_another_thread_run(void)
{
	struct timespec deadline;
	pthread_t thread;

	if (waiting_count == MAX_THREADS || pthread_create(&thread, NULL, bind_an_id, NULL) != 0)
		errx(1, "no further thread");
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += (deadline.tv_nsec + PAUSE_NS) / NS_PER_SECOND;
	deadline.tv_nsec = (deadline.tv_nsec + PAUSE_NS) % NS_PER_SECOND;
	if (pthread_timedjoin_np(thread, NULL, &deadline) != 0)
		waiting[waiting_count++] = thread;
}

EXPORTED int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	static typeof(pthread_mutex_lock) *_Atomic real;

	if (real == NULL)
		real = (typeof(pthread_mutex_lock) *)dlsym(RTLD_NEXT, "pthread_mutex_lock");
	/* The first lock is librdmacm's, and whoever has it does the set-up. */
	if (is_in_first_call && lock_count++ != 0) {
		is_in_first_call = false;
		let_another_thread_run();
		is_in_first_call = true;
	}
	return real(mutex);
}

/* A kernel with RDMA would name its own file, and librdmacm would open that one. */
void *nl_socket_alloc(void);
EXPORTED void *nl_socket_alloc(void)
{
	errx(1, "librdmacm asks netlink for its file");
}

int main(void)
{
	struct rdma_event_channel *channel;

	is_in_first_call = true;
	channel = rdma_create_event_channel();
	is_in_first_call = false;
	if (channel == NULL)
		err(1, "rdma_create_event_channel");
	while (waiting_count != 0)
		pthread_join(waiting[--waiting_count], NULL);
	rdma_destroy_event_channel(channel);
	return lock_count < 2;
}
