/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/process/handlers.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/checkers.h"
#include "base/host.h"
#include "base/private_heap.h"
#include "uroce_times.h"
#include "verbs/cm/ucma.h"
#include "verbs/device/lifecycle.h"
#include "verbs/device/startup.h"
#include "verbs/dpdk/port.h"
#include "verbs/monitor/capture_file.h"

void process_keep_devices_running(void)
{
	int saved_errno = errno;
	struct verbs_device *dev;

	DEVICE_FOREACH (dev)
		device_keep_running(dev);
	errno = saved_errno;
}

UNSANITIZED void process_before_close(unsigned int first, unsigned int last)
{
	struct verbs_device *dev;

	DEVICE_FOREACH (dev) {
		if (sentinels_detect_close_all(&dev->sentinels, first, last)) {
			int saved_errno = errno;

			device_disassociate(dev);
			errno = saved_errno;
		}
	}
}

bool process_thread_holds_a_lock(void)
{
	const struct verbs_device *dev;

	DEVICE_FOREACH (dev)
		if (engine_lock_is_held_here(&dev->lock))
			return true;
	return false;
}

/* A signal handler may have interrupted something that the lock's holder waits for. */
static bool lock_before_sudden_end(struct engine_lock *lock)
{
	uint64_t deadline = host_monotonic_ns() + SUDDEN_END_TIMEOUT_NS;

	while (!engine_lock_if_free(lock)) {
		if (host_monotonic_ns() > deadline)
			return false;
		sched_yield();
	}
	return true;
}

void process_before_sudden_end(void)
{
	struct verbs_device *dev;

	DEVICE_FOREACH (dev) {
		/* The child of a vfork shares the parent's devices, and must leave them alone. */
		if ((!dev->progress.sends_batches && dev->strict.held.count == 0) ||
		    dev->life.pid != getpid() || engine_lock_is_held_here(&dev->lock) ||
		    !lock_before_sudden_end(&dev->lock))
			continue;
		if (dev->progress.run != 0) {
			strict_send_held(dev);
			batching_flush(&dev->progress);
		}
		engine_unlock(&dev->lock);
		strict_print(dev);
	}
	capture_file_flush();
}

static void at_exit(int status, void *unused)
{
	struct verbs_device *dev;

	DEVICE_FOREACH (dev)
		device_at_exit(dev);
}

/* This runs after other libraries' handlers, which may make calls or wait for threads that do. */
static void atfork_prepare(void)
{
	UNCANCELLABLE;
	struct verbs_device *dev;

	device_list_lock();
	DEVICE_FOREACH (dev)
		device_atfork_prepare(dev);
	ucma_lock_handles();
	private_heap_lock();
}

static void atfork_parent(void)
{
	struct verbs_device *dev;

	private_heap_unlock();
	ucma_unlock_handles();
	DEVICE_FOREACH (dev)
		device_atfork_parent(dev);
	device_list_unlock();
}

static void atfork_child(void)
{
	UNCANCELLABLE;
	struct verbs_device *dev;

	private_heap_unlock();
	ucma_unlock_handles();
	device_list_unlock();
	startup_atfork_child();
	dpdk_port_atfork_child();
	findings_atfork_child();
	DEVICE_FOREACH (dev)
		device_atfork_child(dev);
}

UNSANITIZED void process_register_handlers(void)
{
	static atomic_bool is_registered;

	/* Both calls below come back here, through shim/exit_hooks.c. */
	if (atomic_exchange(&is_registered, true))
		return;
	pthread_atfork(atfork_prepare, atfork_parent, atfork_child);
	on_exit(at_exit, NULL);
}

/* An exit handler that is registered before main runs after every destructor. */
static __attribute__((constructor)) void register_before_main(void)
{
	process_register_handlers();
	/*
	 * Starting a device calls malloc. So a fork waits for a start in a handler of its own,
	 * which runs before an allocator's handler has taken the allocator's locks.
	 */
	pthread_atfork(startup_lock, startup_unlock, NULL);
}
