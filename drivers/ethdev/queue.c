/* SPDX-License-Identifier: BSD-3-Clause */
/* The data path between one engine and a DPDK port. */
#include <sched.h>

#include <rte_malloc.h>

#include "ethdev.h"
#include "link/dpdk/mbuf_queue.h"

/* An af_packet sender that receives nothing yields this often for each ring's worth of frames. */
#define YIELDS_PER_RING 4

struct ethdev_queue {
	struct mbuf_queue mbufs;
	struct ethdev *ethdev;
	uint16_t port_id;
	uint16_t index;		/* of the engine */
	uint16_t next_rx_queue; /* the engine polls index, index + engines, and so on, in turn */
	uint16_t tx_queue;
	struct tx_lock *tx_lock; /* NULL unless another engine shares `tx_queue` */
	unsigned int sent_since_receive;
	struct tx_buffer tx_buffer;
};

static inline struct ethdev_queue *queue_of(struct uroce_link_queue *link_queue)
{
	return container_of(link_queue, struct ethdev_queue, mbufs.base);
}

static inline unsigned int poll_port(struct ethdev_queue *queue, struct rte_mbuf **mbufs,
				     unsigned int max)
{
	const struct ethdev *ethdev = queue->ethdev;
	uint16_t rx_queue = queue->next_rx_queue;

	if (queue->index >= ethdev->traits.rx_queues)
		return 0;
	queue->next_rx_queue += ethdev->link.queue_count;
	if (queue->next_rx_queue >= ethdev->traits.rx_queues)
		queue->next_rx_queue = queue->index;
	return rte_eth_rx_burst(queue->port_id, rx_queue, mbufs, max);
}

static unsigned int ethdev_receive(struct uroce_link_queue *link_queue, struct uroce_frame *frames,
				   unsigned int max)
{
	struct ethdev_queue *queue = queue_of(link_queue);
	struct rte_mbuf *mbufs[UROCE_MAX_BURST];
	unsigned int count = poll_port(queue, mbufs, max);

	count += mbuf_queue_receive_looped(&queue->mbufs, mbufs + count, max - count);
	if (count == 0)
		return 0;
	queue->sent_since_receive = 0;
	mbufs_prefetch(mbufs, count);
	mbufs_to_frames(mbufs, frames, count);
	return count;
}

static uint8_t *ethdev_reserve(struct uroce_link_queue *link_queue, struct uroce_qpn_pair qpns,
			       uint32_t length)
{
	struct ethdev_queue *queue = queue_of(link_queue);

	return mbuf_queue_reserve(&queue->mbufs, &queue->tx_buffer, length);
}

static bool port_is_up(const struct ethdev *ethdev)
{
	return atomic_load_explicit(&ethdev->up, memory_order_relaxed);
}

static inline unsigned int transmit(struct ethdev_queue *queue)
{
	const struct ethdev *ethdev = queue->ethdev;

	/* af_packet would take the frames, and keep them until the interface came back up. */
	if (unlikely(!port_is_up(ethdev)) && ethdev->traits.is_af_packet &&
	    !af_packet_is_up(&ethdev->af_packet))
		return 0;
	return rte_eth_tx_burst(queue->port_id, queue->tx_queue, queue->tx_buffer.mbufs,
				queue->tx_buffer.count);
}

/*
 * Nothing paces the responses to a long READ, and af_packet drops what overflows the peer's ring.
 * The ring mostly overflows because the peer is waiting for this very CPU.
 */
static void yield_to_peer(struct ethdev_queue *queue, unsigned int sent)
{
	queue->sent_since_receive += sent;
	if (queue->sent_since_receive < queue->ethdev->traits.ring_size / YIELDS_PER_RING)
		return;
	queue->sent_since_receive = 0;
	sched_yield();
}

/* Returns the number of frames that were discarded. */
static inline unsigned int flush_tx_buffer(struct ethdev_queue *queue)
{
	struct tx_buffer *buffer = &queue->tx_buffer;
	unsigned int sent;

	mbuf_queue_loop_back(&queue->mbufs, buffer);
	if (buffer->count == 0)
		return 0;
	/* A shared queue that is in use means back-pressure, so no lcore waits for another. */
	if (queue->tx_lock != NULL && !rte_spinlock_trylock(&queue->tx_lock->lock))
		return 0;
	sent = transmit(queue);
	if (queue->tx_lock != NULL)
		rte_spinlock_unlock(&queue->tx_lock->lock);
	if (unlikely(sent == 0))
		return mbuf_queue_discard_stuck(&queue->mbufs, buffer, port_is_up(queue->ethdev));
	mbuf_queue_sent(&queue->mbufs, buffer, sent);
	if (queue->ethdev->traits.is_af_packet)
		yield_to_peer(queue, sent);
	return 0;
}

static struct uroce_flush_result ethdev_flush(struct uroce_link_queue *link_queue)
{
	struct ethdev_queue *queue = queue_of(link_queue);
	unsigned int refused = flush_tx_buffer(queue);

	return mbuf_queue_flush_result(&queue->mbufs, refused);
}

static int ethdev_descriptor(struct uroce_link_queue *link_queue)
{
	const struct ethdev_queue *queue = queue_of(link_queue);
	const struct ethdev *ethdev = queue->ethdev;
	const struct traits *traits = &ethdev->traits;

	if (queue->mbufs.looped.count != 0)
		return UROCE_LINK_HAS_FRAMES;
	if (traits->is_af_packet && !af_packet_drain(&ethdev->af_packet, queue->tx_queue))
		return UROCE_LINK_MUST_POLL;
	if (queue->index >= traits->rx_queues)
		return UROCE_LINK_NEVER_RECEIVES;
	/* An engine that polls several sockets has no single one to sleep on. */
	if (traits->is_af_packet && traits->rx_queues <= ethdev->link.queue_count)
		return ethdev->af_packet.sockets[queue->index];
	return UROCE_LINK_MUST_POLL;
}

static const struct uroce_link_queue_ops ethdev_queue_ops = {
	.receive = ethdev_receive,
	.release = mbuf_queue_release,
	.reserve = ethdev_reserve,
	.cancel = mbuf_queue_cancel,
	.flush = ethdev_flush,
	.descriptor = ethdev_descriptor,
};

struct uroce_link_queue *ethdev_queue_create(struct ethdev *ethdev, unsigned int index)
{
	struct rte_mempool *pool = ethdev->port.pool;
	struct ethdev_queue *queue = rte_zmalloc_socket("uroce_queue", sizeof(*queue),
							MBUF_QUEUE_ALIGN, pool->socket_id);

	if (queue == NULL)
		return NULL;
	queue->mbufs.base.ops = &ethdev_queue_ops;
	queue->mbufs.pool = pool;
	queue->ethdev = ethdev;
	queue->port_id = ethdev->port.id;
	queue->index = index;
	queue->next_rx_queue = index;
	queue->tx_queue = index % ethdev->traits.tx_queues;
	if (queue->tx_queue + ethdev->traits.tx_queues < ethdev->link.queue_count)
		queue->tx_lock = &ethdev->tx_locks[queue->tx_queue];
	return &queue->mbufs.base;
}

void ethdev_queue_destroy(struct uroce_link_queue *link_queue)
{
	struct ethdev_queue *queue = queue_of(link_queue);

	rte_pktmbuf_free_bulk(queue->tx_buffer.mbufs, queue->tx_buffer.count);
	mbuf_queue_fini(&queue->mbufs);
	rte_free(queue);
}
