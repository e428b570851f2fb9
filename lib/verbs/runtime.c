/* SPDX-License-Identifier: BSD-3-Clause */
/* The device's life in a process: its start at first need, its stop, a fork, and the exit. */
#include "runtime.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/message.h"
#include "base/private_heap.h"
#include "capture_file.h"
#include "clock.h"
#include "complain.h"
#include "events.h"
#include "hop_limit.h"
#include "host_addrs.h"
#include "ibv/async.h"
#include "last_thread.h"
#include "memory/unmap/hooks.h"
#include "port.h"
#include "progress.h"
#include "sentinels.h"
#include "shim/relay.h"

/* Enough to send what the end of a process causes, if the link has room. */
#define LAST_STEPS 1000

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

/* On a DPDK port the counters are in this process, and a peer on memif would never connect again.
 */
static struct runtime_ref port_ref;

static void tell_of_shortage(const char *detail)
{
	message_print(DEVICE_NAME, "%s", detail);
}

static int open_device(const struct site *site)
{
	const struct uroce_local_home *home = runtime.chain.home;
	int directory = home != NULL ? uroce_local_home_directory(home) : -1;
	struct uroce_device_config config = {
		.name = DEVICE_NAME,
		.link = runtime.chain.link,
		.addr_count = site->addr_count,
		.gateway = site->gateway,
		.gateway6 = site->gateway6,
		.burst = RUNTIME_BURST,
		.clock = &runtime_clock,
		.async_handler = async_take,
		.shortage_handler = tell_of_shortage,
		.link_poll_handler = host_addrs_poll,
		.directory = home != NULL ? &directory : NULL,
	};

	memcpy(config.addrs, site->addrs, sizeof(config.addrs));
	return uroce_device_open(&config, &runtime.device);
}

/* Nothing else uses the device. */
static void close_device(void)
{
	capture_file_finish(runtime.chain.drivers.capture);
	if (runtime.device != NULL) {
		uroce_device_close(runtime.device);
		runtime.device = NULL;
		runtime.chain.link = NULL;
	}
	chain_close(&runtime.chain);
	sentinels_close();
}

static int start_engine(void)
{
	int error;

	hold_take();
	event_queues_check();
	hold_allow_favour();
	runtime.engine = uroce_device_engine(runtime.device, 0);
	uroce_device_set_hop_limits(runtime.device, host_hop_limit);
	error = host_addrs_start();
	if (error == 0)
		error = progress_start();
	if (error != 0) {
		host_addrs_stop();
		runtime.engine = NULL;
	} else if (runtime.chain.local == NULL) {
		runtime_get(&port_ref);
	}
	hold_release();
	return error;
}

static int start(void)
{
	const struct site *site = site_get();
	int error;

	if (site == NULL)
		return -errno;
	runtime_prepare();
	owner = getpid();
	/* Before libfabric's hooks, which put back the code that they found when they stop. */
	hooks_install();
	sentinels_open_low();
	error = chain_open(site, &runtime.chain);
	if (error != 0) {
		sentinels_close();
		return error;
	}
	error = open_device(site);
	if (error == 0)
		error = start_engine();
	if (error != 0) {
		close_device();
		control_say("uroce", "can't open the device: %s", control_explain_ledger(error));
		return error;
	}
	observed_start();
	sentinels_open_high();
	relay_start();
	last_thread_watch();
	atomic_store(&is_running, true);
	return 0;
}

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

/* Tells the peers, and ends our threads. The program's own calls still step the engine. */
static void wind_down(void)
{
	observed_stop();
	runtime_hold();
	connections_leave();
	for (unsigned int i = 0; i < LAST_STEPS && uroce_engine_step(runtime.engine); i++)
		;
	progress_stop();
	release();
	progress_join();
}

static bool is_unused(void)
{
	return is_running && !is_exiting && ref_count == 0;
}

/* Under `starting`, once `is_running` is false and no object is left in the device. */
static void stop(void)
{
	wind_down();
	hold_take();
	connections_stop();
	progress_close();
	host_addrs_stop();
	runtime.engine = NULL;
	runtime.generation++;
	hold_release();
	close_device();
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
		stop();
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

int runtime_note_error(int error)
{
	bool is_held = hold_is_mine();

	/* So that the device does not stop meanwhile. */
	if (!is_held)
		hold_take();
	if (is_running)
		uroce_device_note_error(runtime.device, error);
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
	connections_disown();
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
		stop();
		hold_take();
		forget_users();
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
		wind_down();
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
	event_queues_disown();
	forget_users();
	if (atomic_exchange(&is_running, false)) {
		observed_disown();
		progress_close();
		host_addrs_stop();
		chain_disown(&runtime.chain);
	}
	port_disown();
	sentinels_close();
	runtime = (struct runtime){.generation = runtime.generation + 1};
	starting = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	is_exiting = false;
	hold_forget_others();
	if (holds_for_fork)
		hold_release();
}

void runtime_prepare(void)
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
