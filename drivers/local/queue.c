/* SPDX-License-Identifier: BSD-3-Clause */
/* The data path: frames into the ring towards their seat, and out of the rings towards ours. */
#include "base/host.h"
#include "local.h"
#include "uroce_limits.h"
#include "wire/roce.h"

/* A process that takes no frame for so long may be stopped, and unreliable ones no longer wait. */
#define PATIENCE_NS (100 * NS_PER_MS)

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

	if (unlikely(atomic_load_explicit(&local->seat->knocks, memory_order_relaxed) !=
		     local->knocks))
		channels_attend(local);
	if (unlikely(local->needs_tidying))
		channels_tidy(local);
	next = local->next_open;
	for (unsigned int left = local->open_count; left != 0 && count < max; left--) {
		struct channel *channel = local->open[next];
		unsigned int read;

		next = next + 1 < local->open_count ? next + 1 : 0;
		if (!ring_has_frames(&channel->reader))
			continue;
		read = ring_read(&channel->reader, frames + count, max - count);
		local->needs_tidying |= channel->reader.broken;
		count += read;
		if (likely(read != 0))
			local->lent[local->lent_count++] = channel;
		else
			ring_release(&channel->reader);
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
		ring_release(&local->lent[i]->reader);
	local->lent_count = 0;
}

inline uint8_t *queue_reserve_on(struct local *local, struct channel *channel, uint32_t length,
				 ring_tag flags)
{
	uint8_t *frame = ring_reserve(&channel->writer, length, flags);

	if (!channel->dirty && frame != NULL) {
		channel->dirty = true;
		local->dirty[local->dirty_count++] = channel;
	}
	return frame;
}

static bool is_stuck(struct channel *channel)
{
	uint64_t now = host_monotonic_ns();

	if (channel->stuck_since == 0 || channel->stuck_tail != channel->writer.tail) {
		channel->stuck_tail = channel->writer.tail;
		channel->stuck_since = now;
	}
	return now - channel->stuck_since >= PATIENCE_NS;
}

static uint8_t *stage(struct local *local, uint32_t length)
{
	if (local->staged_count == STAGED_FRAMES)
		return NULL;
	local->latest_room = ROOM_STAGED;
	local->staged[local->staged_count].length = length;
	return local->staged[local->staged_count++].bytes;
}

/* It is still built, and perhaps captured, so it needs room of its own. */
static uint8_t *throw_away(struct local *local)
{
	return stage(local, 0);
}

static __rte_noinline uint8_t *reserve_otherwise(struct local *local, struct uroce_ends ends,
						 uint32_t length)
{
	unsigned int seat = ends.dest_qpn >> QPN_SLOT_BITS;
	struct channel *channel;
	uint8_t *frame;

	if (ends.dest_qpn == QPN_MULTICAST)
		return stage(local, length);
	channel = local->towards[seat < SEATS ? seat : 0]
			  ?: channel_connect(local, seat, ends.reliable);
	if (channel == NULL)
		return throw_away(local);
	frame = queue_reserve_on(local, channel, length, 0);
	if (frame == NULL)
		return !ends.reliable && is_stuck(channel) ? throw_away(local) : NULL;
	local->latest = channel;
	local->latest_room = record_size(length);
	return frame;
}

static uint8_t *reserve(struct uroce_link_queue *queue, struct uroce_ends ends, uint32_t length)
{
	struct local *local = owner_of(queue);
	unsigned int seat = ends.dest_qpn >> QPN_SLOT_BITS;
	struct channel *channel = likely(seat < SEATS) ? local->towards[seat] : NULL;
	uint32_t size = record_size(length);

	if (unlikely(channel == NULL || channel->writer.position + size > channel->writer.limit))
		return reserve_otherwise(local, ends, length);
	local->latest = channel;
	local->latest_room = size;
	return queue_reserve_on(local, channel, length, 0);
}

static void cancel(struct uroce_link_queue *queue)
{
	struct local *local = owner_of(queue);

	if (local->latest_room == ROOM_STAGED)
		local->staged_count--;
	else
		local->latest->writer.position -= local->latest_room;
}

/*
 * No fence parts the frames from the look at `wants_bell`, since it would wait for every line that
 * the frames lie in. So a bell can be missed, and a sleeper's first nap is short.
 */
static struct uroce_flush_result flush(struct uroce_link_queue *queue)
{
	struct local *local = owner_of(queue);
	struct uroce_flush_result result = {0};

	if (unlikely(local->staged_count != 0))
		groups_deliver(local);
	for (unsigned int i = 0; i < local->dirty_count; i++) {
		struct channel *channel = local->dirty[i];
		_Atomic uint32_t *wants_bell = &channel->peer->wants_bell;

		channel->dirty = false;
		ring_publish(&channel->writer);
		if (unlikely(atomic_load_explicit(wants_bell, memory_order_relaxed)) &&
		    atomic_exchange(wants_bell, 0))
			channel_ring_bell(local, channel);
	}
	local->dirty_count = 0;
	result.refused = local->refused;
	local->refused = 0;
	return result;
}

void uroce_local_want_bell(struct uroce_link *link, bool wants)
{
	atomic_store(&local_of(link)->seat->wants_bell, wants);
}

static int descriptor(struct uroce_link_queue *queue)
{
	struct local *local = owner_of(queue);

	channels_attend(local);
	atomic_store(&local->seat->wants_bell, 1);
	for (unsigned int i = 0; i < local->open_count; i++)
		if (ring_has_frames(&local->open[i]->reader))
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
