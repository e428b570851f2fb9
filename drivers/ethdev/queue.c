/* SPDX-License-Identifier: BSD-3-Clause */
/* One engine's way in and out of a DPDK port. */
#include <sched.h>

#include <rte_cycles.h>
#include <rte_malloc.h>

#include "base/prefetch.h"
#include "ethdev.h"

/* A port that takes no frame for this long has lost its peer, and QPs must get to time out. */
#define STUCK_MS 500
/* The cache lines that hold a small message. The processor prefetches longer ones itself. */
#define HEAD_LINES 3

static inline struct queue *queue_of(struct uroce_link_queue *link_queue)
{
	return container_of(link_queue, struct queue, base);
}

/* Where a frame starts, known without waiting for the mbuf's own cache line. */
static inline uint8_t *usual_data(struct rte_mbuf *mbuf)
{
	return (uint8_t *)(mbuf + 1) + RTE_PKTMBUF_HEADROOM;
}

static void drop_front(struct rte_mbuf **mbufs, unsigned int *count, unsigned int dropped)
{
	*count -= dropped;
	if (*count != 0)
		memmove(mbufs, mbufs + dropped, *count * sizeof(struct rte_mbuf *));
}

static inline unsigned int poll_port(struct queue *queue, struct rte_mbuf **mbufs, unsigned int max)
{
	const struct ethdev *ethdev = queue->ethdev;
	uint16_t rx_queue = queue->rx_next;

	if (rx_queue >= ethdev->traits.rx_queues)
		return 0;
	/* A ring port writes its statistics at each poll, in a cache line that its queues share. */
	if (queue->own_bell != NULL && rte_ring_empty(queue->own_bell->ring))
		return 0;
	queue->rx_next += ethdev->link.queue_count;
	if (queue->rx_next >= ethdev->traits.rx_queues)
		queue->rx_next = queue->index;
	return rte_eth_rx_burst(queue->port, rx_queue, mbufs, max);
}

static unsigned int receive(struct uroce_link_queue *link_queue, struct uroce_frame *frames,
			    unsigned int max)
{
	struct queue *queue = queue_of(link_queue);
	struct rte_mbuf *mbufs[UROCE_MAX_BURST];
	unsigned int count = poll_port(queue, mbufs, max);

	if (unlikely(queue->looped_count != 0)) {
		unsigned int looped = RTE_MIN(queue->looped_count, max - count);

		memcpy(mbufs + count, queue->looped, looped * sizeof(struct rte_mbuf *));
		drop_front(queue->looped, &queue->looped_count, looped);
		count += looped;
	}
	if (count != 0)
		queue->unanswered = 0;
	for (unsigned int i = 0; i < count; i++) {
		rte_prefetch0(mbufs[i]);
		for (unsigned int line = 0; line < HEAD_LINES; line++)
			rte_prefetch0(usual_data(mbufs[i]) + (size_t)line * RTE_CACHE_LINE_SIZE);
	}
	/* A frame that needs a chain of mbufs is too long for RoCE, and reads as cut short. */
	for (unsigned int i = 0; i < count; i++)
		frames[i] = (struct uroce_frame){
			.data = rte_pktmbuf_mtod(mbufs[i], uint8_t *),
			.length = mbufs[i]->data_len,
			.handle = mbufs[i],
		};
	return count;
}

static void release(struct uroce_link_queue *link_queue, const struct uroce_frame *frames,
		    unsigned int count)
{
	struct rte_mbuf *mbufs[UROCE_MAX_BURST];

	for (unsigned int i = 0; i < count; i++)
		mbufs[i] = frames[i].handle;
	rte_pktmbuf_free_bulk(mbufs, count);
}

static bool refill(struct queue *queue)
{
	if (rte_mempool_get_bulk(queue->pool, (void **)queue->spares, QUEUE_SPARES) != 0)
		return false;
	for (unsigned int i = QUEUE_SPARES; i-- != 0;) {
		rte_prefetch0(queue->spares[i]);
		for (unsigned int line = 0; line < HEAD_LINES; line++)
			prefetch_for_writing(usual_data(queue->spares[i]) +
					     (size_t)line * RTE_CACHE_LINE_SIZE);
	}
	queue->spare_count = QUEUE_SPARES;
	return true;
}

static uint8_t *reserve(struct uroce_link_queue *link_queue, struct uroce_ends ends,
			uint32_t length)
{
	struct queue *queue = queue_of(link_queue);
	struct rte_mbuf *mbuf;

	if (unlikely(queue->pending_count + queue->looped_count == QUEUE_PENDING))
		return NULL;
	if (unlikely(queue->spare_count == 0) && !refill(queue))
		return NULL;
	mbuf = queue->spares[--queue->spare_count];
	queue->pending[queue->pending_count++] = mbuf;
	/* Left alone where it is right already, the mbuf stays in both cores' caches. */
	if (mbuf->pkt_len != length || mbuf->data_len != length ||
	    mbuf->data_off != RTE_PKTMBUF_HEADROOM || mbuf->ol_flags != 0) {
		mbuf->pkt_len = length;
		mbuf->data_len = length;
		mbuf->data_off = RTE_PKTMBUF_HEADROOM;
		mbuf->ol_flags = 0;
	}
	return usual_data(mbuf);
}

static void cancel(struct uroce_link_queue *link_queue)
{
	struct queue *queue = queue_of(link_queue);

	queue->spares[queue->spare_count++] = queue->pending[--queue->pending_count];
}

/* No switch sends a frame back to where it came from. */
static inline void loop_back_own(struct queue *queue)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < queue->pending_count; i++) {
		struct rte_mbuf *mbuf = queue->pending[i];
		const struct rte_ether_hdr *ether = (const struct rte_ether_hdr *)usual_data(mbuf);

		if (unlikely(rte_is_same_ether_addr(&ether->dst_addr, &ether->src_addr)))
			queue->looped[queue->looped_count++] = mbuf;
		else
			queue->pending[kept++] = mbuf;
	}
	queue->pending_count = kept;
}

static bool is_up(const struct ethdev *ethdev)
{
	return atomic_load_explicit(&ethdev->up, memory_order_relaxed);
}

static inline unsigned int transmit(struct queue *queue)
{
	const struct ethdev *ethdev = queue->ethdev;

	/* af_packet would take the frames, and keep them until the interface came back. */
	if (unlikely(!is_up(ethdev)) && ethdev->traits.af_packet &&
	    !af_packet_is_up(&ethdev->af_packet))
		return 0;
	return rte_eth_tx_burst(queue->port, queue->tx_queue, queue->pending, queue->pending_count);
}

/*
 * Nothing paces the responses to a long read, and af_packet drops what overflows the peer's ring.
 * It mostly does when the peer is waiting for this very CPU.
 */
static void let_peer_run(struct queue *queue, unsigned int sent)
{
	queue->unanswered += sent;
	if (queue->unanswered < queue->ethdev->traits.ring_size / 4)
		return;
	queue->unanswered = 0;
	sched_yield();
}

static bool has_given_up(struct queue *queue)
{
	uint64_t now = rte_get_timer_cycles();

	if (queue->stuck_since == 0)
		queue->stuck_since = now;
	return !is_up(queue->ethdev) ||
	       now - queue->stuck_since > rte_get_timer_hz() / 1000 * STUCK_MS;
}

static struct uroce_flush_result flush(struct uroce_link_queue *link_queue)
{
	struct queue *queue = queue_of(link_queue);
	unsigned int refused = 0;
	unsigned int sent;

	loop_back_own(queue);
	if (queue->pending_count == 0)
		return (struct uroce_flush_result){0};
	/* A shared queue that is in use is back-pressure, so no lcore waits for another. */
	if (queue->tx_lock != NULL && !rte_spinlock_trylock(&queue->tx_lock->lock))
		return (struct uroce_flush_result){.backlog = queue->pending_count};
	sent = transmit(queue);
	if (queue->tx_lock != NULL)
		rte_spinlock_unlock(&queue->tx_lock->lock);
	if (likely(sent != 0)) {
		queue->stuck_since = 0;
		if (queue->peer_bell != NULL)
			doorbell_ring(queue->peer_bell);
		else if (queue->ethdev->traits.af_packet)
			let_peer_run(queue, sent);
	} else if (has_given_up(queue)) {
		refused = queue->pending_count;
		rte_pktmbuf_free_bulk(queue->pending, refused);
	}
	drop_front(queue->pending, &queue->pending_count, sent + refused);
	return (struct uroce_flush_result){.backlog = queue->pending_count, .refused = refused};
}

static int descriptor(struct uroce_link_queue *link_queue)
{
	const struct queue *queue = queue_of(link_queue);
	const struct ethdev *ethdev = queue->ethdev;
	const struct traits *traits = &ethdev->traits;

	if (traits->af_packet && !af_packet_drain(&ethdev->af_packet, queue->tx_queue))
		return UROCE_LINK_MUST_POLL;
	if (queue->index >= traits->rx_queues)
		return UROCE_LINK_NEVER_RECEIVES;
	if (queue->own_bell != NULL)
		return doorbell_arm(queue->own_bell);
	if (traits->af_packet && traits->rx_queues <= ethdev->link.queue_count)
		return ethdev->af_packet.sockets[queue->index];
	return UROCE_LINK_MUST_POLL;
}

struct uroce_link_queue *queue_create(struct ethdev *ethdev, unsigned int index)
{
	static const struct uroce_link_queue_ops ops = {
		.receive = receive,
		.release = release,
		.reserve = reserve,
		.cancel = cancel,
		.flush = flush,
		.descriptor = descriptor,
	};
	struct queue *queue = rte_zmalloc_socket("uroce_queue", sizeof(*queue),
						 2 * RTE_CACHE_LINE_SIZE, ethdev->pool->socket_id);

	if (queue == NULL)
		return NULL;
	queue->base.ops = &ops;
	queue->ethdev = ethdev;
	queue->pool = ethdev->pool;
	queue->port = ethdev->port;
	queue->index = index;
	queue->rx_next = index;
	queue->tx_queue = index % ethdev->traits.tx_queues;
	if (queue->tx_queue + ethdev->traits.tx_queues < ethdev->link.queue_count)
		queue->tx_lock = &ethdev->tx_locks[queue->tx_queue];
	pair_find_doorbells(queue);
	return &queue->base;
}

void queue_destroy(struct uroce_link_queue *link_queue)
{
	struct queue *queue = queue_of(link_queue);

	rte_pktmbuf_free_bulk(queue->spares, queue->spare_count);
	rte_pktmbuf_free_bulk(queue->pending, queue->pending_count);
	rte_pktmbuf_free_bulk(queue->looped, queue->looped_count);
	rte_free(queue);
}
