/* SPDX-License-Identifier: BSD-3-Clause */
/* The data path between one engine and a DPDK port. */
#include <sched.h>

#include <rte_malloc.h>
#include <rte_timer.h>

#include "base/trace_points.h"
#include "ethdev.h"
#include "link/dpdk/mbuf_queue.h"

/* An af_packet sender that receives nothing yields this often for each ring's worth of frames. */
#define YIELDS_PER_RING 4
/* Vector receive functions round a request down to a multiple of 4 or 8, which may be none. */
#define RX_BURST_STEP 8
/* A queue that never sleeps does its periodic work after this many polls. */
#define POLLS_PER_TICK 1024
/* Not every port pads a short frame, as Ethernet demands. */
#define MIN_FRAME_LENGTH (RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN)

_Static_assert(UROCE_MAX_BURST % RX_BURST_STEP == 0, "a rounded burst fits the arrays");

struct ethdev_queue {
	struct mbuf_queue mbufs;
	struct ethdev *ethdev;
	uint16_t port_id;
	uint16_t index;		/* of the engine */
	uint16_t next_rx_queue; /* the engine polls index, index + engines, and so on, in turn */
	uint16_t tx_queue;
	struct tx_lock *tx_lock; /* NULL unless another engine shares `tx_queue` */
	unsigned int sent_since_receive;
	unsigned int polls;
	atomic_uint seen_pauses;
	/* What the port gave beyond the last request, which came first. */
	unsigned int surplus_count;
	struct rte_mbuf *surplus[RX_BURST_STEP];
	struct tx_buffer tx_buffer;
};

static inline struct ethdev_queue *queue_of(struct uroce_link_queue *link_queue)
{
	return container_of(link_queue, struct ethdev_queue, mbufs.base);
}

/* Whether the port is being reset, or is gone. Every use of the port comes after this check. */
static inline bool must_keep_out(struct ethdev_queue *queue)
{
	/* Pairs with the increment in ethdev_set_out_of_order. */
	unsigned int pauses = atomic_load_explicit(&queue->ethdev->pauses, memory_order_acquire);

	if (likely(pauses % 2 == 0))
		return false;
	queue->seen_pauses = pauses;
	return true;
}

bool ethdev_queue_has_paused(struct uroce_link_queue *link_queue, unsigned int pauses)
{
	return queue_of(link_queue)->seen_pauses == pauses;
}

/* A shared queue that is in use means back-pressure, so no lcore waits for another. */
static inline bool try_lock_tx_queue(struct ethdev_queue *queue)
{
	return queue->tx_lock == NULL || rte_spinlock_trylock(&queue->tx_lock->lock);
}

static inline void unlock_tx_queue(struct ethdev_queue *queue)
{
	if (queue->tx_lock != NULL)
		rte_spinlock_unlock(&queue->tx_lock->lock);
}

/* Lets the driver do what it does only when it is called: a bond sends its LACP in a burst. */
static __rte_noinline void tick(struct ethdev_queue *queue)
{
	const struct traits *traits = &queue->ethdev->traits;

	if (traits->is_plain || must_keep_out(queue))
		return;
	if (traits->uses_timers && rte_lcore_id() != LCORE_ID_ANY)
		rte_timer_manage();
	if (queue->index != 0 || !try_lock_tx_queue(queue))
		return;
	rte_eth_tx_burst(queue->port_id, queue->tx_queue, queue->tx_buffer.mbufs, 0);
	unlock_tx_queue(queue);
}

static inline unsigned int poll_port(struct ethdev_queue *queue, struct rte_mbuf **mbufs,
				     unsigned int max)
{
	const struct ethdev *ethdev = queue->ethdev;
	uint16_t first = queue->next_rx_queue;
	uint16_t rx_queue;
	unsigned int count;

	if (unlikely(must_keep_out(queue)) || queue->index >= ethdev->config.rx_queues)
		return 0;
	/* An idle engine sleeps after each empty poll, so that must have covered all its queues. */
	do {
		rx_queue = queue->next_rx_queue;
		queue->next_rx_queue += ethdev->link.queue_count;
		if (queue->next_rx_queue >= ethdev->config.rx_queues)
			queue->next_rx_queue = queue->index;
		count = rte_eth_rx_burst(queue->port_id, rx_queue, mbufs, max);
	} while (count == 0 && queue->next_rx_queue != first);
	if (count != 0)
		trace_point_rx_burst(queue->port_id, rx_queue, count);
	return count;
}

/* As poll_port, for any `max`. `mbufs` has room for RX_BURST_STEP more. */
static inline unsigned int take_from_port(struct ethdev_queue *queue, struct rte_mbuf **mbufs,
					  unsigned int max)
{
	unsigned int count = queue->surplus_count;

	if (unlikely(count != 0))
		memcpy(mbufs, queue->surplus, sizeof(queue->surplus));
	if (likely(count < max))
		count +=
			poll_port(queue, mbufs + count, RTE_ALIGN_CEIL(max - count, RX_BURST_STEP));
	queue->surplus_count = count > max ? count - max : 0;
	if (unlikely(count > max))
		memcpy(queue->surplus, mbufs + max, (count - max) * sizeof(struct rte_mbuf *));
	return RTE_MIN(count, max);
}

/*
 * Makes a frame as it was on the wire: in one piece, and with its VLAN tag. Some ports chain and
 * strip without being asked. If that fails, the device drops what it sees of the frame.
 */
static __rte_noinline struct rte_mbuf *restore_frame(struct ethdev_queue *queue,
						     struct rte_mbuf *mbuf)
{
	if (rte_pktmbuf_linearize(mbuf) != 0) {
		struct rte_mbuf *copy = rte_pktmbuf_copy(mbuf, queue->mbufs.pool, 0, UINT32_MAX);

		if (copy == NULL) {
			queue->ethdev->empty_pool_count++;
			return mbuf;
		}
		rte_pktmbuf_free(mbuf);
		mbuf = copy;
	}
	if (mbuf->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED)
		rte_vlan_insert(&mbuf);
	return mbuf;
}

static unsigned int ethdev_receive(struct uroce_link_queue *link_queue, struct uroce_frame *frames,
				   unsigned int max)
{
	struct ethdev_queue *queue = queue_of(link_queue);
	struct rte_mbuf *mbufs[UROCE_MAX_BURST + RX_BURST_STEP];
	unsigned int count = take_from_port(queue, mbufs, max);

	if (unlikely(++queue->polls % POLLS_PER_TICK == 0))
		tick(queue);
	count += mbuf_queue_receive_looped(&queue->mbufs, mbufs + count, max - count);
	if (count == 0)
		return 0;
	queue->sent_since_receive = 0;
	mbufs_prefetch(mbufs, count);
	for (unsigned int i = 0; i < count; i++)
		if (unlikely(mbufs[i]->nb_segs != 1 ||
			     (mbufs[i]->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED)))
			mbufs[i] = restore_frame(queue, mbufs[i]);
	mbufs_to_frames(mbufs, frames, count);
	return count;
}

static uint8_t *ethdev_reserve(struct uroce_link_queue *link_queue, struct uroce_qpn_pair qpns,
			       uint32_t length)
{
	struct ethdev_queue *queue = queue_of(link_queue);
	uint8_t *frame;

	if (likely(length >= MIN_FRAME_LENGTH) || queue->ethdev->traits.is_plain)
		return mbuf_queue_reserve(&queue->mbufs, &queue->tx_buffer, length);
	frame = mbuf_queue_reserve(&queue->mbufs, &queue->tx_buffer, MIN_FRAME_LENGTH);
	return frame != NULL ? memset(frame, 0, MIN_FRAME_LENGTH) : NULL;
}

static bool port_is_up(const struct ethdev *ethdev)
{
	return atomic_load_explicit(&ethdev->up, memory_order_relaxed);
}

static inline unsigned int transmit(struct ethdev_queue *queue)
{
	const struct ethdev *ethdev = queue->ethdev;

	if (unlikely(must_keep_out(queue)))
		return 0;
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
	if (queue->sent_since_receive < ethdev_ring_size(queue->ethdev) / YIELDS_PER_RING)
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
	if (!try_lock_tx_queue(queue))
		return 0;
	sent = transmit(queue);
	unlock_tx_queue(queue);
	trace_point_tx_burst(queue->port_id, queue->tx_queue, buffer->count, sent);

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
	struct ethdev_queue *queue = queue_of(link_queue);
	const struct ethdev *ethdev = queue->ethdev;
	const struct traits *traits = &ethdev->traits;

	tick(queue);
	if (queue->mbufs.looped.count != 0 || queue->surplus_count != 0)
		return UROCE_LINK_HAS_FRAMES;
	if (traits->is_af_packet && !af_packet_drain(&ethdev->af_packet, queue->tx_queue))
		return UROCE_LINK_MUST_POLL;
	if (queue->index >= ethdev->config.rx_queues)
		return UROCE_LINK_NEVER_RECEIVES;
	/* An engine that polls several sockets has no single one to sleep on. */
	if (traits->is_af_packet && ethdev->config.rx_queues <= ethdev->link.queue_count)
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
	queue->tx_queue = index % ethdev->config.tx_queues;
	if (queue->tx_queue + ethdev->config.tx_queues < ethdev->link.queue_count)
		queue->tx_lock = &ethdev->tx_locks[queue->tx_queue];
	return &queue->mbufs.base;
}

void ethdev_queue_destroy(struct uroce_link_queue *link_queue)
{
	struct ethdev_queue *queue = queue_of(link_queue);

	rte_pktmbuf_free_bulk(queue->tx_buffer.mbufs, queue->tx_buffer.count);
	rte_pktmbuf_free_bulk(queue->surplus, queue->surplus_count);
	mbuf_queue_fini(&queue->mbufs);
	rte_free(queue);
}
