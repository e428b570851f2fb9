/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The part of a link's queue that lends mbufs as frames, for drivers/ethdev and drivers/pair.
 * The driver chooses the port's queues, and calls rte_eth_rx_burst and rte_eth_tx_burst.
 */
#pragma once

#include <rte_ethdev.h>

#include "base/prefetch.h"
#include "uroce_link.h"

/* Spares are free mbufs. A queue takes this many from the pool at once. */
#define SPARES_PER_REFILL 32
#define SPARES_PREFETCHED 8
/* Frames that a queue holds before `reserve` reports back-pressure. */
#define MAX_PENDING_FRAMES (2 * UROCE_MAX_BURST)
/* The cache lines that hold a small message. The processor prefetches longer ones itself. */
#define PREFETCHED_LINES 3

/* Processors fetch cache lines in pairs, so two engines' queues must not share a pair. */
#define MBUF_QUEUE_ALIGN (2 * RTE_CACHE_LINE_SIZE)

/* Frames that wait for one transmit queue of the port. */
struct tx_buffer {
	uint64_t stuck_since; /* in timer cycles; 0 while the port takes frames */
	unsigned int count;
	struct rte_mbuf *mbufs[MAX_PENDING_FRAMES];
};

struct mbuf_queue {
	struct uroce_link_queue base;
	struct rte_mempool *pool;
	struct tx_buffer *latest;   /* the buffer of the latest reservation */
	unsigned int pending_count; /* frames in the driver's tx_buffers and in `looped` */
	unsigned int spare_count;
	unsigned int unchanged_count; /* reservations in a row that wrote to no rte_mbuf */
	struct rte_mbuf *spares[SPARES_PER_REFILL + SPARES_PREFETCHED];
	struct tx_buffer looped; /* frames to our own MAC, which wait for `receive` */
};

/* The operations `release` and `cancel`. */
void mbuf_queue_release(struct uroce_link_queue *link_queue, const struct uroce_frame *frames,
			unsigned int count);
void mbuf_queue_cancel(struct uroce_link_queue *link_queue);

/* Adds spares, or counts send_no_mbuf if the queue is left with none. */
void mbuf_queue_refill(struct mbuf_queue *queue);
/*
 * After a burst in which the port took nothing: discards the buffer's frames if the port is down,
 * or has been stuck for PORT_STUCK_MS. Returns the number of frames discarded.
 */
unsigned int mbuf_queue_discard_stuck(struct mbuf_queue *queue, struct tx_buffer *buffer,
				      bool port_is_up);
/* Frees the spares and the looped frames. The driver frees the frames of its tx_buffers. */
void mbuf_queue_fini(struct mbuf_queue *queue);

/* Where a frame starts if data_off has its default. This does not load the mbuf's cache line. */
static inline uint8_t *mbuf_default_data(struct rte_mbuf *mbuf)
{
	return (uint8_t *)(mbuf + 1) + RTE_PKTMBUF_HEADROOM;
}

/* Forgets the first `count` frames of the buffer, which have a new owner. */
static inline void mbuf_queue_remove(struct mbuf_queue *queue, struct tx_buffer *buffer,
				     unsigned int count)
{
	queue->pending_count -= count;
	buffer->count -= count;
	if (buffer->count != 0)
		memmove(buffer->mbufs, buffer->mbufs + count,
			buffer->count * sizeof(struct rte_mbuf *));
}

/* Receiving */

/* Moves up to `max` looped frames to `mbufs`, and returns their number. */
static inline unsigned int mbuf_queue_receive_looped(struct mbuf_queue *queue,
						     struct rte_mbuf **mbufs, unsigned int max)
{
	unsigned int count;

	if (likely(queue->looped.count == 0))
		return 0;
	count = RTE_MIN(queue->looped.count, max);
	memcpy(mbufs, queue->looped.mbufs, count * sizeof(struct rte_mbuf *));
	mbuf_queue_remove(queue, &queue->looped, count);
	return count;
}

static inline void mbufs_prefetch(struct rte_mbuf *const *mbufs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		rte_prefetch0(mbufs[i]);
		for (size_t line = 0; line < PREFETCHED_LINES; line++)
			rte_prefetch0(mbuf_default_data(mbufs[i]) + line * PREFETCH_LINE);
	}
}

/* Each frame must be in one mbuf. Of a chain, the device sees only a truncated frame. */
static inline void mbufs_to_frames(struct rte_mbuf *const *mbufs, struct uroce_frame *frames,
				   unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		frames[i] = (struct uroce_frame){
			.data = rte_pktmbuf_mtod(mbufs[i], uint8_t *),
			.length = mbufs[i]->data_len,
			.handle = mbufs[i],
		};
}

/* Sending */

static inline void mbuf_queue_prefetch_spare(const struct mbuf_queue *queue, struct rte_mbuf *mbuf)
{
	/* After a run of reservations that left their struct rte_mbuf alone, the next will too. */
	if (queue->unchanged_count < SPARES_PER_REFILL)
		prefetch_for_writing(mbuf);
	else
		rte_prefetch0(mbuf);
	for (size_t line = 0; line < PREFETCHED_LINES; line++)
		prefetch_for_writing(mbuf_default_data(mbuf) + line * PREFETCH_LINE);
}

/* The operation `reserve`, for a frame that will leave from `buffer`. */
static inline uint8_t *mbuf_queue_reserve(struct mbuf_queue *queue, struct tx_buffer *buffer,
					  uint32_t length)
{
	struct rte_mbuf *mbuf;

	if (unlikely(queue->spare_count <= SPARES_PREFETCHED))
		mbuf_queue_refill(queue);
	if (unlikely(queue->pending_count == MAX_PENDING_FRAMES || queue->spare_count == 0))
		return NULL;
	mbuf = queue->spares[--queue->spare_count];
	if (likely(queue->spare_count >= SPARES_PREFETCHED))
		mbuf_queue_prefetch_spare(queue,
					  queue->spares[queue->spare_count - SPARES_PREFETCHED]);
	buffer->mbufs[buffer->count++] = mbuf;
	queue->pending_count++;
	queue->latest = buffer;
	queue->unchanged_count++;
	/* A struct rte_mbuf that is not written stays in both the sender's and receiver's cache. */
	if (mbuf->pkt_len != length || mbuf->data_len != length ||
	    mbuf->data_off != RTE_PKTMBUF_HEADROOM || mbuf->ol_flags != 0) {
		mbuf->pkt_len = length;
		mbuf->data_len = length;
		mbuf->data_off = RTE_PKTMBUF_HEADROOM;
		mbuf->ol_flags = 0;
		queue->unchanged_count = 0;
	}
	return mbuf_default_data(mbuf);
}

/* Moves frames for our own MAC to `looped`, since a switch would not send them back. */
static inline void mbuf_queue_loop_back(struct mbuf_queue *queue, struct tx_buffer *buffer)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < buffer->count; i++) {
		struct rte_mbuf *mbuf = buffer->mbufs[i];
		const struct rte_ether_hdr *ether =
			(const struct rte_ether_hdr *)mbuf_default_data(mbuf);

		if (unlikely(rte_is_same_ether_addr(&ether->dst_addr, &ether->src_addr)))
			queue->looped.mbufs[queue->looped.count++] = mbuf;
		else
			buffer->mbufs[kept++] = mbuf;
	}
	buffer->count = kept;
}

/* After a burst in which the port took `sent` frames, which is not 0. */
static inline void mbuf_queue_sent(struct mbuf_queue *queue, struct tx_buffer *buffer,
				   unsigned int sent)
{
	buffer->stuck_since = 0;
	mbuf_queue_remove(queue, buffer, sent);
}

static inline struct uroce_flush_result mbuf_queue_flush_result(const struct mbuf_queue *queue,
								unsigned int refused)
{
	return (struct uroce_flush_result){
		.backlog = queue->pending_count - queue->looped.count,
		.refused = refused,
	};
}
