/* SPDX-License-Identifier: BSD-3-Clause */
/* When a device starts and stops: at its first use, at its last, at a fork and at the exit. */
#include "verbs/device/lifecycle.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/cancel.h"
#include "transport/transport.h"
#include "verbs/device/link.h"
#include "verbs/device/startup.h"
#include "verbs/ibv/objects.h"
#include "verbs/monitor/capture_file.h"
#include "verbs/process/handlers.h"

void device_enter_without_sending(struct verbs_device *dev)
{
	if (engine_lock_is_mine(&dev->lock)) {
		dev->life.nesting++;
		return;
	}
	engine_lock(&dev->lock);
	engine_lock_disable_cancel(&dev->lock);
	if (dev->engine != NULL)
		uroce_engine_begin(dev->engine);
}

void device_enter(struct verbs_device *dev)
{
	device_enter_without_sending(dev);
	if (dev->life.nesting == 0)
		strict_send_held(dev);
}

/* device_leave, for a caller that is not nested and does not want the device to stop. */
static void send_and_unlock(struct verbs_device *dev)
{
	if (dev->engine != NULL) {
		uroce_engine_send(dev->engine);
		progress_before_sleep(&dev->progress);
	}
	engine_unlock(&dev->lock);
}

static int start_if_stopped(struct verbs_device *dev)
{
	UNCANCELLABLE;
	int error = 0;

	startup_lock();
	if (!dev->life.is_running) {
		process_register_handlers();
		dev->life.pid = getpid();
		error = device_start(dev);
		if (error == 0)
			dev->life.is_running = true;
		else
			dev->life.pid = 0;
	}
	startup_unlock();
	return error;
}

int device_start_and_enter(struct verbs_device *dev)
{
	/* Another thread may stop the device again before this one has the lock. */
	for (;;) {
		int error;

		device_enter(dev);
		if (dev->life.is_running)
			return 0;
		send_and_unlock(dev);
		error = start_if_stopped(dev);
		if (error != 0)
			return error;
	}
}

static bool is_unused(const struct verbs_device *dev)
{
	return dev->life.is_running && !dev->life.is_exiting && dev->life.refs == 0;
}

static void stop_if_unused(struct verbs_device *dev)
{
	UNCANCELLABLE;
	bool must_stop;

	startup_lock();
	engine_lock(&dev->lock);
	must_stop = is_unused(dev);
	if (must_stop)
		dev->life.is_running = false;
	engine_unlock(&dev->lock);
	if (must_stop)
		device_stop(dev);
	startup_unlock();
}

void device_leave(struct verbs_device *dev)
{
	int saved_errno = errno;
	bool may_stop;

	if (dev->life.nesting != 0) {
		dev->life.nesting--;
		return;
	}
	may_stop = is_unused(dev);
	send_and_unlock(dev);
	strict_print(dev);
	if (may_stop)
		stop_if_unused(dev);
	errno = saved_errno;
}

void device_get(struct verbs_device *dev, struct device_ref *ref)
{
	if (ref->epoch != dev->life.ref_epoch)
		dev->life.refs++;
	ref->epoch = dev->life.ref_epoch;
}

void device_put(struct verbs_device *dev, struct device_ref *ref)
{
	if (ref->epoch == dev->life.ref_epoch)
		dev->life.refs--;
	ref->epoch = 0;
}

int device_count_error(struct verbs_device *dev, int error)
{
	device_enter(dev);
	if (dev->life.is_running)
		uroce_device_count_error(dev->core, error);
	device_leave(dev);
	return error;
}

int device_check_cap(struct verbs_device *dev, enum device_cap cap, unsigned int count)
{
	if (count < dev->caps[cap])
		return 0;
	return stats_store_refuse(dev->progress.transport->stats_store,
				  cap == CAP_MAX_QP ? SHORT_OF_QPS : SHORT_OF_REGIONS);
}

void *device_calloc(struct verbs_device *dev, size_t size)
{
	void *memory = calloc(1, size);

	if (memory == NULL)
		return fail_with_null(device_count_error(dev, -ENOMEM));
	return memory;
}

/* False in the child of a vfork, and in a signal handler that has interrupted the lock's owner. */
static bool may_enter(const struct verbs_device *dev)
{
	return dev->life.pid == getpid() && !engine_lock_is_held_here(&dev->lock);
}

void device_keep_running(struct verbs_device *dev)
{
	if (!may_enter(dev) || dev->life.is_exiting || device_start_and_enter(dev) != 0)
		return;
	device_get(dev, &dev->life.lasting_ref);
	device_leave(dev);
}

/* The program's objects, ids and channels no longer keep the device running, and get no events. */
static void forget_users(struct verbs_device *dev)
{
	event_queues_empty(dev);
	cma_device_forget_ids(dev);
	dev->qp_count = 0;
	dev->mr_count = 0;
	dev->life.refs = 0;
	dev->life.ref_epoch++;
}

void device_disassociate(struct verbs_device *dev)
{
	UNCANCELLABLE;
	struct context *context;

	if (!may_enter(dev))
		return;
	startup_lock();
	if (dev->life.is_running && !dev->life.is_exiting) {
		device_enter(dev);
		dev->life.is_running = false;
		cma_device_disconnect_all(dev);
		LIST_FOREACH (context, &dev->contexts, link)
			objects_disassociate(context);
		send_and_unlock(dev);

		device_stop(dev);

		engine_lock(&dev->lock);
		forget_users(dev);
		dev->life.pid = 0;
		engine_unlock(&dev->lock);
	}
	startup_unlock();
}

/* The device's memory stays, since the program's other threads may still be making calls. */
void device_at_exit(struct verbs_device *dev)
{
	UNCANCELLABLE;

	if (engine_lock_is_held_here(&dev->lock))
		return;
	startup_lock();
	engine_lock(&dev->lock);
	dev->life.is_exiting = true;
	engine_unlock(&dev->lock);
	if (dev->life.is_running) {
		device_wind_down(dev);
		engine_lock(&dev->lock);
		device_link_at_exit(dev);
		engine_unlock(&dev->lock);
		capture_file_finish(dev);
	}
	startup_unlock();
}

void device_atfork_prepare(struct verbs_device *dev)
{
	if (engine_lock_is_held_here(&dev->lock))
		return;
	engine_lock(&dev->lock);
	dev->life.is_locked_for_fork = true;
	/* The parent may end at once, as in daemon(), and the capture needs its frames first. */
	capture_file_flush();
}

void device_atfork_parent(struct verbs_device *dev)
{
	if (!dev->life.is_locked_for_fork)
		return;
	dev->life.is_locked_for_fork = false;
	engine_unlock(&dev->lock);
}

/* The parent's core device stays in the child's memory, where nothing touches it any more. */
void device_atfork_child(struct verbs_device *dev)
{
	event_queues_atfork_child(dev);
	forget_users(dev);
	if (atomic_exchange(&dev->life.is_running, false)) {
		telemetry_atfork_child(dev);
		uroce_device_atfork_child(dev->core);
		progress_close(&dev->progress);
		host_addrs_stop(dev);
		link_stack_atfork_child(&dev->links);
	}
	sentinels_close(&dev->sentinels);
	dev->core = NULL;
	dev->engine = NULL;
	dev->links = (struct link_stack){0};
	dev->generation++;
	strict_init(dev);
	dev->life.is_exiting = false;
	engine_lock_atfork_child(&dev->lock);
	device_atfork_parent(dev);
}
