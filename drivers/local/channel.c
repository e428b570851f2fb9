/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing channels. Nothing here waits for another process. */
#include "base/host.h"
#include "local.h"
#include "uroce_times.h"

#define STOPPED_CHECK_NS (500 * NS_PER_MS)

static void open_channel(struct local *local, struct channel *channel)
{
	channel->is_open = channel->was_open = true;
	channel->generation = atomic_load(&channel->peer->generation);
	channel->wait.since = 0;
	stream_open_reader(&channel->reader, &local->pool, channel->proc_slot);
	local->open[local->open_count++] = channel;
	if (channel->proc_slot != local->procs.proc_slot)
		doorbell_watch(local, channel);
}

static void knock(struct local *local, struct channel *channel)
{
	unsigned int own = local->procs.proc_slot;

	atomic_fetch_or(&channel->peer->senders[own / 64], proc_slot_bit(own));
	atomic_fetch_add(&channel->peer->knocks, 1);
}

static struct channel *connect_to(struct local *local, struct channel *channel)
{
	if (!channel->is_open)
		open_channel(local, channel);
	knock(local, channel);
	local->towards[channel->proc_slot] = channel;
	return channel;
}

void channels_init(struct local *local)
{
	for (unsigned int proc_slot = 1; proc_slot < PROC_SLOTS; proc_slot++) {
		struct channel *channel = &local->channels[proc_slot];

		channel->proc_slot = proc_slot;
		channel->peer = &local->home->table->proc_slots[proc_slot];
		channel->watch = -1;
		stream_open_writer(&channel->writer, &local->pool, proc_slot);
	}
	local->towards[0] = connect_to(local, &local->channels[local->procs.proc_slot]);
}

struct channel *channel_connect(struct local *local, unsigned int proc_slot)
{
	if (!home_is_running(local->home, proc_slot))
		return NULL;
	return connect_to(local, &local->channels[proc_slot]);
}

void channels_accept(struct local *local)
{
	local->knocks = atomic_load(&local->proc_slot->knocks);
	for (unsigned int proc_slot = 1; proc_slot < PROC_SLOTS; proc_slot++) {
		struct channel *channel = &local->channels[proc_slot];
		struct stream_reader reader;

		if (!is_among_senders(local->proc_slot, proc_slot) || channel->is_open)
			continue;
		stream_open_reader(&reader, &local->pool, proc_slot);
		if (home_is_running(local->home, proc_slot)) {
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
	proc_slot_finish_stream(local, local->procs.proc_slot, channel->proc_slot);
	stream_reclaim(&channel->writer, &local->pool);
}

static bool peer_has_ended(const struct channel *channel)
{
	return atomic_load(&channel->peer->state) != PROC_SLOT_RUNNING ||
	       atomic_load(&channel->peer->generation) != channel->generation;
}

/* Undoes a stray write to what this process shares with the peer. */
static void mend(struct local *local, struct channel *channel)
{
	if (local->lent_count == 0 && atomic_load(channel->reader.tail) != channel->reader.position)
		stream_release(&channel->reader);
	if (local->towards[channel->proc_slot] == NULL || channel->dirty)
		return;
	if (!is_among_senders(channel->peer, local->procs.proc_slot))
		knock(local, channel);
	if (atomic_load(&channel->writer.head->position) != channel->writer.position)
		stream_publish(&channel->writer);
}

void channels_check(struct local *local)
{
	for (unsigned int proc_slot = 1; proc_slot < PROC_SLOTS; proc_slot++) {
		struct channel *channel = &local->channels[proc_slot];

		if (local->towards[proc_slot] == NULL && channel->writer.units != 0)
			finish_sending(local, channel);
		if (!channel->is_open)
			continue;
		if (proc_slot != local->procs.proc_slot && peer_has_ended(channel))
			channel_end(local, channel);
		mend(local, channel);
	}
}

void channel_report_peer_exit(struct local *local, unsigned int proc_slot, uint32_t generation)
{
	if (local->procs.on_peer_exit != NULL)
		local->procs.on_peer_exit(local->procs.context, proc_slot, generation);
}

static void close_channel(struct local *local, struct channel *channel)
{
	channel->is_open = channel->ended = channel->overdrawn = false;
	local->towards[channel->proc_slot] = NULL;
	doorbell_unwatch(local, channel);
	proc_slot_sweep(local, channel->proc_slot);
	finish_sending(local, channel);
	channel_report_peer_exit(local, channel->proc_slot, channel->generation);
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

	if (channel->wait.expired || now - channel->wait.since < LOCAL_STOPPED_PEER_TIMEOUT_NS ||
	    now - channel->wait.checked_at < STOPPED_CHECK_NS)
		return channel->wait.expired;
	channel->wait.checked_at = now;
	state = process_state(channel->peer->process);
	if (state == PROCESS_UNKNOWN)
		channel->wait.expired = now - channel->wait.since >= LOCAL_SILENT_PEER_TIMEOUT_NS;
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
