/* SPDX-License-Identifier: BSD-3-Clause */
/* ThreadSanitizer can't see into DPDK's ports and pools, so it is told when an mbuf changes hands.
 */
#pragma once

#include <sanitizer/tsan_interface.h>

#include_next <rte_ethdev.h>

static inline struct rte_mbuf **tsan_give(struct rte_mbuf **mbufs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		__tsan_release(mbufs[i]);
	return mbufs;
}

static inline unsigned int tsan_take(void *mbufs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		__tsan_acquire(((void **)mbufs)[i]);
	return count;
}

#define rte_eth_rx_burst(port, queue, mbufs, max)                                                  \
	tsan_take(mbufs, rte_eth_rx_burst(port, queue, mbufs, max))
#define rte_eth_tx_burst(port, queue, mbufs, count)                                                \
	rte_eth_tx_burst(port, queue, tsan_give(mbufs, count), count)
#define rte_pktmbuf_free_bulk(mbufs, count) rte_pktmbuf_free_bulk(tsan_give(mbufs, count), count)
#define rte_mempool_get_bulk(pool, mbufs, count)                                                   \
	(rte_mempool_get_bulk(pool, mbufs, count) ?: (tsan_take(mbufs, count), 0))
