/* SPDX-License-Identifier: BSD-3-Clause */
/* The data path: writes each frame to the stream for its slot, and reads the streams to ours. */
#include "base/host.h"
#include "local.h"
#include "wire/roce.h"

/* How soon to try again with multicast frames for which the pool had no room. */
#define STAGED_RETRY_NS (350 * NS_PER_US)

/*
 * Each look at a stream takes the cache lines at its head from the writer, whose next frame then
 * waits for them. So while a writer flushes frame after frame, its reader looks only this often.
 */
#define RUN_READ_INTERVAL_NS 800
#define MIN_RUN_LENGTH 3

static inline bool is_too_soon_to_read(struct channel *channel)
{
	if (likely(channel->next_read_ns == 0))
		return false;
	if (host_monotonic_ns() < channel->next_read_ns)
		return true;
	channel->next_read_ns = 0;
	return false;
}

static inline void plan_next_read(const struct local *local, struct channel *channel)
{
	const struct stream_reader *reader = &channel->reader;

	if (local->reads_in_batches && reader->position == reader->head &&
	    atomic_load_explicit(&reader->shared_head->is_in_run, memory_order_relaxed))
		channel->next_read_ns = host_monotonic_ns() + RUN_READ_INTERVAL_NS;
}

static unsigned int local_receive(struct uroce_link_queue *queue, struct uroce_frame *frames,
				  unsigned int max)
{
	struct local *local = local_of_queue(queue);
	unsigned int count = 0;
	unsigned int next;

	/* Only this process writes the count, so a locked add would buy nothing. */
	atomic_store_explicit(local->own_receives, ++local->receives, memory_order_relaxed);
	/* Pairs with notify_peer's add. Relaxed is enough, since channels_accept loads it again. */
	if (unlikely(atomic_load_explicit(&local->own_entry->connect_seq, memory_order_relaxed) !=
		     local->connect_seq))
		channels_accept(local);
	if (unlikely(local->has_exited_peer))
		channels_close_exited(local);
	next = local->next_open;
	for (unsigned int left = local->open_count; left != 0 && count < max; left--) {
		struct channel *channel = local->open[next];
		unsigned int read;

		next = next + 1 < local->open_count ? next + 1 : 0;
		if (is_too_soon_to_read(channel) || !stream_has_frames(&channel->reader) ||
		    !stream_claim(&channel->reader, channel->peer_exited))
			continue;
		read = stream_read(&channel->reader, &local->pool, frames + count, max - count);
		count += read;
		plan_next_read(local, channel);
		if (likely(read != 0))
			local->lent[local->lent_count++] = channel;
		else
			stream_release(&channel->reader); /* stream_read has skipped junk */
	}
	local->next_open = next;
	return count;
}

/* The link has one queue, so `frames` is the whole of the latest burst. */
static void local_release(struct uroce_link_queue *queue, const struct uroce_frame *frames,
			  unsigned int count)
{
	struct local *local = local_of_queue(queue);

	for (unsigned int i = 0; i < local->lent_count; i++)
		stream_release(&local->lent[i]->reader);
	local->lent_count = 0;
}

static inline uint8_t *append_frame(struct local *local, struct channel *channel, uint32_t length,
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
	/*
	 * Stuck peers must not keep us from the others. So if only stuck peers hold our blocks, an
	 * empty stream gets a block beyond the pool's limit.
	 */
	if (writer->units != 0 || tail_position(writer->tail) != writer->position ||
	    channels_will_free_room(local))
		return false;
	return pool_take_block(pool) == 0 && stream_extend(writer, pool, size);
}

uint8_t *queue_reserve_on(struct local *local, struct channel *channel, uint32_t length,
			  record_tag flags)
{
	uint32_t size = record_size(length);

	if (!stream_fits(&channel->writer, size) && !make_room(local, &channel->writer, size))
		return NULL;
	return append_frame(local, channel, length, flags);
}

static uint8_t *reserve_staged(struct local *local, uint32_t length)
{
	struct staged_frame *staged;

	if (local->staged_count == MAX_STAGED_FRAMES || mcast_must_wait(local))
		return NULL;
	staged = &local->staged[(local->first_staged + local->staged_count) % MAX_STAGED_FRAMES];
	local->staged_count++;
	staged->length = length;
	local->latest_size = LATEST_IS_STAGED;
	return staged->bytes;
}

/* A frame for a stuck peer is still built, and perhaps captured, so it needs its own buffer. */
static uint8_t *reserve_discarded(struct local *local)
{
	if (local->discarded_count == RTE_DIM(local->discarded))
		return NULL;
	local->latest_size = LATEST_IS_DISCARDED;
	return local->discarded[local->discarded_count++];
}

/* A frame for an empty slot comes back to us, and our own transport drops or rejects it. */
static struct channel *find_channel(struct local *local, struct uroce_qpn_pair qpns)
{
	unsigned int slot = qpns.dest_qpn >> QPN_INDEX_BITS;
	struct channel *channel;
	uint32_t generation;

	if (slot >= PROC_SLOTS)
		return local->tx_channels[0];
	if (local->tx_channels[slot] != NULL)
		return local->tx_channels[slot];
	/*
	 * Read the generation first. Later it could be that of a process that has only just come.
	 */
	generation = atomic_load(&local->channels[slot].peer->generation);
	channel = channel_connect(local, slot);
	if (channel != NULL)
		return channel;
	if (qpns.reliable && generation != 0 && !local->channels[slot].is_open)
		channel_report_peer_exit(local, slot, generation);
	if (!slot_was_used(local, slot) && qpns.source_qpn != QPN_GSI &&
	    local->on_absent_peer != NULL)
		local->on_absent_peer(qpns.dest_qpn);
	return local->tx_channels[0];
}

/* Other streams may hold segments that have been read, which lower this stream's quota. */
static bool channel_is_full(struct local *local, struct channel *channel)
{
	if (!stream_is_full(&channel->writer, &local->pool))
		return false;
	channels_reclaim(local);
	return stream_is_full(&channel->writer, &local->pool);
}

static uint8_t *reserve_within_quota(struct local *local, struct channel *channel, uint32_t length,
				     record_tag flags)
{
	if (!stream_fits(&channel->writer, record_size(length)) && channel_is_full(local, channel))
		return NULL;
	return queue_reserve_on(local, channel, length, flags);
}

bool queue_forward(struct local *local, struct channel *channel, const struct uroce_frame *frame,
		   record_tag flags)
{
	uint8_t *copy = reserve_within_quota(local, channel, frame->length, flags);

	if (copy != NULL)
		memcpy(copy, frame->data, frame->length);
	return copy != NULL;
}

static inline void publish_channel(struct local *local, struct channel *channel)
{
	channel->dirty = false;
	local->written_slots[slot_word(channel->slot)] |= slot_bit(channel->slot);
	stream_publish(&channel->writer);
}

void queue_publish_forwarded(struct local *local)
{
	for (unsigned int i = 0; i < local->dirty_count; i++) {
		publish_channel(local, local->dirty[i]);
		wake_for_forwarded(local, local->dirty[i]);
	}
	local->dirty_count = 0;
}

uint8_t *queue_reserve_for(struct local *local, struct channel *channel, uint32_t length,
			   record_tag flags, bool may_be_lost)
{
	uint8_t *frame;

	if (channel == NULL)
		return reserve_discarded(local);
	frame = reserve_within_quota(local, channel, length, flags);
	if (frame == NULL)
		return may_be_lost && channel_is_stuck(channel) ? reserve_discarded(local) : NULL;
	local->latest = channel;
	local->latest_size = record_size(length);
	return frame;
}

static __rte_noinline uint8_t *reserve_slow(struct local *local, struct uroce_qpn_pair qpns,
					    uint32_t length)
{
	if (qpns.dest_qpn == QPN_MULTICAST)
		return reserve_staged(local, length);
	return queue_reserve_for(local, find_channel(local, qpns), length, 0, !qpns.reliable);
}

static uint8_t *local_reserve(struct uroce_link_queue *queue, struct uroce_qpn_pair qpns,
			      uint32_t length)
{
	struct local *local = local_of_queue(queue);
	unsigned int slot = qpns.dest_qpn >> QPN_INDEX_BITS;
	struct channel *channel = likely(slot < PROC_SLOTS) ? local->tx_channels[slot] : NULL;
	uint32_t size = record_size(length);

	if (unlikely(channel == NULL || !stream_fits(&channel->writer, size)))
		return reserve_slow(local, qpns, length);
	local->latest = channel;
	local->latest_size = size;
	return append_frame(local, channel, length, 0);
}

static void local_cancel(struct uroce_link_queue *queue)
{
	struct local *local = local_of_queue(queue);

	if (local->latest_size == LATEST_IS_STAGED)
		local->staged_count--;
	else if (local->latest_size == LATEST_IS_DISCARDED)
		local->discarded_count--;
	else
		local->latest->writer.position -= local->latest_size + POSITION_FRAME;
}

/*
 * Whether anything of the peer's sleeps. A fence between stream_publish and these loads would wait
 * for every cache line of the frames, so there is none. A sender can therefore miss a peer that
 * falls asleep at that moment, and so a first sleep is short.
 */
static inline bool peer_sleeps(const struct proc_slot *peer)
{
	uint32_t reader = atomic_load_explicit(&peer->reader, memory_order_relaxed);

	return (reader != READER_AWAKE && reader != READER_POLLING) ||
	       (atomic_load_explicit(&peer->waits, memory_order_relaxed) & WAITS_HAS_WAITER);
}

/* A run is the flushes to one peer between two calls of `receive`. */
static inline void publish_run(const struct local *local, struct channel *channel)
{
	bool is_in_run;

	if (channel->run_receives != local->receives) {
		channel->run_receives = local->receives;
		channel->follows_run = channel->run_length >= MIN_RUN_LENGTH;
		channel->run_length = 0;
	}
	channel->run_length++;
	is_in_run = channel->follows_run || channel->run_length >= MIN_RUN_LENGTH;
	atomic_store_explicit(&channel->writer.head->is_in_run,
			      is_in_run && channel->peer != local->own_entry, memory_order_relaxed);
}

static struct uroce_flush_result local_flush(struct uroce_link_queue *queue)
{
	struct local *local = local_of_queue(queue);
	struct uroce_flush_result result = {0};

	if (unlikely(local->staged_count != 0)) {
		mcast_deliver(local);
		if (local->staged_count != 0)
			result.wait_ns = STAGED_RETRY_NS;
	}
	for (unsigned int i = 0; i < local->dirty_count; i++) {
		struct channel *channel = local->dirty[i];
		uint64_t first_new = channel->writer.published;

		publish_run(local, channel);
		publish_channel(local, channel);
		if (unlikely(peer_sleeps(channel->peer)))
			wake_for_frames(local, channel, first_new);
	}
	if (unlikely(local->must_ring_common))
		doorbell_ring_common(local);
	result.refused = local->refused + local->discarded_count;
	local->dirty_count = 0;
	local->refused = 0;
	local->discarded_count = 0;
	return result;
}

/* During a recall the frames are not ours to read. Its writer wakes us afterwards. */
static bool channel_has_frames(struct channel *channel)
{
	return stream_has_frames(&channel->reader) &&
	       !(atomic_load(channel->reader.tail) & TAIL_RECALLING);
}

bool queue_has_work(struct local *local)
{
	/*
	 * Callers have just stored that they sleep, which pairs with the fence in wake_for_frames.
	 * This load is sequentially consistent so that neither it nor those below pass that store.
	 */
	if (atomic_load(&local->own_entry->connect_seq) != local->connect_seq)
		channels_accept(local);
	for (unsigned int i = 0; i < local->open_count; i++) {
		if (channel_has_frames(local->open[i])) {
			local->open[i]->next_read_ns = 0;
			return true;
		}
	}
	return local->has_exited_peer;
}

static int local_descriptor(struct uroce_link_queue *queue)
{
	struct local *local = local_of_queue(queue);

	doorbell_poll_events(local);
	return uroce_local_set_asleep(&local->link) ? UROCE_LINK_HAS_FRAMES : local->epoll;
}

const struct uroce_link_queue_ops local_queue_ops = {
	.receive = local_receive,
	.release = local_release,
	.reserve = local_reserve,
	.cancel = local_cancel,
	.flush = local_flush,
	.descriptor = local_descriptor,
};
