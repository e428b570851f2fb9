/* SPDX-License-Identifier: BSD-3-Clause */
/* When the device starts and stops: at first need, at the last close, a fork and the exit. */
#include "verbs/device/device.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/checkers.h"
#include "base/private_heap.h"
#include "verbs/monitor/capture_file.h"
#include "verbs/event/queue.h"
#include "verbs/addr/host_addrs.h"
#include "verbs/ibv/async.h"
#include "verbs/dpdk/port.h"
#include "verbs/engine/progress.h"
#include "verbs/process/sentinels.h"
#include "verbs/device/startup.h"

struct runtime runtime;

/* For starting and stopping. Another library's fork handler may make calls while we have it. */
static pthread_mutex_t starting = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
/* These are the holder's. */
static atomic_bool is_running;
static bool is_exiting;
static unsigned int ref_count;
static unsigned int epoch = 1; /* a reference from an earlier one counts for nothing */
static pid_t owner;	       /* no handler of ours runs in the child of a vfork */
static int holders_cancel_state;

void runtime_hold(void)
{
	int cancel_state = cancel_disable();

	hold_take();
	holders_cancel_state = cancel_state;
	if (runtime.engine != NULL) {
		uroce_engine_begin(runtime.engine);
		progress_send_batch();
	}
}

static void release(void)
{
	int cancel_state = holders_cancel_state;

	if (runtime.engine != NULL) {
		uroce_engine_send(runtime.engine);
		progress_listen();
	}
	hold_release();
	cancel_restore(&cancel_state);
}

static int start(void)
{
	int error;

	runtime_prepare();
	owner = getpid();
	error = startup_start();
	is_running = error == 0;
	if (error != 0)
		owner = 0;
	return error;
}

int runtime_enter(void)
{
	for (;;) {
		int cancel_state;
		int error;

		runtime_hold();
		if (is_running)
			return 0;
		release();

		cancel_state = cancel_disable();
		pthread_mutex_lock(&starting);
		error = is_running ? 0 : start();
		pthread_mutex_unlock(&starting);
		cancel_restore(&cancel_state);
		if (error != 0)
			return error;
	}
}

static bool is_unused(void)
{
	return is_running && !is_exiting && ref_count == 0;
}

static void stop_if_unused(void)
{
	UNCANCELLABLE;
	bool stops;

	pthread_mutex_lock(&starting);
	hold_take();
	stops = is_unused();
	if (stops)
		is_running = false;
	hold_release();
	if (stops)
		startup_stop();
	pthread_mutex_unlock(&starting);
}

void runtime_leave(void)
{
	bool may_stop = is_unused();
	int error = errno;

	release();
	if (may_stop)
		stop_if_unused();
	errno = error;
}

void runtime_get(struct runtime_ref *ref)
{
	ref_count += ref->epoch != epoch;
	ref->epoch = epoch;
}

void runtime_put(struct runtime_ref *ref)
{
	ref_count -= ref->epoch == epoch;
	ref->epoch = 0;
}

void runtime_keep_running(void)
{
	static struct runtime_ref ref;
	int error = errno;

	if (owner == getpid() && !hold_is_mine() && !is_exiting && runtime_enter() == 0) {
		runtime_get(&ref);
		runtime_leave();
	}
	errno = error;
}

int runtime_note_error(int error)
{
	bool is_held = hold_is_mine();

	/* So that the device does not stop meanwhile. */
	if (!is_held)
		hold_take();
	if (is_running)
		uroce_device_count_error(runtime.device, error);
	if (!is_held)
		hold_release();
	return error;
}

void *runtime_alloc(size_t size)
{
	return calloc(1, size) ?: fail_with_null(runtime_note_error(-ENOMEM));
}

void runtime_flush(void)
{
	if (progress.has_batch && !hold_is_mine() && owner == getpid()) {
		runtime_hold();
		release();
	}
	capture_file_flush();
}

/* What the program still has from the device is from now on like a parent's in its child. */
static void forget_users(void)
{
	event_queues_empty();
	connections_atfork_child();
	ref_count = 0;
	epoch++;
}

/* As when the kernel's file of an adapter is closed, all objects in the device end. */
void runtime_abandon(void)
{
	UNCANCELLABLE;
	int error = errno;

	if (owner != getpid() || hold_is_mine())
		return;
	pthread_mutex_lock(&starting);
	if (is_running && !is_exiting) {
		runtime_hold();
		is_running = false;
		connections_leave();
		async_visit_contexts(objects_end);
		release();
		startup_stop();
		hold_take();
		forget_users();
		owner = 0;
		hold_release();
	}
	pthread_mutex_unlock(&starting);
	errno = error;
}

/* The device's memory stays, since the program's other threads may still be making calls. */
static void at_exit(int status, void *unused)
{
	UNCANCELLABLE;

	if (hold_is_mine())
		return;
	pthread_mutex_lock(&starting);
	hold_take();
	is_exiting = true;
	hold_release();
	if (is_running) {
		startup_wind_down();
		hold_take();
		chain_leave(&runtime.chain);
		hold_release();
		capture_file_finish(runtime.chain.drivers.capture);
	}
	pthread_mutex_unlock(&starting);
}

static _Thread_local bool holds_for_fork;

/* This runs after other libraries' handlers, which may make calls or wait for threads that do. */
static void before_fork(void)
{
	UNCANCELLABLE;

	holds_for_fork = !hold_is_mine();
	if (holds_for_fork) {
		hold_take();
		/* The parent may end in daemon(), and its frames count as earlier than the child's.
		 */
		progress_send_batch();
		capture_file_flush();
	}
	private_heap_lock();
}

static void after_fork(void)
{
	private_heap_unlock();
	if (holds_for_fork)
		hold_release();
}

/* The parent's device stays in the child's memory, where nothing touches it any more. */
static void after_fork_in_child(void)
{
	UNCANCELLABLE;

	private_heap_unlock();
	event_queues_atfork_child();
	forget_users();
	if (atomic_exchange(&is_running, false)) {
		observed_atfork_child();
		progress_close();
		host_addrs_stop();
		chain_atfork_child(&runtime.chain);
	}
	port_atfork_child();
	sentinels_close();
	runtime = (struct runtime){.generation = runtime.generation + 1};
	starting = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	is_exiting = false;
	hold_forget_others();
	if (holds_for_fork)
		hold_release();
}

UNSANITIZED void runtime_prepare(void)
{
	static atomic_bool is_prepared;

	/* Both calls come back here, through the shim. */
	if (atomic_exchange(&is_prepared, true))
		return;
	pthread_atfork(before_fork, after_fork, after_fork_in_child);
	on_exit(at_exit, NULL);
}

static void lock_starting(void)
{
	pthread_mutex_lock(&starting);
}

static void unlock_starting(void)
{
	pthread_mutex_unlock(&starting);
}

/*
 * An exit handler that is registered before main runs after every destructor. A start calls
 * malloc, so a fork waits for it here, before an allocator's own handler has taken its locks.
 */
static __attribute__((constructor)) void prepare(void)
{
	runtime_prepare();
	pthread_atfork(lock_starting, unlock_starting, NULL);
}
