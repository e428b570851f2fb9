/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A DPDK port with its mbuf pool and its statistics, for drivers/ethdev and drivers/pair.
 * A call that takes `error` returns 0, or a negative errno and the cause in `error`.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include <rte_ethdev.h>

#include "uroce_link.h"

#define DPDK_DEFAULT_DESCRIPTORS 1024
/* The most queues of a net_ring port in each direction. */
#define DPDK_RING_PORT_MAX_QUEUES 16U

#define DPDK_NO_MEMORY_FOR_QUEUES "no memory for its queues. Give EAL more, with -m"

/* One of a port's statistics, as a total that goes on rising after the port's reset. */
struct port_total {
	_Atomic uint64_t total;
	uint64_t last_read;
};

struct dpdk_port {
	uint16_t id;
	bool started;
	struct rte_mempool *pool;
	struct rte_mempool *rx_pool; /* `pool`, unless the receive queues have smaller mbufs */
	unsigned int withheld;	     /* mbufs of `pool` that the port can't use */
	struct uroce_link_port description;

	/* Many PMDs take only one control call at a time. Hold this for each, once engines run. */
	pthread_mutex_t control_lock;
	bool is_out_of_order; /* under that lock: the port takes no control call for now */
	struct port_total missed;
	struct port_total no_buffer;
	struct port_total errors;

	struct uroce_stats_provider xstats;
	struct rte_eth_xstat_name *xstat_names;
	struct uroce_stat_desc *xstat_descs;
};

/* What decides the size of a port's pool. */
struct dpdk_pool_config {
	unsigned int engines;
	unsigned int mbufs_in_rings; /* that the port's rings can take out of the pool */
	unsigned int mbufs;	     /* as the user has chosen, or 0 */
	uint32_t frame_room;
	uint32_t rx_room; /* if not 0, the port receives into chains of mbufs with this room */
	bool is_umem;	  /* af_xdp gives the pool's memory to the kernel */
};

/* The data room that an mbuf needs for a link with that MTU. */
uint32_t dpdk_least_room(uint32_t mtu);

/* The same for a port that delivers frames of any length. */
uint32_t dpdk_frame_room(uint32_t mtu);
/* The link's `capacity`, if the peer's port is like this one. */
uint32_t dpdk_link_capacity(uint32_t ring_size, unsigned int engines, unsigned int rx_queues);
/* The `count` argument of rte_ring_init for a receive ring of that many descriptors. */
uint32_t dpdk_ring_size(uint32_t descriptors);
/* Makes a ring that has no name in EAL. Free it with rte_free. Returns NULL without memory. */
struct rte_ring *dpdk_ring_create(uint32_t size, unsigned int flags);
/* A net_ring port's `mbufs_in_rings`. */
unsigned int dpdk_ring_port_mbufs(uint32_t descriptors);
/* Makes a net_ring port. The rings stay the caller's. Returns 0 or a negative errno. */
int dpdk_ring_port_create(struct rte_ring *const *rx, struct rte_ring *const *tx,
			  unsigned int queues, uint16_t *id);

/* A driver makes these calls in this order, and rte_eth_dev_configure before the third. */
void dpdk_port_init(struct dpdk_port *port, uint16_t id);
int dpdk_port_create_pool(struct dpdk_port *port, const struct dpdk_pool_config *config,
			  char *error);
int dpdk_port_setup_queues(struct dpdk_port *port, uint16_t rx_descriptors, uint16_t tx_descriptors,
			   char *error);
int dpdk_port_start(struct dpdk_port *port, char *error);
/* Fills `description` but for its descriptors and steering, and sets link->port to it. */
void dpdk_port_describe(struct dpdk_port *port, struct uroce_link *link);
/* Sets link->stats to the group xstats, if the port has any. */
int dpdk_port_add_xstats(struct dpdk_port *port, struct uroce_link *link, char *error);
/* Stops and closes the port, if it was started. */
void dpdk_port_stop(struct dpdk_port *port);
/* Frees the statistics, and the pool if all of its mbufs are back. */
void dpdk_port_fini(struct dpdk_port *port);

struct uroce_link_status dpdk_port_status(const struct dpdk_port *port);
/* The totals as last updated. Safe from any thread. */
struct uroce_link_losses dpdk_port_last_losses(const struct dpdk_port *port);

/* The same after an update, unless another thread is making a control call. */
struct uroce_link_losses dpdk_port_losses(struct dpdk_port *port);

/* Brings the totals up to date. The caller holds `control_lock`. */
void dpdk_port_update_losses(struct dpdk_port *port);
