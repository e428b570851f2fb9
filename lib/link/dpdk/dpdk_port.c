/* SPDX-License-Identifier: BSD-3-Clause */
/* Sets a DPDK port up, reads its state, and takes it down. */
#include "link/dpdk/dpdk_port.h"

#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_errno.h>
#include <rte_eth_ring.h>
#include <rte_malloc.h>

#include "link/error.h"

#define POOL_CACHE 128
/* An engine's mempool cache, spares, unsent frames and a received burst. */
#define MBUFS_PER_ENGINE 512
#define MIN_MBUFS_PER_ENGINE 384
/* For frames on their way between two engines. */
#define EXTRA_MBUFS 511
/* The longest RoCE frame fits, so a peer with a larger MTU than ours is still understood. */
#define MIN_FRAME_ROOM 4224U
/* Ethernet's header with two tags and the FCS, or with one tag and virtio's header. */
#define FRAME_OVERHEAD 30
#define MIN_CAPACITY 16U

uint32_t dpdk_least_room(uint32_t mtu)
{
	return mtu + FRAME_OVERHEAD;
}

uint32_t dpdk_frame_room(uint32_t mtu)
{
	return RTE_MAX(dpdk_least_room(mtu), MIN_FRAME_ROOM);
}

uint32_t dpdk_link_capacity(uint32_t ring_size, unsigned int engines, unsigned int rx_queues)
{
	unsigned int senders_per_ring = RTE_MAX(engines / rx_queues, 1U);

	/* Half of the peer's ring is for the responses to its own requests. */
	return RTE_MAX(ring_size / 2 / senders_per_ring, MIN_CAPACITY);
}

uint32_t dpdk_ring_size(uint32_t descriptors)
{
	/* An rte_ring keeps one entry empty. */
	return RTE_MAX(rte_align32pow2(descriptors), 2U);
}

struct rte_ring *dpdk_ring_create(uint32_t size, unsigned int flags)
{
	struct rte_ring *ring = rte_zmalloc_socket("uroce_ring", rte_ring_get_memsize(size),
						   RTE_CACHE_LINE_SIZE, (int)rte_socket_id());

	if (ring != NULL)
		rte_ring_init(ring, "uroce", size, flags);
	return ring;
}

unsigned int dpdk_ring_port_mbufs(uint32_t descriptors)
{
	/* Running out of mbufs is only back-pressure here, and a small pool stays in the cache. */
	return descriptors / 2;
}

int dpdk_ring_port_create(struct rte_ring *const *rx, struct rte_ring *const *tx,
			  unsigned int queues, uint16_t *id)
{
	/* EAL keeps a port's name taken after the port is closed. */
	static unsigned int ports_created;
	char name[RTE_RING_NAMESIZE];
	int result;

	snprintf(name, sizeof(name), "pair%u", ports_created++);
	result = rte_eth_from_rings(name, rx, queues, tx, queues, rte_socket_id());
	if (result < 0)
		return -rte_errno;
	*id = result;
	return 0;
}

void dpdk_port_init(struct dpdk_port *port, uint16_t id)
{
	port->id = id;
	pthread_mutex_init(&port->control_lock, NULL);
}

static int create_pool(const struct dpdk_port *port, unsigned int count, uint32_t frame_room,
		       struct rte_mempool **pool, char *error)
{
	uint32_t room = RTE_PKTMBUF_HEADROOM + frame_room;
	char name[RTE_MEMPOOL_NAMESIZE];

	if (room > UINT16_MAX)
		return link_fail(error, -EINVAL, "frames of %u bytes don't fit an mbuf",
				 frame_room);
	/* The pool of an earlier port with this id may still exist, and keep its name. */
	snprintf(name, sizeof(name), "uroce_%u_%" PRIx32, port->id, (uint32_t)rte_rdtsc());
	*pool = rte_pktmbuf_pool_create(name, count, POOL_CACHE, 0, room,
					rte_eth_dev_socket_id(port->id));
	if (*pool == NULL)
		return link_fail(error, -ENOMEM,
				 "no memory for %u mbufs of %u bytes. Give EAL more, with -m",
				 count, room);
	return 0;
}

/*
 * af_xdp takes a pool to be as long as its mbufs together. But none crosses a page, so there are
 * gaps, and the kernel silently drops the frames of the last mbufs. Returns the number of those.
 */
static unsigned int withhold_beyond_umem(struct rte_mempool *pool)
{
	uintptr_t start = (uintptr_t)STAILQ_FIRST(&pool->mem_list)->addr;
	size_t size = rte_mempool_calc_obj_size(pool->elt_size, pool->flags, NULL);
	unsigned int withheld = 0;
	void *mbuf;

	for (unsigned int i = 0;
	     i < pool->size && rte_mempool_generic_get(pool, &mbuf, 1, NULL) == 0; i++) {
		if ((uintptr_t)mbuf - pool->header_size - start <= (pool->size - 1) * size)
			rte_mempool_generic_put(pool, &mbuf, 1, NULL);
		else
			withheld++;
	}
	return withheld;
}

int dpdk_port_create_pool(struct dpdk_port *port, const struct dpdk_pool_config *config,
			  char *error)
{
	unsigned int min = config->mbufs_in_rings + config->engines * MIN_MBUFS_PER_ENGINE;
	unsigned int count = config->mbufs;
	int result;

	if (count == 0)
		count = config->mbufs_in_rings + config->engines * MBUFS_PER_ENGINE + EXTRA_MBUFS;
	if (count < min)
		return link_fail(error, -EINVAL,
				 "%u mbufs are too few: it needs a --total-num-mbufs of %u", count,
				 min);
	/* In small pages, the gaps take up to half of the room. */
	if (config->is_umem && !rte_eal_has_hugepages())
		count = RTE_MIN(count, UINT_MAX / 2) * 2;
	result = create_pool(port, count, config->frame_room, &port->pool, error);
	if (result == 0 && config->is_umem)
		port->withheld = withhold_beyond_umem(port->pool);
	if (result == 0 && config->rx_room != 0)
		return create_pool(port, count, config->rx_room, &port->rx_pool, error);
	port->rx_pool = port->pool;
	return result;
}

int dpdk_port_setup_queues(struct dpdk_port *port, uint16_t rx_descriptors, uint16_t tx_descriptors,
			   char *error)
{
	unsigned int node = rte_eth_dev_socket_id(port->id);
	struct rte_eth_dev_info info;
	int result = rte_eth_dev_info_get(port->id, &info);

	for (uint16_t i = 0; result == 0 && i < info.nb_rx_queues; i++)
		result = rte_eth_rx_queue_setup(port->id, i, rx_descriptors, node, NULL,
						port->rx_pool);
	for (uint16_t i = 0; result == 0 && i < info.nb_tx_queues; i++)
		result = rte_eth_tx_queue_setup(port->id, i, tx_descriptors, node, NULL);
	if (result != 0)
		return link_fail(error, result, "can't set its queues up: %s", strerror(-result));
	return 0;
}

int dpdk_port_start(struct dpdk_port *port, char *error)
{
	int result = rte_eth_dev_start(port->id);

	if (result != 0)
		return link_fail(error, result, "can't start it: %s", strerror(-result));
	port->started = true;
	return 0;
}

void dpdk_port_stop(struct dpdk_port *port)
{
	if (!port->started)
		return;
	rte_eth_dev_stop(port->id);
	rte_eth_dev_close(port->id);
	port->started = false;
}

void dpdk_port_fini(struct dpdk_port *port)
{
	if (port->rx_pool != port->pool)
		rte_mempool_free(port->rx_pool);
	/* The peer of a ring port may still have mbufs. Then rte_eal_cleanup frees the pool. */
	if (port->pool != NULL && rte_mempool_in_use_count(port->pool) == port->withheld)
		rte_mempool_free(port->pool);
	free(port->xstat_names);
	free(port->xstat_descs);
	pthread_mutex_destroy(&port->control_lock);
}

struct uroce_link_status dpdk_port_status(const struct dpdk_port *port)
{
	struct uroce_link_status status = {0};
	struct rte_eth_link state = {0};

	if (rte_eth_link_get_nowait(port->id, &state) == 0)
		status.up = state.link_status == RTE_ETH_LINK_UP;
	if (state.link_speed != RTE_ETH_SPEED_NUM_UNKNOWN)
		status.speed = state.link_speed;
	return status;
}

static void update_total(struct port_total *total, uint64_t value)
{
	total->total += value >= total->last_read ? value - total->last_read : value;
	total->last_read = value;
}

void dpdk_port_update_losses(struct dpdk_port *port)
{
	struct rte_eth_stats stats;

	if (port->is_out_of_order || rte_eth_stats_get(port->id, &stats) != 0)
		return;
	update_total(&port->missed, stats.imissed);
	update_total(&port->no_buffer, stats.rx_nombuf);
	update_total(&port->errors, stats.ierrors);
}

struct uroce_link_losses dpdk_port_last_losses(const struct dpdk_port *port)
{
	return (struct uroce_link_losses){.missed = port->missed.total,
					  .no_buffer = port->no_buffer.total,
					  .errors = port->errors.total};
}

struct uroce_link_losses dpdk_port_losses(struct dpdk_port *port)
{
	/*
	 * Reading the xstats may take long, and must delay no other group of counters. Whichever
	 * thread holds the lock updates the losses.
	 */
	if (pthread_mutex_trylock(&port->control_lock) == 0) {
		dpdk_port_update_losses(port);
		pthread_mutex_unlock(&port->control_lock);
	}
	return dpdk_port_last_losses(port);
}
