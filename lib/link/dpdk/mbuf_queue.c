/* SPDX-License-Identifier: BSD-3-Clause */
/* The functions of mbuf_queue.h that are not inline. */
#include "link/dpdk/mbuf_queue.h"

#include <rte_cycles.h>

#include "link/queue_count.h"
#include "uroce_times.h"

void mbuf_queue_release(struct uroce_link_queue *link_queue, const struct uroce_frame *frames,
			unsigned int count)
{
	struct rte_mbuf *mbufs[UROCE_MAX_BURST];

	for (unsigned int i = 0; i < count; i++)
		mbufs[i] = frames[i].handle;
	rte_pktmbuf_free_bulk(mbufs, count);
}

void mbuf_queue_cancel(struct uroce_link_queue *link_queue)
{
	struct mbuf_queue *queue = container_of(link_queue, struct mbuf_queue, base);

	queue->pending_count--;
	queue->spares[queue->spare_count++] = queue->latest->mbufs[--queue->latest->count];
}

__rte_noinline void mbuf_queue_refill(struct mbuf_queue *queue)
{
	struct rte_mbuf *fresh[SPARES_PER_REFILL];

	if (rte_mempool_get_bulk(queue->pool, (void **)fresh, SPARES_PER_REFILL) != 0) {
		if (queue->spare_count == 0)
			link_queue_count(&queue->base, CNT_SEND_NO_MBUF);
		return;
	}
	/* `spares` is a stack. The old spares are prefetched already, so they stay on top. */
	memcpy(queue->spares + SPARES_PER_REFILL, queue->spares,
	       SPARES_PREFETCHED * sizeof(struct rte_mbuf *));
	memcpy(queue->spares, fresh, sizeof(fresh));
	queue->spare_count += SPARES_PER_REFILL;
}

unsigned int mbuf_queue_discard_stuck(struct mbuf_queue *queue, struct tx_buffer *buffer,
				      bool port_is_up)
{
	uint64_t timeout = rte_get_timer_hz() / MS_PER_S * PORT_STUCK_MS;
	uint64_t now = rte_get_timer_cycles();
	unsigned int count = buffer->count;

	if (buffer->stuck_since == 0)
		buffer->stuck_since = now;
	if (port_is_up && now - buffer->stuck_since <= timeout)
		return 0;
	rte_pktmbuf_free_bulk(buffer->mbufs, count);
	mbuf_queue_remove(queue, buffer, count);
	return count;
}

void mbuf_queue_fini(struct mbuf_queue *queue)
{
	rte_pktmbuf_free_bulk(queue->spares, queue->spare_count);
	rte_pktmbuf_free_bulk(queue->looped.mbufs, queue->looped.count);
}
