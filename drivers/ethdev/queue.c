/* SPDX-License-Identifier: BSD-3-Clause */
/* One engine's way in and out of a DPDK port. */
#include <sched.h>

#include <rte_cycles.h>
#include <rte_malloc.h>

#include "base/prefetch.h"
#include "ethdev.h"
#include "stats/counters.h"
#include "stats/slab.h"
#include "uroce_limits.h"
#include "uroce_times.h"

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

static void drop_front(struct queue *queue, struct outbox *outbox, unsigned int dropped)
{
	queue->pending_count -= dropped;
	outbox->count -= dropped;
	if (outbox->count != 0)
		memmove(outbox->mbufs, outbox->mbufs + dropped,
			outbox->count * sizeof(struct rte_mbuf *));
}

/* A ring port writes its statistics at each poll, in a cache line that its queues share. */
static inline bool is_empty(const struct rte_ring *ring)
{
	/* The next entry then comes along with the index that announces it, and not after. */
	rte_prefetch0((void *const *)(ring + 1) + (ring->cons.head & ring->mask));
	return rte_ring_empty(ring);
}

static inline uint16_t take_turn(struct queue *queue)
{
	uint16_t rx_queue = queue->rx_next;

	queue->rx_next += queue->ethdev->link.queue_count;
	if (queue->rx_next >= queue->ethdev->traits.rx_queues)
		queue->rx_next = queue->index;
	return rx_queue;
}

static inline unsigned int poll_port(struct queue *queue, struct rte_mbuf **mbufs, unsigned int max)
{
	const struct inlet *inlet = queue->own_inlet;

	if (inlet == NULL)
		return queue->index < queue->ethdev->traits.rx_queues
			       ? rte_eth_rx_burst(queue->port, take_turn(queue), mbufs, max)
			       : 0;
	for (unsigned int left = inlet->lanes; left != 0; left--) {
		unsigned int lane = queue->rx_next =
			queue->rx_next + 1U < inlet->lanes ? queue->rx_next + 1 : 0;

		if (!is_empty(inlet->rings[lane]))
			return rte_eth_rx_burst(
				queue->port, lane * queue->outbox_count + queue->index, mbufs, max);
	}
	return 0;
}

static inline struct inlet *peer_inlet(const struct queue *queue, const struct outbox *outbox)
{
	return &queue->peer_inlets[outbox - queue->outboxes];
}

static unsigned int receive(struct uroce_link_queue *link_queue, struct uroce_frame *frames,
			    unsigned int max)
{
	struct queue *queue = queue_of(link_queue);
	struct rte_mbuf *mbufs[UROCE_MAX_BURST];
	unsigned int count = poll_port(queue, mbufs, max);

	if (unlikely(queue->looped.count != 0)) {
		unsigned int looped = RTE_MIN(queue->looped.count, max - count);

		memcpy(mbufs + count, queue->looped.mbufs, looped * sizeof(struct rte_mbuf *));
		drop_front(queue, &queue->looped, looped);
		count += looped;
	}
	if (count == 0)
		return 0;
	queue->unanswered = 0;
	/* An answer will need to know how full its ring is. */
	if (queue->peer_inlets != NULL)
		rte_prefetch0(&peer_inlet(queue, queue->latest)->rings[queue->lane]->cons);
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

/* The new ones go below those that are prefetched already. */
static __rte_noinline void refill(struct queue *queue)
{
	struct rte_mbuf *fresh[QUEUE_SPARES];

	if (rte_mempool_get_bulk(queue->pool, (void **)fresh, QUEUE_SPARES) != 0) {
		if (queue->spare_count == 0 && queue->base.slab != NULL)
			stats_count((stats_slot *)queue->base.slab + CNT_SEND_NO_MBUF, 1);
		return;
	}
	memcpy(queue->spares + QUEUE_SPARES, queue->spares,
	       SPARES_AHEAD * sizeof(struct rte_mbuf *));
	memcpy(queue->spares, fresh, sizeof(fresh));
	queue->spare_count += QUEUE_SPARES;
}

static inline void prefetch_spare(const struct queue *queue, struct rte_mbuf *mbuf)
{
	if (queue->calm < QUEUE_SPARES)
		prefetch_for_writing(mbuf);
	else
		rte_prefetch0(mbuf);
	for (unsigned int line = 0; line < HEAD_LINES; line++)
		prefetch_for_writing(usual_data(mbuf) + (size_t)line * RTE_CACHE_LINE_SIZE);
}

static uint8_t *reserve(struct uroce_link_queue *link_queue, struct uroce_qpn_pair ends,
			uint32_t length)
{
	struct queue *queue = queue_of(link_queue);
	unsigned int engine = ends.dest_qpn >> QPN_SLOT_BITS;
	struct outbox *outbox = &queue->outboxes[engine < queue->outbox_count ? engine : 0];
	struct rte_mbuf *mbuf;

	if (unlikely(queue->spare_count <= SPARES_AHEAD))
		refill(queue);
	if (unlikely(queue->pending_count == QUEUE_PENDING || queue->spare_count == 0))
		return NULL;
	mbuf = queue->spares[--queue->spare_count];
	if (likely(queue->spare_count >= SPARES_AHEAD))
		prefetch_spare(queue, queue->spares[queue->spare_count - SPARES_AHEAD]);
	outbox->mbufs[outbox->count++] = mbuf;
	queue->pending_count++;
	queue->latest = outbox;
	queue->calm++;
	/* Left alone where it is right already, the mbuf stays in both cores' caches. */
	if (mbuf->pkt_len != length || mbuf->data_len != length ||
	    mbuf->data_off != RTE_PKTMBUF_HEADROOM || mbuf->ol_flags != 0) {
		mbuf->pkt_len = length;
		mbuf->data_len = length;
		mbuf->data_off = RTE_PKTMBUF_HEADROOM;
		mbuf->ol_flags = 0;
		queue->calm = 0;
	}
	return usual_data(mbuf);
}

static void cancel(struct uroce_link_queue *link_queue)
{
	struct queue *queue = queue_of(link_queue);

	queue->pending_count--;
	queue->spares[queue->spare_count++] = queue->latest->mbufs[--queue->latest->count];
}

/* No switch sends a frame back to where it came from. */
static inline void loop_back_own(struct queue *queue, struct outbox *outbox)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < outbox->count; i++) {
		struct rte_mbuf *mbuf = outbox->mbufs[i];
		const struct rte_ether_hdr *ether = (const struct rte_ether_hdr *)usual_data(mbuf);

		if (unlikely(rte_is_same_ether_addr(&ether->dst_addr, &ether->src_addr)))
			queue->looped.mbufs[queue->looped.count++] = mbuf;
		else
			outbox->mbufs[kept++] = mbuf;
	}
	outbox->count = kept;
}

static bool is_up(const struct ethdev *ethdev)
{
	return atomic_load_explicit(&ethdev->up, memory_order_relaxed);
}

static inline unsigned int transmit(struct queue *queue, struct outbox *outbox)
{
	const struct ethdev *ethdev = queue->ethdev;

	/* af_packet would take the frames, and keep them until the interface came back. */
	if (unlikely(!is_up(ethdev)) && ethdev->traits.af_packet &&
	    !af_packet_is_up(&ethdev->af_packet))
		return 0;
	return rte_eth_tx_burst(queue->port, queue->tx_queue + (outbox - queue->outboxes),
				outbox->mbufs, outbox->count);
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

static bool has_given_up(const struct queue *queue, struct outbox *outbox)
{
	uint64_t now = rte_get_timer_cycles();

	if (outbox->stuck_since == 0)
		outbox->stuck_since = now;
	return !is_up(queue->ethdev) ||
	       now - outbox->stuck_since > rte_get_timer_hz() / 1000 * PORT_STUCK_MS;
}

/* Returns how many frames it gave up on. */
static inline unsigned int empty(struct queue *queue, struct outbox *outbox)
{
	unsigned int refused = 0;
	unsigned int sent;

	loop_back_own(queue, outbox);
	/* A shared queue that is in use is back-pressure, so no lcore waits for another. */
	if (outbox->count == 0 ||
	    (queue->tx_lock != NULL && !rte_spinlock_trylock(&queue->tx_lock->lock)))
		return 0;
	sent = transmit(queue, outbox);
	if (queue->tx_lock != NULL)
		rte_spinlock_unlock(&queue->tx_lock->lock);
	if (likely(sent != 0)) {
		outbox->stuck_since = 0;
		if (queue->peer_inlets != NULL)
			inlet_ring_bell(peer_inlet(queue, outbox));
		else if (queue->ethdev->traits.af_packet)
			let_peer_run(queue, sent);
	} else if (has_given_up(queue, outbox)) {
		refused = outbox->count;
		rte_pktmbuf_free_bulk(outbox->mbufs, refused);
	}
	drop_front(queue, outbox, sent + refused);
	return refused;
}

static struct uroce_flush_result flush(struct uroce_link_queue *link_queue)
{
	struct queue *queue = queue_of(link_queue);
	unsigned int refused = 0;

	for (unsigned int i = 0; i < queue->outbox_count; i++)
		if (queue->outboxes[i].count != 0)
			refused += empty(queue, &queue->outboxes[i]);
	return (struct uroce_flush_result){.backlog = queue->pending_count - queue->looped.count,
					   .refused = refused};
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
	if (queue->own_inlet != NULL)
		return inlet_arm(queue->own_inlet);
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
	queue->outbox_count = 1;
	queue->latest = queue->outboxes;
	pair_join(queue);
	return &queue->base;
}

void queue_destroy(struct uroce_link_queue *link_queue)
{
	struct queue *queue = queue_of(link_queue);

	rte_pktmbuf_free_bulk(queue->spares, queue->spare_count);
	rte_pktmbuf_free_bulk(queue->looped.mbufs, queue->looped.count);
	for (unsigned int i = 0; i < queue->outbox_count; i++)
		rte_pktmbuf_free_bulk(queue->outboxes[i].mbufs, queue->outboxes[i].count);
	rte_free(queue);
}
