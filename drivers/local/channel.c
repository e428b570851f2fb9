/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens and closes channels, and finds peers that are stuck. Nothing here waits for a peer. */
#include "base/host.h"
#include "local.h"
#include "uroce_times.h"

/* How often to read a stalled peer's state from /proc. */
#define STOPPED_CHECK_NS (500 * NS_PER_MS)

static void open_channel(struct local *local, struct channel *channel)
{
	channel->is_open = true;
	local->used_slots[slot_word(channel->slot)] |= slot_bit(channel->slot);
	channel->generation = atomic_load(&channel->peer->generation);
	channel->stall.since = 0;
	channel->hides_shm = false;
	stream_open_reader(&channel->reader, &local->pool, channel->slot);
	local->open[local->open_count++] = channel;
	if (channel->slot != own_slot(local))
		doorbell_watch(local, channel);
}

/* Makes the peer open its side of the channel, in its next channels_accept. */
static void notify_peer(struct local *local, struct channel *channel)
{
	unsigned int own = own_slot(local);

	atomic_fetch_or(&channel->peer->senders[slot_word(own)], slot_bit(own));
	atomic_fetch_add(&channel->peer->connect_seq, 1);
}

static struct channel *connect_to(struct local *local, struct channel *channel)
{
	if (!channel->is_open)
		open_channel(local, channel);
	notify_peer(local, channel);
	local->tx_channels[channel->slot] = channel;
	return channel;
}

void channels_init(struct local *local)
{
	for (unsigned int slot = 1; slot < PROC_SLOTS; slot++) {
		struct channel *channel = &local->channels[slot];

		channel->slot = slot;
		channel->peer = &local->rundir->table->slots[slot];
		channel->watch_fd = -1;
		stream_open_writer(&channel->writer, &local->pool, slot);
	}
	local->tx_channels[0] = connect_to(local, &local->channels[own_slot(local)]);
}

struct channel *channel_connect(struct local *local, unsigned int slot)
{
	if (!rundir_slot_is_running(local->rundir, slot))
		return NULL;
	return connect_to(local, &local->channels[slot]);
}

struct channel *channel_find(struct local *local, unsigned int slot)
{
	if (slot == 0 || slot > UROCE_MAX_PROC_SLOT)
		return NULL;
	if (local->tx_channels[slot] != NULL)
		return local->tx_channels[slot];
	return channel_connect(local, slot);
}

void channels_accept(struct local *local)
{
	local->connect_seq = atomic_load(&local->own_entry->connect_seq);
	for (unsigned int slot = 1; slot < PROC_SLOTS; slot++) {
		struct channel *channel = &local->channels[slot];
		struct stream_reader reader;

		if (!slot_has_sender(local->own_entry, slot) || channel->is_open)
			continue;
		stream_open_reader(&reader, &local->pool, slot);
		if (rundir_slot_is_running(local->rundir, slot)) {
			open_channel(local, channel);
		} else if (stream_has_frames(&reader)) {
			/* The sender has exited already, but its frames are still delivered. */
			open_channel(local, channel);
			channel_mark_exited(local, channel);
		}
	}
}

void channel_mark_exited(struct local *local, struct channel *channel)
{
	channel->peer_exited = true;
	local->has_exited_peer = true;
}

static void finish_sending(struct local *local, struct channel *channel)
{
	proc_slot_finish_stream(local, own_slot(local), channel->slot);
	stream_reclaim(&channel->writer, &local->pool);
}

static bool peer_has_exited(const struct channel *channel)
{
	return atomic_load(&channel->peer->state) != PROC_SLOT_RUNNING ||
	       atomic_load(&channel->peer->generation) != channel->generation;
}

/* Undoes a stray write to what this process shares with the peer. */
static void repair_channel(struct local *local, struct channel *channel)
{
	if (local->lent_count == 0 &&
	    tail_position(channel->reader.tail) != channel->reader.position)
		stream_release(&channel->reader);
	if (local->tx_channels[channel->slot] == NULL || channel->dirty)
		return;
	/* Only the writer can tell a stray flag from a recall of its own. */
	if (atomic_load(channel->writer.tail) & TAIL_RECALLING)
		atomic_fetch_and(channel->writer.tail, ~TAIL_RECALLING);
	if (!slot_has_sender(channel->peer, own_slot(local)))
		notify_peer(local, channel);
	if (atomic_load(&channel->writer.head->position) != channel->writer.position)
		stream_publish(&channel->writer);
}

void channels_check(struct local *local)
{
	for (unsigned int slot = 1; slot < PROC_SLOTS; slot++) {
		struct channel *channel = &local->channels[slot];

		if (!slot_was_used(local, slot))
			continue;
		if (local->tx_channels[slot] == NULL && channel->writer.units != 0)
			finish_sending(local, channel);
		if (!channel->is_open)
			continue;
		if (slot != own_slot(local) && peer_has_exited(channel))
			channel_mark_exited(local, channel);
		repair_channel(local, channel);
		stream_age(&channel->writer, &local->pool);
		channel->fruitless_recall = 0;
	}
}

void channel_report_peer_exit(struct local *local, unsigned int slot, uint32_t generation)
{
	if (local->procs.on_peer_exit != NULL)
		local->procs.on_peer_exit(local->procs.context, slot, generation);
}

static void close_channel(struct local *local, struct channel *channel)
{
	channel->is_open = false;
	channel->peer_exited = false;
	channel->over_quota = false;
	local->tx_channels[channel->slot] = NULL;
	doorbell_unwatch(local, channel);
	event_fifos_forget(local, channel->slot);
	proc_slot_clean_up(local, channel->slot);
	finish_sending(local, channel);
	channel_report_peer_exit(local, channel->slot, channel->generation);
}

void channels_close_exited(struct local *local)
{
	unsigned int kept = 0;

	local->has_exited_peer = false;
	for (unsigned int i = 0; i < local->open_count; i++) {
		struct channel *channel = local->open[i];

		if (channel->peer_exited && !channel->dirty &&
		    !stream_has_frames(&channel->reader)) {
			close_channel(local, channel);
			continue;
		}
		if (channel->peer_exited)
			local->has_exited_peer = true;
		local->open[kept++] = channel;
	}
	if (kept == local->open_count)
		return;
	local->open_count = kept;
	local->next_open = 0;
	/* A new process in the slot may have connected while the old channel was still open. */
	channels_accept(local);
}

void channels_reclaim(struct local *local)
{
	for (unsigned int i = 0; i < local->open_count; i++)
		stream_reclaim(&local->open[i]->writer, &local->pool);
}

/* Restarts the stall's clock at each sign of life from the peer. */
static void update_stall(struct channel *channel, uint64_t now)
{
	struct stall *stall = &channel->stall;
	uint64_t tail = tail_position(channel->writer.tail);
	uint32_t heartbeat = atomic_load(&channel->peer->heartbeat);

	/* A peer that has read every frame is not the cause of the lack of room. */
	if (stall->since != 0 && stall->tail == tail && stall->heartbeat == heartbeat &&
	    tail != channel->writer.position)
		return;
	stall->since = now;
	stall->tail = tail;
	stall->heartbeat = heartbeat;
	stall->timed_out = false;
}

/* A stopped peer times out soon, a silent one later, and a peer that waits for a CPU never. */
static bool stall_has_timed_out(struct channel *channel, uint64_t now)
{
	struct stall *stall = &channel->stall;
	enum process_state state;

	if (stall->timed_out)
		return true;
	if (now - stall->since < LOCAL_STOPPED_PEER_TIMEOUT_NS ||
	    now - stall->checked_at < STOPPED_CHECK_NS)
		return false;
	stall->checked_at = now;
	state = process_state(channel->peer->process);
	if (state == PROCESS_UNKNOWN)
		stall->timed_out = now - stall->since >= LOCAL_SILENT_PEER_TIMEOUT_NS;
	else
		stall->timed_out = state == PROCESS_STOPPED;
	return stall->timed_out;
}

bool channel_is_stuck(struct channel *channel)
{
	uint64_t now = host_monotonic_ns();

	update_stall(channel, now);
	return stall_has_timed_out(channel, now);
}

bool channels_will_free_room(struct local *local)
{
	uint64_t now = host_monotonic_ns();
	bool found_reader = false;

	for (unsigned int i = 0; i < local->open_count; i++) {
		struct channel *channel = local->open[i];

		if (channel->writer.units == 0)
			continue;
		/* Start every stall's clock now, or the timeouts would add up. */
		update_stall(channel, now);
		if (!found_reader && !stall_has_timed_out(channel, now))
			found_reader = true;
	}
	return found_reader;
}
