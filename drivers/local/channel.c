/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing channels. Nothing here waits for another process. */
#include "base/host.h"
#include "local.h"

/* For a peer that takes no frame and shows no other sign of life. */
#define STOPPED_TIMEOUT_NS NS_PER_SECOND
/* The same where /proc does not tell: it may be frozen, or in another container. */
#define SILENT_TIMEOUT_NS (10 * NS_PER_SECOND)
#define STOPPED_CHECK_NS (500 * NS_PER_MS)

static void open_channel(struct local *local, struct channel *channel)
{
	channel->is_open = channel->was_open = true;
	channel->tenancy = atomic_load(&channel->peer->tenancy);
	channel->wait.since = 0;
	stream_open_reader(&channel->reader, &local->pool, channel->seat);
	local->open[local->open_count++] = channel;
	if (channel->seat != local->sharing.seat)
		doorbell_watch(local, channel);
}

static void knock(struct local *local, struct channel *channel)
{
	unsigned int own = local->sharing.seat;

	atomic_fetch_or(&channel->peer->senders[own / 64], seat_bit(own));
	atomic_fetch_add(&channel->peer->knocks, 1);
}

static struct channel *connect_to(struct local *local, struct channel *channel)
{
	if (!channel->is_open)
		open_channel(local, channel);
	knock(local, channel);
	local->towards[channel->seat] = channel;
	return channel;
}

void channels_init(struct local *local)
{
	for (unsigned int seat = 1; seat < SEATS; seat++) {
		struct channel *channel = &local->channels[seat];

		channel->seat = seat;
		channel->peer = &local->home->table->seats[seat];
		channel->watch = -1;
		stream_open_writer(&channel->writer, &local->pool, seat);
	}
	local->towards[0] = connect_to(local, &local->channels[local->sharing.seat]);
}

struct channel *channel_connect(struct local *local, unsigned int seat)
{
	if (!home_is_running(local->home, seat))
		return NULL;
	return connect_to(local, &local->channels[seat]);
}

void channels_accept(struct local *local)
{
	local->knocks = atomic_load(&local->seat->knocks);
	for (unsigned int seat = 1; seat < SEATS; seat++) {
		struct channel *channel = &local->channels[seat];
		struct stream_reader reader;

		if (!is_among_senders(local->seat, seat) || channel->is_open)
			continue;
		stream_open_reader(&reader, &local->pool, seat);
		if (home_is_running(local->home, seat)) {
			open_channel(local, channel);
		} else if (stream_has_frames(&reader)) {
			open_channel(local, channel);
			channel_end(local, channel);
		}
	}
}

void channel_end(struct local *local, struct channel *channel)
{
	channel->ended = true;
	local->needs_tidying = true;
}

static void finish_sending(struct local *local, struct channel *channel)
{
	seat_finish_stream(local, local->sharing.seat, channel->seat);
	stream_reclaim(&channel->writer, &local->pool);
}

static bool peer_has_ended(const struct channel *channel)
{
	return atomic_load(&channel->peer->state) != SEAT_RUNNING ||
	       atomic_load(&channel->peer->tenancy) != channel->tenancy;
}

/* Undoes a stray write to what this process shares with the peer. */
static void mend(struct local *local, struct channel *channel)
{
	if (local->lent_count == 0 && atomic_load(channel->reader.tail) != channel->reader.position)
		stream_release(&channel->reader);
	if (local->towards[channel->seat] == NULL || channel->dirty)
		return;
	if (!is_among_senders(channel->peer, local->sharing.seat))
		knock(local, channel);
	if (atomic_load(&channel->writer.head->position) != channel->writer.position)
		stream_publish(&channel->writer);
}

void channels_check(struct local *local)
{
	for (unsigned int seat = 1; seat < SEATS; seat++) {
		struct channel *channel = &local->channels[seat];

		if (local->towards[seat] == NULL && channel->writer.units != 0)
			finish_sending(local, channel);
		if (!channel->is_open)
			continue;
		if (seat != local->sharing.seat && peer_has_ended(channel))
			channel_end(local, channel);
		mend(local, channel);
	}
}

void channel_report_departure(struct local *local, unsigned int seat, uint32_t tenancy)
{
	if (local->sharing.departed != NULL)
		local->sharing.departed(local->sharing.context, seat, tenancy);
}

static void close_channel(struct local *local, struct channel *channel)
{
	channel->is_open = channel->ended = channel->overdrawn = false;
	local->towards[channel->seat] = NULL;
	doorbell_unwatch(local, channel);
	seat_sweep(local, channel->seat);
	finish_sending(local, channel);
	channel_report_departure(local, channel->seat, channel->tenancy);
}

void channels_tidy(struct local *local)
{
	unsigned int kept = 0;

	local->needs_tidying = false;
	for (unsigned int i = 0; i < local->open_count; i++) {
		struct channel *channel = local->open[i];

		if (channel->ended && !channel->dirty && !stream_has_frames(&channel->reader)) {
			close_channel(local, channel);
			continue;
		}
		local->needs_tidying |= channel->ended;
		local->open[kept++] = channel;
	}
	if (kept == local->open_count)
		return;
	local->open_count = kept;
	local->next_open = 0;
	/* The seat's next tenant may have knocked while the channel was still its predecessor's. */
	channels_accept(local);
}

void channels_reclaim(struct local *local)
{
	for (unsigned int i = 0; i < local->open_count; i++)
		stream_reclaim(&local->open[i]->writer, &local->pool);
}

/* Starts the wait over at each sign of life. */
static void update_wait(struct channel *channel, uint64_t now)
{
	uint64_t tail = atomic_load(channel->writer.tail);
	uint32_t heartbeat = atomic_load(&channel->peer->heartbeat);

	/* A peer that has read all is not the one that holds the room. */
	if (channel->wait.since != 0 && channel->wait.tail == tail &&
	    channel->wait.heartbeat == heartbeat && tail != channel->writer.position)
		return;
	channel->wait.since = now;
	channel->wait.tail = tail;
	channel->wait.heartbeat = heartbeat;
	channel->wait.expired = false;
}

static bool wait_has_expired(struct channel *channel, uint64_t now)
{
	enum process_state state;

	if (channel->wait.expired || now - channel->wait.since < STOPPED_TIMEOUT_NS ||
	    now - channel->wait.checked_at < STOPPED_CHECK_NS)
		return channel->wait.expired;
	channel->wait.checked_at = now;
	state = process_state(channel->peer->process);
	if (state == PROCESS_UNKNOWN)
		channel->wait.expired = now - channel->wait.since >= SILENT_TIMEOUT_NS;
	else
		channel->wait.expired = state == PROCESS_STOPPED;
	return channel->wait.expired;
}

bool channel_is_stuck(struct channel *channel)
{
	uint64_t now = host_monotonic_ns();

	update_wait(channel, now);
	return wait_has_expired(channel, now);
}

bool channels_will_free_room(struct local *local)
{
	uint64_t now = host_monotonic_ns();
	bool will = false;

	for (unsigned int i = 0; i < local->open_count; i++) {
		struct channel *channel = local->open[i];

		if (channel->writer.units == 0)
			continue;
		/* All waits begin together, or their timeouts would add up. */
		update_wait(channel, now);
		will = will || !wait_has_expired(channel, now);
	}
	return will;
}
