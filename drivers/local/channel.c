/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing channels. Nothing here waits for another process. */
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/mapping.h"
#include "greeting.h"
#include "link/counter.h"
#include "local.h"
#include "stats/slab.h"

/* A QP would only see that no answer comes. */
static void report_trouble(struct local *local, int error)
{
	/* These say that the other process has ended. */
	if (error != EPIPE && error != ECONNRESET && local->troubled != NULL)
		local->troubled(-error);
}

/* Takes the socket, also on failure. */
static struct channel *create(struct local *local, int socket)
{
	struct channel *channel = socket >= 0 ? calloc(1, sizeof(*channel)) : NULL;
	struct epoll_event event = {EPOLLIN | EPOLLRDHUP | EPOLLET, {.ptr = channel}};

	if (channel != NULL && epoll_ctl(local->events, EPOLL_CTL_ADD, socket, &event) == 0) {
		channel->socket = socket;
		LIST_INSERT_HEAD(&local->channels, channel, link);
		return channel;
	}
	report_trouble(local, errno);
	if (socket >= 0)
		close(socket);
	free(channel);
	return NULL;
}

static void destroy(struct channel *channel)
{
	if (channel->rings != NULL)
		munmap(channel->rings, RINGS_SIZE);
	close(channel->socket);
	LIST_REMOVE(channel, link);
	free(channel);
}

/* A child that is being forked may hold the socket still, and with it its place in the epoll. */
static void discard(struct local *local, struct channel *channel)
{
	epoll_ctl(local->events, EPOLL_CTL_DEL, channel->socket, NULL);
	destroy(channel);
}

/* With no `memory`, the rings are ours alone. */
static bool map_rings(struct local *local, struct channel *channel, int memory)
{
	void *rings;

	if (local->open_count == MAX_CHANNELS) {
		errno = EUSERS;
		return false;
	}
	rings = mapping_create(RINGS_SIZE, memory);
	if (rings == MAP_FAILED)
		return false;
	/* A huge page would make all of a ring resident at its first frame. */
	madvise(rings, RINGS_SIZE, MADV_NOHUGEPAGE);
	channel->rings = rings;
	return true;
}

static void put_to_use(struct local *local, struct channel *channel, unsigned int seat,
		       uint32_t tenancy, unsigned int ours)
{
	channel->seat = seat;
	channel->tenancy = tenancy;
	channel->peer = &local->home->table->seats[seat];
	channel->writer.ring = &channel->rings[ours];
	channel->reader.ring = &channel->rings[seat == local->sharing.seat ? ours : !ours];
	local->open[local->open_count++] = channel;
	/* Frames keep their order only on one channel. */
	if (local->towards[seat] == NULL || local->towards[seat]->tenancy < tenancy)
		local->towards[seat] = channel;
}

int channel_open_own(struct local *local)
{
	struct channel *channel = create(local, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));

	if (channel == NULL || !map_rings(local, channel, -1))
		return -errno;
	put_to_use(local, channel, local->sharing.seat, local->sharing.tenancy, 0);
	local->towards[0] = channel;
	return 0;
}

static bool greet(struct local *local, struct channel *channel)
{
	struct greeting greeting = {local->sharing.seat, local->sharing.tenancy};
	int memory = greeting_make_rings();
	bool greeted;

	if (memory < 0)
		return false;
	greeted = map_rings(local, channel, memory) &&
		  greeting_send(channel->socket, greeting, memory);
	close(memory);
	return greeted;
}

static void report_departure(struct local *local, unsigned int seat, uint32_t tenancy)
{
	if (local->sharing.departed != NULL)
		local->sharing.departed(local->sharing.context, seat, tenancy);
}

static struct channel *dial(struct local *local, unsigned int seat, uint32_t tenancy)
{
	struct sockaddr_un address = seat_address(local, seat);
	struct channel *channel =
		create(local, socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));

	if (channel == NULL)
		return NULL;
	if (connect(channel->socket, (struct sockaddr *)&address, sizeof(address)) != 0) {
		if (errno == ENOENT || errno == ECONNREFUSED)
			local->found_empty[seat] = tenancy;
		else if (errno != EAGAIN)
			report_trouble(local, errno);
	} else if (greet(local, channel)) {
		put_to_use(local, channel, seat, tenancy, 0);
		atomic_fetch_add(&channel->peer->knocks, 1);
		return channel;
	} else {
		report_trouble(local, errno);
	}
	discard(local, channel);
	return NULL;
}

struct channel *channel_connect(struct local *local, unsigned int seat, bool reliable)
{
	UNCANCELLABLE;
	uint32_t tenancy = atomic_load(&local->home->table->seats[seat].tenancy);

	if (local->found_empty[seat] != tenancy) {
		struct channel *channel;

		/* It may have connected to us just now. */
		channels_attend(local);
		channel = local->towards[seat] ?: dial(local, seat, tenancy);
		if (channel != NULL || local->found_empty[seat] != tenancy)
			return channel;
		seat_sweep(local, seat);
	}
	if (reliable && tenancy != 0)
		report_departure(local, seat, tenancy);
	return local->towards[0];
}

static void end(struct local *local, struct channel *channel)
{
	channel->ended = true;
	local->needs_tidying = true;
}

static void starve(struct local *local, int error)
{
	local->starved = true;
	report_trouble(local, error);
}

static void take_greeting(struct local *local, struct channel *channel)
{
	struct greeting greeting;
	int memory = greeting_peek(channel->socket, &greeting);

	if (memory == -EAGAIN)
		return;
	if (memory == -EMFILE) {
		starve(local, EMFILE);
	} else if (memory < 0 || greeting.seat == local->sharing.seat) {
		end(local, channel);
	} else if (map_rings(local, channel, memory)) {
		put_to_use(local, channel, greeting.seat, greeting.tenancy, 1);
	} else {
		report_trouble(local, errno);
		end(local, channel);
	}
	if (memory >= 0)
		close(memory);
}

static void attend(struct local *local, struct channel *channel)
{
	char bells[64];
	ssize_t length;

	if (channel->seat == 0 && !channel->ended)
		take_greeting(local, channel);
	if (channel->seat == 0)
		return;
	do
		length = read(channel->socket, bells, sizeof(bells));
	while (length > 0);
	if (length == 0 || errno != EAGAIN)
		end(local, channel);
}

static void accept_all(struct local *local)
{
	int socket;

	while ((socket = accept4(local->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0) {
		struct channel *channel = create(local, socket);

		if (channel != NULL)
			attend(local, channel);
	}
	if (errno != EAGAIN)
		starve(local, errno);
}

void channels_attend(struct local *local)
{
	UNCANCELLABLE;
	struct epoll_event events[64];
	struct channel *channel;
	int count;

	local->knocks = atomic_load(&local->seat->knocks);
	if (local->starved) {
		local->starved = false;
		LIST_FOREACH (channel, &local->channels, link)
			attend(local, channel);
		accept_all(local);
	}
	do {
		count = epoll_wait(local->events, events, RTE_DIM(events), 0);
		for (int i = 0; i < count; i++)
			if (events[i].data.ptr != NULL)
				attend(local, events[i].data.ptr);
			else
				accept_all(local);
	} while (count == RTE_DIM(events));
}

static bool is_spent(struct channel *channel)
{
	return channel->seat == 0 ||
	       (!channel->dirty && (channel->reader.broken || !ring_has_frames(&channel->reader)));
}

/* The process has departed when its last channel closes. */
static void take_out_of_use(struct local *local, struct channel *channel)
{
	unsigned int seat = channel->seat;
	struct channel *other = NULL;
	unsigned int kept = 0;

	for (unsigned int i = 0; i < local->open_count; i++) {
		if (local->open[i] == channel)
			continue;
		if (local->open[i]->seat == seat && local->open[i]->tenancy == channel->tenancy)
			other = local->open[i];
		local->open[kept++] = local->open[i];
	}
	local->open_count = kept;
	local->next_open = 0;
	if (local->towards[seat] == channel)
		local->towards[seat] = other;
	if (local->queue.slab != NULL)
		stats_count((stats_slot *)local->queue.slab + CNT_PORT_MISSED_PKTS,
			    ring_count_unread(&channel->writer));
	if (other == NULL) {
		seat_sweep(local, seat);
		report_departure(local, seat, channel->tenancy);
	}
}

void channels_tidy(struct local *local)
{
	UNCANCELLABLE;

	local->needs_tidying = false;
	for (struct channel *channel = LIST_FIRST(&local->channels), *next; channel != NULL;
	     channel = next) {
		next = LIST_NEXT(channel, link);
		if (!channel->ended && !channel->reader.broken)
			continue;
		if (!is_spent(channel)) {
			local->needs_tidying = true;
			continue;
		}
		if (channel->seat != 0)
			take_out_of_use(local, channel);
		discard(local, channel);
	}
}

void channels_close(struct local *local)
{
	for (struct channel *channel = LIST_FIRST(&local->channels), *next; channel != NULL;
	     channel = next) {
		next = LIST_NEXT(channel, link);
		destroy(channel);
	}
}

void channel_ring_bell(struct local *local, struct channel *channel)
{
	UNCANCELLABLE;

	if (channel == local->towards[0])
		eventfd_write(channel->socket, 1);
	else
		send(channel->socket, "", 1, MSG_NOSIGNAL);
}
