/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Waking a process that sleeps. Each seat has a FIFO, which a sender opens for a moment through the
 * directory's descriptor, so that works after chroot too. A sender that can't open it writes to the
 * common FIFO, which every process keeps open, and so wakes them all.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cancel.h"
#include "local.h"

#define COMMON_NAME "doorbell"

struct name {
	char text[16];
};

static struct name name_of(unsigned int proc_slot)
{
	struct name name;

	snprintf(name.text, sizeof(name.text), "seat-%u", proc_slot);
	return name;
}

/* A writer opens with O_RDWR, since a FIFO that has a reader raises no SIGPIPE. */
static int open_fifo(const struct local *local, const char *name, int access)
{
	return openat(local->home->directory, name, access | O_NONBLOCK | O_CLOEXEC | O_NOFOLLOW);
}

static int listen_on(struct local *local, const char *name, int *fifo)
{
	struct epoll_event event = {.events = EPOLLIN | EPOLLET};

	if (mkfifoat(local->home->directory, name, 0600) != 0 && errno != EEXIST)
		return -errno;
	*fifo = open_fifo(local, name, O_RDWR);
	if (*fifo < 0 || epoll_ctl(local->events, EPOLL_CTL_ADD, *fifo, &event) != 0)
		return -errno;
	return 0;
}

int doorbell_open(struct local *local)
{
	int error;

	local->events = epoll_create1(EPOLL_CLOEXEC);
	if (local->events < 0)
		return -errno;
	error = listen_on(local, name_of(local->procs.proc_slot).text, &local->doorbell);
	if (error != 0)
		return error;
	return listen_on(local, COMMON_NAME, &local->common_doorbell);
}

void doorbell_remove(struct local *local, unsigned int proc_slot)
{
	unlinkat(local->home->directory, name_of(proc_slot).text, 0);
}

/* The program may have closed the descriptor, and reused its number. */
static bool is_watched(const struct local *local, struct channel *channel)
{
	struct epoll_event event = {EPOLLET, {.ptr = channel}};

	return channel->watch >= 0 &&
	       epoll_ctl(local->events, EPOLL_CTL_MOD, channel->watch, &event) == 0;
}

void doorbell_close(struct local *local)
{
	const int descriptors[] = {local->events, local->doorbell, local->common_doorbell};

	for (unsigned int i = 0; i < local->open_count; i++)
		if (is_watched(local, local->open[i]))
			close(local->open[i]->watch);
	for (size_t i = 0; i < RTE_DIM(descriptors); i++)
		if (descriptors[i] >= 0)
			close(descriptors[i]);
}

static void drain(int fifo)
{
	char bytes[64];

	while (read(fifo, bytes, sizeof(bytes)) == sizeof(bytes))
		;
}

/* A FIFO that is full has been rung already. */
static bool ring(int fifo)
{
	return write(fifo, "", 1) == 1 || errno == EAGAIN;
}

bool doorbell_ring(struct local *local, unsigned int proc_slot)
{
	UNCANCELLABLE;
	bool has_rung;
	int fifo;

	if (proc_slot == local->procs.proc_slot)
		return ring(local->doorbell);
	fifo = open_fifo(local, name_of(proc_slot).text, O_RDWR);
	if (fifo < 0)
		return errno == ENOENT;
	has_rung = ring(fifo);
	close(fifo);
	return has_rung;
}

/* Only senders drain it: epoll forgets an event if the FIFO is empty again before it is taken. */
void doorbell_ring_common(struct local *local)
{
	UNCANCELLABLE;

	drain(local->common_doorbell);
	ring(local->common_doorbell);
}

/* The upper half of the limit is left to the program. */
static bool can_be_spared(int descriptor)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)descriptor < limit.rlim_cur / 2;
}

/* The peer is its FIFO's only lasting writer, so a reader gets EPOLLHUP at its end. */
void doorbell_watch(struct local *local, struct channel *channel)
{
	UNCANCELLABLE;
	struct epoll_event event = {EPOLLET, {.ptr = channel}};
	int fifo;

	if (local->watch_count == MAX_WATCHES)
		return;
	fifo = open_fifo(local, name_of(channel->proc_slot).text, O_RDONLY);
	if (fifo < 0)
		return;
	if (!can_be_spared(fifo) || epoll_ctl(local->events, EPOLL_CTL_ADD, fifo, &event) != 0) {
		close(fifo);
		return;
	}
	channel->watch = fifo;
	local->watch_count++;
}

/* A child that is being forked may hold the FIFO still, and with it its place in the epoll. */
void doorbell_unwatch(struct local *local, struct channel *channel)
{
	UNCANCELLABLE;

	if (channel->watch < 0)
		return;
	/* This fails if the program has closed it, and may have reused the number. */
	if (epoll_ctl(local->events, EPOLL_CTL_DEL, channel->watch, NULL) == 0)
		close(channel->watch);
	channel->watch = -1;
	local->watch_count--;
}

void doorbell_take_events(struct local *local)
{
	UNCANCELLABLE;
	struct epoll_event events[MAX_WATCHES + 2];
	int count = epoll_wait(local->events, events, RTE_DIM(events), 0);

	for (int i = 0; i < count; i++)
		if (events[i].data.ptr != NULL)
			channel_end(local, events[i].data.ptr);
		else
			drain(local->doorbell);
}
