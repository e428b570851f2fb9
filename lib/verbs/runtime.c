/* SPDX-License-Identifier: BSD-3-Clause */
/* The device's life in a process: its start at the first call, a fork, and the exit. */
#include "runtime.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cancel.h"
#include "capture_file.h"
#include "clock.h"
#include "events.h"
#include "ibv/async.h"
#include "last_thread.h"
#include "progress.h"
#include "shim/relay.h"

/* Enough to send what the end of a process causes, if the link has room. */
#define LAST_STEPS 1000

struct runtime runtime;

static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_running;
static pid_t owner; /* no handler of ours runs in the child of a vfork */
static int holders_cancel_state;

/* Not through stderr, whose lock may be with a thread that waits for the engine. */
static void tell_of_shortage(const char *detail)
{
	dprintf(STDERR_FILENO, DEVICE_NAME ": %s\n", detail);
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
		.directory = home != NULL ? &directory : NULL,
	};
	int error;

	memcpy(config.addrs, site->addrs, sizeof(config.addrs));
	error = uroce_device_open(&config, &runtime.device);
	if (error != 0)
		return error;
	runtime.engine = uroce_device_engine(runtime.device, 0);
	hold_allow_favour();
	return progress_start();
}

/* The local device may be tried again and again. A DPDK port opens only once, so it is just left.
 */
static void undo_start(void)
{
	if (runtime.chain.local != NULL) {
		capture_file_finish(runtime.chain.drivers.capture);
		if (runtime.device != NULL) {
			uroce_device_close(runtime.device);
			runtime.chain.link = NULL;
		}
		chain_close(&runtime.chain);
	} else {
		chain_leave(&runtime.chain);
		chain_disown(&runtime.chain);
		runtime_keep(&runtime, sizeof(runtime));
	}
	runtime = (struct runtime){.generation = runtime.generation};
}

static int start(void)
{
	const struct site *site = site_get();
	int error = site != NULL ? chain_open(site, &runtime.chain) : -errno;

	if (error != 0 || site == NULL)
		return error ?: -ENODEV;
	hold_take();
	error = open_device(site);
	if (error != 0)
		undo_start();
	hold_release();
	if (error != 0) {
		fprintf(stderr, "uroce: can't open the device: %s\n",
			control_explain_ledger(error));
		return error;
	}
	observed_start();
	relay_start();
	last_thread_watch();
	owner = getpid();
	atomic_store(&is_running, true);
	return 0;
}

int runtime_enter(void)
{
	int error = 0;

	if (!atomic_load(&is_running)) {
		UNCANCELLABLE;

		pthread_mutex_lock(&starting);
		error = atomic_load(&is_running) ? 0 : start();
		pthread_mutex_unlock(&starting);
	}
	if (error == 0)
		runtime_hold();
	return error;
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

void runtime_leave(void)
{
	int cancel_state = holders_cancel_state;
	int error = errno;

	if (runtime.engine != NULL) {
		uroce_engine_send(runtime.engine);
		progress_listen();
	}
	hold_release();
	cancel_restore(&cancel_state);
	errno = error;
}

int runtime_note_error(int error)
{
	return atomic_load(&is_running) ? uroce_device_note_error(runtime.device, error) : error;
}

void *runtime_alloc(size_t size)
{
	return calloc(1, size) ?: fail_with_null(runtime_note_error(-ENOMEM));
}

void runtime_flush(void)
{
	if (progress.has_batch && !hold_is_mine() && owner == getpid()) {
		runtime_hold();
		runtime_leave();
	}
	capture_file_flush();
}

/* After the program's own handlers and destructors, which may still make calls. */
static __attribute__((destructor)) void leave(void)
{
	if (!atomic_load(&is_running) || hold_is_mine())
		return;
	observed_leave();
	runtime_hold();
	connections_leave();
	for (unsigned int i = 0; i < LAST_STEPS && uroce_engine_step(runtime.engine); i++)
		;
	progress_stop();
	chain_leave(&runtime.chain);
	runtime_leave();
}

static _Thread_local bool holds_for_fork;

static void before_fork(void)
{
	UNCANCELLABLE;

	holds_for_fork = !hold_is_mine();
	if (!holds_for_fork)
		return;
	pthread_mutex_lock(&starting);
	hold_take();
	/* The parent may end in daemon(), and its frames count as earlier than the child's. */
	progress_send_batch();
	capture_file_flush();
}

static void after_fork(void)
{
	if (!holds_for_fork)
		return;
	hold_release();
	pthread_mutex_unlock(&starting);
}

void runtime_keep(const void *bytes, size_t size)
{
	static void *volatile latest;
	void **copy = malloc(sizeof(*copy) + size);

	if (copy == NULL)
		return;
	copy[0] = latest;
	memcpy(&copy[1], bytes, size);
	latest = copy;
}

/* The parent's device stays in the child's memory, where nothing touches it any more. */
static void after_fork_in_child(void)
{
	UNCANCELLABLE;

	event_queues_disown();
	connections_disown();
	if (atomic_exchange(&is_running, false)) {
		runtime_keep(&runtime, sizeof(runtime));
		observed_disown();
		progress_disown();
		chain_disown(&runtime.chain);
	}
	runtime = (struct runtime){.generation = runtime.generation + 1};
	hold_forget_others();
	after_fork();
}

static __attribute__((constructor)) void prepare_for_forks(void)
{
	pthread_atfork(before_fork, after_fork, after_fork_in_child);
}
