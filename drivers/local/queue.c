/* SPDX-License-Identifier: BSD-3-Clause */
/* The data path: frames into the stream towards their seat, and out of the streams towards ours. */
#include "base/host.h"
#include "local.h"
#include "uroce_limits.h"
#include "wire/roce.h"

/* How soon to try again with multicast frames for which the pool had no room. */
#define STAGED_RETRY_NS (350 * NS_PER_US)

static inline struct local *owner_of(struct uroce_link_queue *queue)
{
	return container_of(queue, struct local, queue);
}

static unsigned int receive(struct uroce_link_queue *queue, struct uroce_frame *frames,
			    unsigned int max)
{
	struct local *local = owner_of(queue);
	unsigned int count = 0;
	unsigned int next;

	if (unlikely(atomic_load_explicit(&local->proc_slot->knocks, memory_order_relaxed) !=
		     local->knocks))
		channels_accept(local);
	if (unlikely(local->needs_tidying))
		channels_tidy(local);
	next = local->next_open;
	for (unsigned int left = local->open_count; left != 0 && count < max; left--) {
		struct channel *channel = local->open[next];
		unsigned int read;

		next = next + 1 < local->open_count ? next + 1 : 0;
		if (!stream_has_frames(&channel->reader))
			continue;
		read = stream_read(&channel->reader, &local->pool, frames + count, max - count);
		count += read;
		if (likely(read != 0))
			local->lent[local->lent_count++] = channel;
		else
			stream_release(&channel->reader);
	}
	local->next_open = next;
	return count;
}

/* With one engine, a burst comes back whole before the next is asked for. */
static void release(struct uroce_link_queue *queue, const struct uroce_frame *frames,
		    unsigned int count)
{
	struct local *local = owner_of(queue);

	for (unsigned int i = 0; i < local->lent_count; i++)
		stream_release(&local->lent[i]->reader);
	local->lent_count = 0;
}

static inline uint8_t *append(struct local *local, struct channel *channel, uint32_t length,
			      record_tag flags)
{
	if (!channel->dirty) {
		channel->dirty = true;
		local->dirty[local->dirty_count++] = channel;
	}
	return stream_append(&channel->writer, &local->pool, length, flags);
}

static bool make_room(struct local *local, struct stream_writer *writer, uint32_t size)
{
	struct pool *pool = &local->pool;

	if (stream_extend(writer, pool, size))
		return true;
	channels_reclaim(local);
	if (stream_extend(writer, pool, size))
		return true;
	/* Peers that are stuck must not keep us from the others. */
	return writer->units == 0 && atomic_load(writer->tail) == writer->position &&
	       !channels_will_free_room(local) && pool_take_block(pool) == 0 &&
	       stream_extend(writer, pool, size);
}

uint8_t *queue_reserve_on(struct local *local, struct channel *channel, uint32_t length,
			  record_tag flags)
{
	uint32_t size = record_size(length);

	if (!stream_fits(&channel->writer, size) && !make_room(local, &channel->writer, size))
		return NULL;
	return append(local, channel, length, flags);
}

static uint8_t *stage(struct local *local, uint32_t length)
{
	struct staged *staged;

	if (local->staged_count == STAGED_FRAMES || groups_must_wait(local))
		return NULL;
	staged = &local->staged[(local->first_staged + local->staged_count++) % STAGED_FRAMES];
	staged->length = length;
	local->latest_room = ROOM_STAGED;
	return staged->bytes;
}

/* It is still built, and perhaps captured, so it needs room of its own. */
static uint8_t *discard(struct local *local)
{
	if (local->discarded_count == RTE_DIM(local->discarded))
		return NULL;
	local->latest_room = ROOM_DISCARDED;
	return local->discarded[local->discarded_count++];
}

/* A frame for an empty seat comes back to us, and our transport answers for it. */
static struct channel *find_channel(struct local *local, struct uroce_qpn_pair ends)
{
	unsigned int proc_slot = ends.dest_qpn >> QPN_SLOT_BITS;
	struct channel *channel;
	uint32_t generation;

	if (proc_slot >= PROC_SLOTS)
		return local->towards[0];
	if (local->towards[proc_slot] != NULL)
		return local->towards[proc_slot];
	/* Read first, or it could be that of a process which has come since the seat was empty. */
	generation = atomic_load(&local->channels[proc_slot].peer->generation);
	channel = channel_connect(local, proc_slot);
	if (channel != NULL)
		return channel;
	if (ends.reliable && generation != 0 && !local->channels[proc_slot].is_open)
		channel_report_peer_exit(local, proc_slot, generation);
	if (!local->channels[proc_slot].was_open && ends.source_qpn != QPN_GSI &&
	    local->on_absent_peer != NULL)
		local->on_absent_peer(ends.dest_qpn);
	return local->towards[0];
}

/* Other streams may hold segments that have been read, and those lower this one's share. */
static bool is_full(struct local *local, struct channel *channel)
{
	if (!stream_is_full(&channel->writer, &local->pool))
		return false;
	channels_reclaim(local);
	return stream_is_full(&channel->writer, &local->pool);
}

static __rte_noinline uint8_t *reserve_otherwise(struct local *local, struct uroce_qpn_pair ends,
						 uint32_t length)
{
	uint32_t size = record_size(length);
	struct channel *channel;
	uint8_t *frame = NULL;

	if (ends.dest_qpn == QPN_MULTICAST)
		return stage(local, length);
	channel = find_channel(local, ends);
	if (stream_fits(&channel->writer, size) || !is_full(local, channel))
		frame = queue_reserve_on(local, channel, length, 0);
	if (frame == NULL)
		return !ends.reliable && channel_is_stuck(channel) ? discard(local) : NULL;
	local->latest = channel;
	local->latest_room = size;
	return frame;
}

static uint8_t *reserve(struct uroce_link_queue *queue, struct uroce_qpn_pair ends, uint32_t length)
{
	struct local *local = owner_of(queue);
	unsigned int proc_slot = ends.dest_qpn >> QPN_SLOT_BITS;
	struct channel *channel = likely(proc_slot < PROC_SLOTS) ? local->towards[proc_slot] : NULL;
	uint32_t size = record_size(length);

	if (unlikely(channel == NULL || !stream_fits(&channel->writer, size)))
		return reserve_otherwise(local, ends, length);
	local->latest = channel;
	local->latest_room = size;
	return append(local, channel, length, 0);
}

static void cancel(struct uroce_link_queue *queue)
{
	struct local *local = owner_of(queue);

	if (local->latest_room == ROOM_STAGED)
		local->staged_count--;
	else if (local->latest_room == ROOM_DISCARDED)
		local->discarded_count--;
	else
		local->latest->writer.position -= local->latest_room + POSITION_FRAME;
}

/*
 * No fence parts the frames from the look at `wants_bell`, since it would wait for every line that
 * the frames lie in. So a bell can be missed, and a sleeper's first nap is short.
 */
static struct uroce_flush_result flush(struct uroce_link_queue *queue)
{
	struct local *local = owner_of(queue);
	struct uroce_flush_result result = {0};
	bool rings_common = false;

	if (unlikely(local->staged_count != 0)) {
		groups_deliver(local);
		result.wait_ns = local->staged_count != 0 ? STAGED_RETRY_NS : 0;
	}
	for (unsigned int i = 0; i < local->dirty_count; i++) {
		struct channel *channel = local->dirty[i];
		_Atomic uint32_t *wants_bell = &channel->peer->wants_bell;

		channel->dirty = false;
		stream_publish(&channel->writer);
		if (unlikely(atomic_load_explicit(wants_bell, memory_order_relaxed)) &&
		    atomic_exchange(wants_bell, 0) && !rings_common)
			rings_common = !doorbell_ring(local, channel->proc_slot);
	}
	if (unlikely(rings_common))
		doorbell_ring_common(local);
	local->dirty_count = 0;
	result.refused = local->refused + local->discarded_count;
	local->refused = local->discarded_count = 0;
	return result;
}

void uroce_local_arm_doorbell(struct uroce_link *link, bool wants)
{
	atomic_store(&local_of(link)->proc_slot->wants_bell, wants);
}

static int descriptor(struct uroce_link_queue *queue)
{
	struct local *local = owner_of(queue);

	doorbell_take_events(local);
	atomic_store(&local->proc_slot->wants_bell, 1);
	if (atomic_load(&local->proc_slot->knocks) != local->knocks)
		channels_accept(local);
	for (unsigned int i = 0; i < local->open_count; i++)
		if (stream_has_frames(&local->open[i]->reader))
			return UROCE_LINK_HAS_FRAMES;
	return local->needs_tidying ? UROCE_LINK_HAS_FRAMES : local->events;
}

const struct uroce_link_queue_ops local_queue_ops = {
	.receive = receive,
	.release = release,
	.reserve = reserve,
	.cancel = cancel,
	.flush = flush,
	.descriptor = descriptor,
};
