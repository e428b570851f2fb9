/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Wakes a process that sleeps. Each slot has a FIFO, which a sender opens for a moment through the
 * directory's descriptor, so ringing works after a chroot too. A sender that can't open the FIFO
 * writes to the common FIFO, which every process keeps open, and so wakes them all.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/directory.h"
#include "local.h"

int open_fifo(const struct local *local, const char *name, int access)
{
	return openat(local->rundir->directory, name, access | O_NONBLOCK | O_CLOEXEC | O_NOFOLLOW);
}

static int create_and_poll_fifo(struct local *local, const char *name, int *fifo)
{
	struct epoll_event event = {.events = EPOLLIN | EPOLLET};
	int error = directory_make_node(local->rundir->directory, name, S_IFIFO);

	if (error != 0)
		return error;
	*fifo = open_fifo(local, name, O_RDWR);
	if (*fifo < 0 || epoll_ctl(local->epoll, EPOLL_CTL_ADD, *fifo, &event) != 0)
		return -errno;
	return 0;
}

int doorbell_open(struct local *local)
{
	int error;

	local->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (local->epoll < 0)
		return -errno;
	error = create_and_poll_fifo(local, file_name(DOORBELL_FILE, own_slot(local)).text,
				     &local->doorbell);
	if (error != 0)
		return error;
	return create_and_poll_fifo(local, COMMON_DOORBELL_FILE, &local->common_doorbell);
}

void doorbell_remove(struct local *local, unsigned int slot)
{
	unlinkat(local->rundir->directory, file_name(DOORBELL_FILE, slot).text, 0);
}

/* Whether `watch_fd` is still ours. The program may have closed it, and reused its number. */
static bool is_watched(const struct local *local, struct channel *channel)
{
	struct epoll_event event = {EPOLLET, {.ptr = channel}};

	return channel->watch_fd >= 0 &&
	       epoll_ctl(local->epoll, EPOLL_CTL_MOD, channel->watch_fd, &event) == 0;
}

void doorbell_close(struct local *local)
{
	const int descriptors[] = {local->epoll, local->doorbell, local->common_doorbell};

	for (unsigned int i = 0; i < local->open_count; i++)
		if (is_watched(local, local->open[i]))
			close(local->open[i]->watch_fd);
	for (size_t i = 0; i < RTE_DIM(descriptors); i++)
		if (descriptors[i] >= 0)
			close(descriptors[i]);
}

static void drain_fifo(int fifo)
{
	char bytes[64];

	while (read(fifo, bytes, sizeof(bytes)) == sizeof(bytes))
		;
}

bool write_fifo(int fifo)
{
	return write(fifo, "", 1) == 1 || errno == EAGAIN;
}

void doorbell_ring(struct local *local, unsigned int slot)
{
	UNCANCELLABLE;
	int fifo;

	if (slot == own_slot(local)) {
		write_fifo(local->doorbell);
		return;
	}
	/* The common doorbell will wake this process too. */
	if (local->must_ring_common)
		return;
	fifo = open_fifo(local, file_name(DOORBELL_FILE, slot).text, O_RDWR);
	if (fifo < 0) {
		local->must_ring_common = errno != ENOENT;
		return;
	}
	local->must_ring_common = !write_fifo(fifo);
	close(fifo);
}

/*
 * Only senders drain the common FIFO. If a woken process did, epoll would forget the event for the
 * processes that had not yet looked.
 */
void doorbell_ring_common(struct local *local)
{
	UNCANCELLABLE;

	local->must_ring_common = false;
	drain_fifo(local->common_doorbell);
	write_fifo(local->common_doorbell);
}

bool can_spare_descriptor(int descriptor)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)descriptor < limit.rlim_cur / 2;
}

/* Only the peer keeps its FIFO open for writing, so a reader gets EPOLLHUP when the peer exits. */
void doorbell_watch(struct local *local, struct channel *channel)
{
	UNCANCELLABLE;
	struct epoll_event event = {EPOLLET, {.ptr = channel}};
	int fifo;

	if (local->watch_count == MAX_WATCHED_PEERS)
		return;
	fifo = open_fifo(local, file_name(DOORBELL_FILE, channel->slot).text, O_RDONLY);
	if (fifo < 0)
		return;
	if (!can_spare_descriptor(fifo) ||
	    epoll_ctl(local->epoll, EPOLL_CTL_ADD, fifo, &event) != 0) {
		close(fifo);
		return;
	}
	channel->watch_fd = fifo;
	local->watch_count++;
}

/* close alone would leave the FIFO in the epoll set while a forked child still has it open. */
void doorbell_unwatch(struct local *local, struct channel *channel)
{
	UNCANCELLABLE;

	if (channel->watch_fd < 0)
		return;
	/*
	 * EPOLL_CTL_DEL fails if the program has closed `watch_fd`, and perhaps reused the number.
	 */
	if (epoll_ctl(local->epoll, EPOLL_CTL_DEL, channel->watch_fd, NULL) == 0)
		close(channel->watch_fd);
	channel->watch_fd = -1;
	local->watch_count--;
}

void doorbell_poll_events(struct local *local)
{
	UNCANCELLABLE;
	struct epoll_event events[MAX_WATCHED_PEERS + 3];
	int count = epoll_wait(local->epoll, events, RTE_DIM(events), 0);

	for (int i = 0; i < count; i++) {
		void *source = events[i].data.ptr; /* NULL for the two doorbells */

		if (source == NULL)
			drain_fifo(local->doorbell);
		else if (source != &local->uplink)
			channel_mark_exited(local, source);
	}
}
