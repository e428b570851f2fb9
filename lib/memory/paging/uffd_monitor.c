/* SPDX-License-Identifier: BSD-3-Clause */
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
#include "memory/guard.h"
#include "memory/paging/populate.h"
#include "memory/paging/range_set.h"
#include "memory/unmap/vma.h"

/* Linux 6.7's, with which any kind of mapping can be registered. */
#define FEATURE_WP_ASYNC (UINT64_C(1) << 15)
#define NOTICES (UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP)
#define LONGEST_CATCH_UP_NS (2 * NS_PER_MS)

_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t uffd_monitor_phase;

static _Alignas(RTE_CACHE_LINE_SIZE) struct {
	pthread_mutex_t start_lock;
	int descriptor;
	bool covers_files;
	unsigned int users;
	int stop; /* an eventfd */
	struct thread thread;
	pthread_mutex_t lock;
	LIST_HEAD(, watch) watches;
	/* The mappings that the kernel watches, to save looking them up. */
	struct range_set covered;
} watcher = {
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

const char *watcher_obstacle(void)
{
	uint64_t features = NOTICES;
	int descriptor;

	/* It would warn of the call. */
	if (RUNNING_ON_VALGRIND)
		return "valgrind has no userfaultfd";
	descriptor = open_userfaultfd(&features);
	if (descriptor == -EPERM || descriptor == -EACCES || descriptor == -ENOSYS)
		return "the kernel forbids userfaultfd here. In a container, allow it in the "
		       "seccomp profile";
	if (descriptor == -EMFILE || descriptor == -ENFILE)
		return "there was no descriptor for userfaultfd. Check ulimit -n";
	if (descriptor < 0)
		return "userfaultfd can't be opened for an ordinary user's notices. That takes "
		       "Linux 5.14";
	close(descriptor);
	if (!(features & UFFD_FEATURE_PAGEFAULT_FLAG_WP))
		return "this kernel's userfaultfd has no write-protect mode";
	if (!populate_is_supported())
		return "this kernel has no MADV_POPULATE_WRITE. That takes Linux 5.14";
	return NULL;
}

static void take_notice(const struct uffd_msg *notice)
{
	struct pages gone = notice->event == UFFD_EVENT_REMAP
				    ? pages_of(notice->arg.remap.from, notice->arg.remap.len)
				    : pages_of(notice->arg.remove.start,
					       notice->arg.remove.end - notice->arg.remove.start);
	struct watch *watch;

	if (notice->event != UFFD_EVENT_REMOVE)
		range_set_remove(&watcher.covered, gone);
	LIST_FOREACH (watch, &watcher.watches, link) {
		struct pages lost = pages_in_both(watch->pages, gone);

		if (!pages_are_empty(lost))
			watch->lost(watch, lost);
	}
}

/* No page is ever protected, so only notices come, and never a fault. */
static void *watch(void *argument)
{
	struct pollfd sources[] = {{watcher.descriptor, POLLIN, 0}, {watcher.stop, POLLIN, 0}};
	struct uffd_msg notices[16];

	while (poll(sources, 2, -1) < 0 ||
	       !((sources[0].revents & POLLNVAL) || sources[1].revents != 0)) {
		ssize_t length;

		atomic_fetch_add(&uffd_monitor_phase, 1);
		length = read(watcher.descriptor, notices, sizeof(notices));
		pthread_mutex_lock(&watcher.lock);
		for (ssize_t i = 0; i < length / (ssize_t)sizeof(*notices); i++)
			take_notice(&notices[i]);
		pthread_mutex_unlock(&watcher.lock);
		atomic_fetch_add(&uffd_monitor_phase, 1);
	}
	/* At once, since a thread that unmaps watched memory now waits until it is closed. */
	close(watcher.descriptor);
	return NULL;
}

/* A child has no watcher thread, and the descriptor that it inherits is for its parent's memory. */
static void start_afresh_in_child(void)
{
	if (watcher.users != 0) {
		close(watcher.descriptor);
		close(watcher.stop);
	}
	watcher.users = 0;
	watcher.covered.count = 0;
	pthread_mutex_init(&watcher.start_lock, NULL);
	pthread_mutex_init(&watcher.lock, NULL);
	atomic_store(&uffd_monitor_phase, 0);
}

static void prepare_for_forks(void)
{
	pthread_atfork(NULL, NULL, start_afresh_in_child);
}

static int start(void)
{
	uint64_t features = NOTICES;
	int trial = open_userfaultfd(&features);
	int error;

	if (trial < 0)
		return trial;
	close(trial);
	watcher.covers_files = features & FEATURE_WP_ASYNC;
	features = NOTICES | (features & (FEATURE_WP_ASYNC | UFFD_FEATURE_WP_HUGETLBFS_SHMEM));
	watcher.descriptor = open_userfaultfd(&features);
	if (watcher.descriptor < 0)
		return watcher.descriptor;
	watcher.stop = eventfd(0, EFD_CLOEXEC);
	error = watcher.stop < 0 ? -errno
				 : thread_start(&watcher.thread, "uroce-watcher", watch, NULL);
	if (error != 0) {
		close(watcher.descriptor);
		close(watcher.stop);
	}
	return error;
}

int watcher_get(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int error;

	pthread_once(&once, prepare_for_forks);
	pthread_mutex_lock(&watcher.start_lock);
	error = watcher.users == 0 ? start() : 0;
	watcher.users += error == 0;
	pthread_mutex_unlock(&watcher.start_lock);
	return error;
}

void watcher_put(void)
{
	pthread_mutex_lock(&watcher.start_lock);
	if (watcher.users != 0 && --watcher.users == 0) {
		eventfd_write(watcher.stop, 1);
		thread_join(&watcher.thread);
		close(watcher.stop);
		watcher.covered.count = 0;
	}
	pthread_mutex_unlock(&watcher.start_lock);
}

bool watcher_covers_files(void)
{
	return watcher.covers_files;
}

bool watcher_catch_up(uint64_t *given_up)
{
	uint64_t phase = atomic_load(&uffd_monitor_phase);
	uint64_t deadline;

	if (!(phase & 1) || phase == *given_up)
		return !(phase & 1);
	/* Not the device's clock, which need not move while a thread waits. */
	deadline = host_monotonic_ns() + LONGEST_CATCH_UP_NS;
	do {
		/* The watcher may need this CPU. */
		sched_yield();
		if (atomic_load(&uffd_monitor_phase) != phase)
			return true;
	} while (host_monotonic_ns() < deadline);
	*given_up = phase;
	return false;
}

void uffd_monitor_lock(void)
{
	uint64_t phase = atomic_load(&uffd_monitor_phase);

	while ((phase & 1) && atomic_load(&uffd_monitor_phase) == phase)
		sched_yield();
	pthread_mutex_lock(&watcher.lock);
}

void uffd_monitor_unlock(void)
{
	pthread_mutex_unlock(&watcher.lock);
}

void watcher_add(struct watch *watch)
{
	LIST_INSERT_HEAD(&watcher.watches, watch, link);
}

void watcher_remove(struct watch *watch)
{
	LIST_REMOVE(watch, link);
}

static bool is_covered(uint64_t page, uint64_t *end)
{
	uffd_monitor_lock();
	*end = range_set_end_of(&watcher.covered, page);
	uffd_monitor_unlock();
	return *end != 0;
}

/* The kernel skips a hole that has just appeared, and does not watch what then fills it. */
static bool is_still_whole(struct pages mapping)
{
	struct vma now;

	return vma_find(mapping.first, &now) == 0 && now.pages.end >= mapping.end;
}

static bool note_covered(struct pages mapping)
{
	uffd_monitor_lock();
	while (watcher.covered.count == watcher.covered.room) {
		size_t room = 2 * watcher.covered.room + 64;
		struct pages *ranges;

		/* The allocator may wait for the watcher. */
		uffd_monitor_unlock();
		ranges = malloc(room * sizeof(*ranges));
		if (ranges == NULL)
			return false;
		uffd_monitor_lock();
		ranges = range_set_move(&watcher.covered, ranges, room);
		uffd_monitor_unlock();
		free(ranges);
		uffd_monitor_lock();
	}
	range_set_add(&watcher.covered, mapping);
	uffd_monitor_unlock();
	return true;
}

static int register_mapping(struct pages mapping)
{
	struct uffdio_register request = {
		.range = {mapping.first << PAGE_BITS, (mapping.end - mapping.first) << PAGE_BITS},
		.mode = UFFDIO_REGISTER_MODE_WP,
	};
	int error;

	/* Noted first, so that a notice that follows at once finds it. */
	if (!note_covered(mapping))
		return ENOMEM;
	error = ioctl(watcher.descriptor, UFFDIO_REGISTER, &request) == 0 ? 0 : errno;
	if (error != 0 || !is_still_whole(mapping)) {
		uffd_monitor_lock();
		range_set_remove(&watcher.covered, mapping);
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

const char *watcher_cover(uint64_t page, uint64_t *end)
{
	/* Another thread may change the mappings between our look and our request. */
	for (int refusals = 0; !is_covered(page, end);) {
		struct vma mapping;
		int error = vma_find(page, &mapping);

		if (error != 0)
			return error == -ENXIO
				       ? FAULT_HOLE
				       : "can't be served: /proc/thread-self/maps can't be read";
		error = register_mapping(mapping.pages);
		if (error != 0 && ++refusals == 3)
			return why_unwatchable(error);
	}
	return NULL;
}
