/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A device of a verbs process. Contexts, objects, channels and rdma_cm ids all point to one.
 *
 * The struct lasts as long as the process. What is behind it runs only while the program uses it:
 * the link, the core device with its one engine, and the threads. Starting and stopping
 * write `core`, `links`, `telemetry` and `life.pid` under the startup lock. The engine lock
 * protects the engine, and every other field that is not atomic or constant, or has a lock of its
 * own.
 */
#pragma once

#include <infiniband/verbs.h>
#include <sys/queue.h>

#include <rte_common.h>

#include "control_options.h"
#include "link_drivers.h"
#include "verbs/addr/gid_table.h"
#include "verbs/addr/hop_limit.h"
#include "verbs/addr/host_addrs.h"
#include "verbs/cm/device.h"
#include "verbs/device/caps.h"
#include "verbs/device/config.h"
#include "verbs/engine/executors.h"
#include "verbs/event/queue.h"
#include "verbs/fail.h"
#include "verbs/monitor/telemetry.h"
#include "verbs/process/sentinels.h"
#include "verbs/strict/strict.h"

struct verbs_device {
	struct ibv_device ibv;
	void *provider_private[16]; /* libmlx5 and libefa look here to see whether it is theirs */
	struct verbs_device *next;
	unsigned int index;
	struct dev_config config;
	uint32_t caps[DEVICE_CAPS];

	/* device/lifecycle.c */
	struct {
		atomic_bool is_running;
		bool is_exiting;
		unsigned int refs;
		unsigned int ref_epoch; /* a reference from an earlier epoch is void */
		unsigned int nesting;	/* of device_enter, beyond the outermost */
		bool is_locked_for_fork;
		pid_t pid; /* that last started it, or 0. A child of vfork runs no fork handler. */
		struct device_ref lasting_ref; /* held if the device must never stop */
	} life;

	/* The data path. */
	struct engine_lock lock;
	/* Changes when the device stops, and in a fork's child. See object_is_disassociated. */
	unsigned int generation;
	struct uroce_engine *engine; /* NULL unless the device runs */
	struct progress progress;
	struct tsc_clock clock;
	struct executors executors;

	struct uroce_device *core; /* NULL unless the device runs */
	struct link_stack links;
	struct sentinels sentinels;
	struct telemetry telemetry;

	struct host_addrs addrs;
	struct gid_table gids;
	struct hop_limit_cache hop_limits;

	LIST_HEAD(, context) contexts;
	LIST_HEAD(, event_queue) event_queues;
	struct event_reserve async_reserve;
	struct cma_device cma;
	unsigned int qp_count;
	unsigned int mr_count;
	struct strict strict;
};

/* list.c. The list is made once and never changes, so any thread may walk it. */

/* Makes the list from uroce-run's environment, if need be. NULL, with errno, on failure. */
struct verbs_device *device_list_get(void);
/* The list, or NULL if the process has not made it yet. Safe in a signal handler. */
struct verbs_device *device_list_peek(void);
unsigned int device_list_count(void);
#define DEVICE_FOREACH(dev) for ((dev) = device_list_peek(); (dev) != NULL; (dev) = (dev)->next)

/* Held while the list is made. A fork holds it too, so that no device appears meanwhile. */
void device_list_lock(void);
void device_list_unlock(void);

/*
 * lifecycle.c. Posts and polls call engine_lock and engine_unlock on `dev->lock`. Every other verb
 * calls them through this pair, which also keeps the engine up to date around the verb.
 */

/* Locks, and disables cancellation. With the lock held, the pair does nothing. */
void device_enter(struct verbs_device *dev);
/* The same for a verb that can't affect the requests that --strict holds, which then stay held. */
void device_enter_without_sending(struct verbs_device *dev);
/*
 * Sends what the verb has caused, leaves the engine ready for the program to sleep, and
 * unlocks. Stops the device if nothing refers to it.
 */
void device_leave(struct verbs_device *dev);
/* Starts the device if need be, and on success enters it. Call it without the engine lock. */
int device_start_and_enter(struct verbs_device *dev);

/*
 * With the lock. The device runs while it has a reference. Then it stops, and leaves no thread or
 * descriptor behind, because a program that has closed its device may close every descriptor.
 * Getting a reference that is held, or putting one that is not, does nothing.
 */
void device_get(struct verbs_device *dev, struct device_ref *ref);
void device_put(struct verbs_device *dev, struct device_ref *ref);

/* From any thread: counts a lack of memory or descriptors, if the device runs. Returns `error`. */
int device_count_error(struct verbs_device *dev, int error);
/* With the lock: 0 if the process may have one more than `count`, or else a counted -ENOSPC. */
int device_check_cap(struct verbs_device *dev, enum device_cap cap, unsigned int count);
/* As calloc of one element, but a failure is counted. */
void *device_calloc(struct verbs_device *dev, size_t size);

/* Prints a message and returns `error`, where an errno alone would not tell the user what to do. */
#define device_fail(dev, error, ...) (control_say((dev)->config.name, __VA_ARGS__), (error))

static inline struct verbs_device *device_of(const struct ibv_context *context)
{
	return container_of(context->device, struct verbs_device, ibv);
}

/* With the lock: sends the requests that --strict holds back, if there are any. */
static inline void strict_send_held(struct verbs_device *dev)
{
	if (unlikely(atomic_load_explicit(&dev->strict.held.count, memory_order_relaxed) != 0))
		strict_send_held_now(dev);
}

/* Without the lock: returns once every finding of --strict so far is on stderr. */
static inline void strict_print(struct verbs_device *dev)
{
	if (unlikely(atomic_load_explicit(&dev->strict.unprinted, memory_order_relaxed) != 0))
		findings_print(dev);
}
