/* SPDX-License-Identifier: BSD-3-Clause */
/* The uffd monitor's thread, and the registration of mappings with its userfaultfd. */
#include "memory/paging/uffd_monitor.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <valgrind/valgrind.h>

#include <rte_common.h>

#include "base/host.h"
#include "base/thread.h"
#include "memory/faults.h"
#include "memory/paging/populate.h"
#include "memory/paging/range_set.h"
#include "memory/unmap/vma.h"

/* UFFD_FEATURE_WP_ASYNC of Linux 6.7, with which any kind of mapping can be registered. */
#define FEATURE_WP_ASYNC (UINT64_C(1) << 15)
#define EVENT_FEATURES                                                                             \
	(UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP)
#define CATCH_UP_TIMEOUT_NS (2 * NS_PER_MS)
#define EVENTS_PER_READ 16
#define MAX_REGISTER_FAILURES 3
#define MIN_RANGES 64

_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t uffd_monitor_phase;

static _Alignas(RTE_CACHE_LINE_SIZE) struct {
	/* `start_lock` is for starting and stopping the thread. */
	pthread_mutex_t start_lock;
	int descriptor;
	bool supports_files;
	unsigned int users;
	int stop_fd; /* an eventfd */
	struct thread thread;

	/* `lock` protects the fields below, and the page maps' bits. */
	pthread_mutex_t lock;
	LIST_HEAD(, uffd_watch) watches;
	/* The mappings that are registered with the userfaultfd, to save looking them up. */
	struct range_set registered;
} monitor = {
	.start_lock = PTHREAD_MUTEX_INITIALIZER,
	.lock = PTHREAD_MUTEX_INITIALIZER,
};

/* `features` goes in as what we need, and comes out as what the kernel has. */
static int open_userfaultfd(uint64_t *features)
{
	int descriptor =
		(int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);
	struct uffdio_api api = {.api = UFFD_API, .features = *features};

	if (descriptor < 0)
		return -errno;
	if (ioctl(descriptor, UFFDIO_API, &api) != 0) {
		close(descriptor);
		return -EOPNOTSUPP;
	}
	*features = api.features;
	return descriptor;
}

const char *uffd_monitor_unsupported_reason(void)
{
	uint64_t features = EVENT_FEATURES;
	int descriptor;

	/* valgrind would print a warning about the system call. */
	if (RUNNING_ON_VALGRIND)
		return "valgrind has no userfaultfd";
	descriptor = open_userfaultfd(&features);
	if (descriptor == -EPERM || descriptor == -EACCES || descriptor == -ENOSYS)
		return "the kernel forbids userfaultfd here. In a container, allow it in the "
		       "seccomp profile";
	if (descriptor == -EMFILE || descriptor == -ENFILE)
		return "there was no descriptor for userfaultfd. Check ulimit -n";
	if (descriptor < 0)
		return "userfaultfd can't be opened for an ordinary user's events. That takes "
		       "Linux 5.14";
	close(descriptor);
	if (!(features & UFFD_FEATURE_PAGEFAULT_FLAG_WP))
		return "this kernel's userfaultfd has no write-protect mode";
	if (!populate_is_supported())
		return "this kernel has no MADV_POPULATE_WRITE. That takes Linux 5.14";
	return NULL;
}

static struct pages pages_of_event(const struct uffd_msg *event)
{
	if (event->event == UFFD_EVENT_REMAP)
		return pages_of(event->arg.remap.from, event->arg.remap.len);
	return pages_of(event->arg.remove.start, event->arg.remove.end - event->arg.remove.start);
}

static void handle_event(const struct uffd_msg *event)
{
	struct pages gone = pages_of_event(event);
	struct uffd_watch *watch;

	/* UFFD_EVENT_REMOVE discards pages, and leaves their mapping registered. */
	if (event->event != UFFD_EVENT_REMOVE)
		range_set_remove(&monitor.registered, gone);
	LIST_FOREACH (watch, &monitor.watches, link) {
		struct pages lost = pages_intersect(watch->pages, gone);

		if (!pages_are_empty(lost))
			watch->lost(watch, lost);
	}
}

/* Returns false when the monitor must stop: it was told to, or its descriptor was closed. */
static bool wait_for_events(void)
{
	struct pollfd sources[] = {
		{.fd = monitor.descriptor, .events = POLLIN},
		{.fd = monitor.stop_fd, .events = POLLIN},
	};

	if (poll(sources, RTE_DIM(sources), -1) < 0)
		return true;
	return !(sources[0].revents & POLLNVAL) && sources[1].revents == 0;
}

/* No page is ever write-protected, so the userfaultfd reports only events, and never a fault. */
static void *monitor_main(void *argument)
{
	struct uffd_msg events[EVENTS_PER_READ];

	while (wait_for_events()) {
		ssize_t length;

		atomic_fetch_add(&uffd_monitor_phase, 1);
		length = read(monitor.descriptor, events, sizeof(events));
		pthread_mutex_lock(&monitor.lock);
		for (ssize_t i = 0; i < length / (ssize_t)sizeof(*events); i++)
			handle_event(&events[i]);
		pthread_mutex_unlock(&monitor.lock);
		atomic_fetch_add(&uffd_monitor_phase, 1);
	}
	/* Close at once: from here on, a thread that unmaps watched memory blocks until we do. */
	close(monitor.descriptor);
	return NULL;
}

/* A child has no monitor thread, and its inherited userfaultfd is for its parent's memory. */
static void monitor_atfork_child(void)
{
	if (monitor.users != 0) {
		close(monitor.descriptor);
		close(monitor.stop_fd);
	}
	monitor.users = 0;
	monitor.registered.count = 0;
	pthread_mutex_init(&monitor.start_lock, NULL);
	pthread_mutex_init(&monitor.lock, NULL);
	atomic_store(&uffd_monitor_phase, 0);
}

static void register_atfork(void)
{
	pthread_atfork(NULL, NULL, monitor_atfork_child);
}

static int start_monitor(void)
{
	uint64_t features = EVENT_FEATURES;
	/* Features can be chosen only once for a descriptor, so a first one asks what there is. */
	int trial = open_userfaultfd(&features);
	int error;

	if (trial < 0)
		return trial;
	close(trial);
	monitor.supports_files = features & FEATURE_WP_ASYNC;
	features =
		EVENT_FEATURES | (features & (FEATURE_WP_ASYNC | UFFD_FEATURE_WP_HUGETLBFS_SHMEM));
	monitor.descriptor = open_userfaultfd(&features);
	if (monitor.descriptor < 0)
		return monitor.descriptor;
	monitor.stop_fd = eventfd(0, EFD_CLOEXEC);
	if (monitor.stop_fd < 0)
		error = -errno;
	else
		error = thread_start(&monitor.thread, "uroce-watcher", monitor_main, NULL);
	if (error != 0) {
		close(monitor.descriptor);
		close(monitor.stop_fd);
	}
	return error;
}

int uffd_monitor_get(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int error = 0;

	pthread_once(&once, register_atfork);
	pthread_mutex_lock(&monitor.start_lock);
	if (monitor.users == 0)
		error = start_monitor();
	if (error == 0)
		monitor.users++;
	pthread_mutex_unlock(&monitor.start_lock);
	return error;
}

void uffd_monitor_put(void)
{
	pthread_mutex_lock(&monitor.start_lock);
	if (monitor.users == 1) {
		monitor.users = 0;
		eventfd_write(monitor.stop_fd, 1);
		thread_join(&monitor.thread);
		close(monitor.stop_fd);
		monitor.registered.count = 0;
	} else if (monitor.users != 0) { /* the count is 0 in the child of a fork */
		monitor.users--;
	}
	pthread_mutex_unlock(&monitor.start_lock);
}

bool uffd_monitor_supports_files(void)
{
	return monitor.supports_files;
}

bool uffd_monitor_catch_up(uint64_t *stuck_phase)
{
	uint64_t phase = atomic_load(&uffd_monitor_phase);
	uint64_t deadline;

	if (!(phase & 1))
		return true;
	if (phase == *stuck_phase)
		return false;
	/* The device's clock won't do, since it need not move while a thread waits. */
	deadline = host_monotonic_ns() + CATCH_UP_TIMEOUT_NS;
	do {
		/* The monitor may need this CPU. */
		sched_yield();
		if (atomic_load(&uffd_monitor_phase) != phase)
			return true;
	} while (host_monotonic_ns() < deadline);
	*stuck_phase = phase;
	return false;
}

void uffd_monitor_lock(void)
{
	uint64_t phase = atomic_load(&uffd_monitor_phase);

	while ((phase & 1) && atomic_load(&uffd_monitor_phase) == phase)
		sched_yield();
	pthread_mutex_lock(&monitor.lock);
}

void uffd_monitor_unlock(void)
{
	pthread_mutex_unlock(&monitor.lock);
}

void uffd_monitor_add_watch(struct uffd_watch *watch)
{
	LIST_INSERT_HEAD(&monitor.watches, watch, link);
}

void uffd_monitor_remove_watch(struct uffd_watch *watch)
{
	LIST_REMOVE(watch, link);
}

static bool is_registered(uint64_t page, uint64_t *end)
{
	uffd_monitor_lock();
	*end = range_set_end_of(&monitor.registered, page);
	uffd_monitor_unlock();
	return *end != 0;
}

/* The kernel skips a hole that has just appeared, and does not watch what then fills it. */
static bool is_still_whole(struct pages mapping)
{
	struct vma now;

	return vma_find(mapping.first, &now) == 0 && now.pages.end >= mapping.end;
}

/* Returns false if there is no memory. */
static bool add_registered(struct pages mapping)
{
	uffd_monitor_lock();
	while (monitor.registered.count == monitor.registered.room) {
		size_t room = 2 * monitor.registered.room + MIN_RANGES;
		struct pages *ranges;

		/* malloc and free may wait for the monitor, so they run without its lock. */
		uffd_monitor_unlock();
		ranges = malloc(room * sizeof(*ranges));
		if (ranges == NULL)
			return false;
		uffd_monitor_lock();
		ranges = range_set_grow(&monitor.registered, ranges, room);
		uffd_monitor_unlock();
		free(ranges);
		uffd_monitor_lock();
	}
	range_set_add(&monitor.registered, mapping);
	uffd_monitor_unlock();
	return true;
}

/* Returns 0 or a positive errno. */
static int register_mapping(struct pages mapping)
{
	struct uffdio_register request = {
		.range = {mapping.first << PAGE_BITS, (mapping.end - mapping.first) << PAGE_BITS},
		.mode = UFFDIO_REGISTER_MODE_WP,
	};
	int error;

	/* The mapping is added first, so that an event that follows at once can remove it. */
	if (!add_registered(mapping))
		return ENOMEM;
	error = ioctl(monitor.descriptor, UFFDIO_REGISTER, &request) == 0 ? 0 : errno;
	if (error != 0 || !is_still_whole(mapping)) {
		uffd_monitor_lock();
		range_set_remove(&monitor.registered, mapping);
		uffd_monitor_unlock();
	}
	return error;
}

static const char *why_unwatchable(int error)
{
	if (error == ENOMEM)
		return FAULT_NO_MEMORY;
	if (error == EBUSY)
		return "points at memory that another userfaultfd watches";
	if (error == EPERM)
		return "points at a shared mapping of a read-only file, which can't be watched";
	return "points at a kind of mapping that this kernel can't watch";
}

const char *uffd_monitor_register(uint64_t page, uint64_t *end)
{
	unsigned int failures = 0;

	/* Another thread may change the mappings between vma_find and the ioctl, so try again. */
	while (!is_registered(page, end)) {
		struct vma mapping;
		int error = vma_find(page, &mapping);

		if (error == -ENXIO)
			return FAULT_HOLE;
		if (error != 0)
			return "can't be served: /proc/thread-self/maps can't be read";
		error = register_mapping(mapping.pages);
		if (error == 0)
			continue;
		failures++;
		if (failures == MAX_REGISTER_FAILURES)
			return why_unwatchable(error);
	}
	return NULL;
}
