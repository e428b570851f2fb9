/* SPDX-License-Identifier: BSD-3-Clause */
/* The data path of a pair: one engine polls its own rings, and steers what it sends by QPN. */
#include <sys/eventfd.h>

#include <rte_malloc.h>

#include "base/trace_points.h"
#include "link/dpdk/mbuf_queue.h"
#include "pair.h"
#include "uroce_limits.h"

struct pair_queue {
	struct mbuf_queue mbufs;
	struct receiver *receiver; /* NULL if the engine only sends */
	struct receiver *peers;	   /* the other end's, by engine */
	uint16_t port_id;
	uint16_t index; /* of the engine */
	unsigned int receiver_count;
	unsigned int lane_count;
	unsigned int tx_lane;
	unsigned int rx_lane; /* the lane that was polled last */
	uint32_t ring_mask;
	uint32_t dequeued[MAX_LANES];		    /* entries taken from each ring, for ever */
	struct tx_buffer tx_buffers[MAX_RECEIVERS]; /* by the peer's engine */
};

static inline struct pair_queue *queue_of(struct uroce_link_queue *link_queue)
{
	return container_of(link_queue, struct pair_queue, mbufs.base);
}

/* Receives from the next lane that has frames. */
static inline unsigned int poll_lanes(struct pair_queue *queue, struct rte_mbuf **mbufs,
				      unsigned int max)
{
	const struct receiver *receiver = queue->receiver;

	if (receiver == NULL)
		return 0;
	for (unsigned int i = 0; i < queue->lane_count; i++) {
		unsigned int lane = queue->rx_lane + 1 < queue->lane_count ? queue->rx_lane + 1 : 0;
		uint16_t rx_queue = pair_port_queue(queue->receiver_count, lane, queue->index);
		unsigned int count;

		queue->rx_lane = lane;
		/* The next entry's cache miss overlaps with that of the ring's producer index. */
		rte_prefetch0(&receiver->entries[lane][queue->dequeued[lane] & queue->ring_mask]);
		/* Even an empty burst writes the port's statistics, in a line that queues share. */
		if (rte_ring_empty(receiver->rings[lane]))
			continue;
		count = rte_eth_rx_burst(queue->port_id, rx_queue, mbufs, max);
		trace_point_rx_burst(queue->port_id, rx_queue, count);
		queue->dequeued[lane] += count;
		return count;
	}
	return 0;
}

/*
 * The answer to a frame probably goes where the last one went, and enqueuing it needs that ring's
 * consumer index. Reading the index now overlaps its cache miss with those of the received frames.
 */
static inline void warm_reply_ring(const struct pair_queue *queue)
{
	const struct receiver *peer = &queue->peers[queue->mbufs.latest - queue->tx_buffers];

	rte_ring_free_count(peer->rings[queue->tx_lane]);
}

static unsigned int pair_receive(struct uroce_link_queue *link_queue, struct uroce_frame *frames,
				 unsigned int max)
{
	struct pair_queue *queue = queue_of(link_queue);
	struct rte_mbuf *mbufs[UROCE_MAX_BURST];
	unsigned int count = poll_lanes(queue, mbufs, max);

	count += mbuf_queue_receive_looped(&queue->mbufs, mbufs + count, max - count);
	if (count == 0)
		return 0;
	mbufs_prefetch(mbufs, count);
	warm_reply_ring(queue);
	mbufs_to_frames(mbufs, frames, count);
	return count;
}

static uint8_t *pair_reserve(struct uroce_link_queue *link_queue, struct uroce_qpn_pair qpns,
			     uint32_t length)
{
	struct pair_queue *queue = queue_of(link_queue);
	unsigned int engine = qpns.dest_qpn >> QPN_INDEX_BITS;

	/* The first engine takes multicast, and hands on frames for engines that have no rings. */
	if (engine >= queue->receiver_count)
		engine = 0;
	return mbuf_queue_reserve(&queue->mbufs, &queue->tx_buffers[engine], length);
}

/*
 * Pairs with the store to `armed` in pair_descriptor. A fence before the load would slow every
 * flush, so a sender can miss a doorbell that is armed at that moment. But the doorbell stays armed
 * from one sleep to the next, and an engine's first sleep is short.
 */
static void ring_doorbell(struct receiver *receiver)
{
	if (atomic_load_explicit(&receiver->armed, memory_order_relaxed) &&
	    atomic_exchange(&receiver->armed, false))
		eventfd_write(receiver->doorbell, 1);
}

/* Sends the frames for one of the peer's engines. Returns the number that were discarded. */
static inline unsigned int flush_tx_buffer(struct pair_queue *queue, unsigned int engine)
{
	struct tx_buffer *buffer = &queue->tx_buffers[engine];
	uint16_t tx_queue = pair_port_queue(queue->receiver_count, queue->tx_lane, engine);
	unsigned int sent;

	mbuf_queue_loop_back(&queue->mbufs, buffer);
	if (buffer->count == 0)
		return 0;
	sent = rte_eth_tx_burst(queue->port_id, tx_queue, buffer->mbufs, buffer->count);
	trace_point_tx_burst(queue->port_id, tx_queue, buffer->count, sent);
	if (unlikely(sent == 0))
		return mbuf_queue_discard_stuck(&queue->mbufs, buffer, true);
	ring_doorbell(&queue->peers[engine]);
	mbuf_queue_sent(&queue->mbufs, buffer, sent);
	return 0;
}

static struct uroce_flush_result pair_flush(struct uroce_link_queue *link_queue)
{
	struct pair_queue *queue = queue_of(link_queue);
	unsigned int refused = 0;

	for (unsigned int engine = 0; engine < queue->receiver_count; engine++)
		if (queue->tx_buffers[engine].count != 0)
			refused += flush_tx_buffer(queue, engine);
	return mbuf_queue_flush_result(&queue->mbufs, refused);
}

static int pair_descriptor(struct uroce_link_queue *link_queue)
{
	const struct pair_queue *queue = queue_of(link_queue);
	struct receiver *receiver = queue->receiver;

	if (queue->mbufs.looped.count != 0)
		return UROCE_LINK_HAS_FRAMES;
	if (receiver == NULL)
		return UROCE_LINK_NEVER_RECEIVES;
	eventfd_read(receiver->doorbell, &(eventfd_t){0});
	/* Pairs with the load in ring_doorbell. */
	atomic_store(&receiver->armed, true);
	for (unsigned int lane = 0; lane < queue->lane_count; lane++)
		if (!rte_ring_empty(receiver->rings[lane]))
			return UROCE_LINK_HAS_FRAMES;
	return receiver->doorbell;
}

static const struct uroce_link_queue_ops pair_queue_ops = {
	.receive = pair_receive,
	.release = mbuf_queue_release,
	.reserve = pair_reserve,
	.cancel = mbuf_queue_cancel,
	.flush = pair_flush,
	.descriptor = pair_descriptor,
};

struct uroce_link_queue *pair_queue_create(struct pair_end *end, unsigned int index)
{
	const struct pair *pair = end->pair;
	struct rte_mempool *pool = end->port.pool;
	struct pair_queue *queue = rte_zmalloc_socket("uroce_queue", sizeof(*queue),
						      MBUF_QUEUE_ALIGN, pool->socket_id);

	if (queue == NULL)
		return NULL;
	queue->mbufs.base.ops = &pair_queue_ops;
	queue->mbufs.pool = pool;
	queue->mbufs.latest = &queue->tx_buffers[0];
	if (index < pair->receiver_count)
		queue->receiver = &end->receivers[index];
	queue->peers = pair_other_end(end)->receivers;
	queue->port_id = end->port.id;
	queue->index = index;
	queue->receiver_count = pair->receiver_count;
	queue->lane_count = pair->lane_count;
	queue->tx_lane = index % pair->lane_count;
	queue->ring_mask = pair->ring_size - 1;
	/* find_entries has passed one entry through each ring. */
	for (unsigned int lane = 0; lane < MAX_LANES; lane++)
		queue->dequeued[lane] = 1;
	return &queue->mbufs.base;
}

void pair_queue_destroy(struct uroce_link_queue *link_queue)
{
	struct pair_queue *queue = queue_of(link_queue);

	for (unsigned int engine = 0; engine < queue->receiver_count; engine++)
		rte_pktmbuf_free_bulk(queue->tx_buffers[engine].mbufs,
				      queue->tx_buffers[engine].count);
	mbuf_queue_fini(&queue->mbufs);
	rte_free(queue);
}
