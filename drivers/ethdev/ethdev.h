/* SPDX-License-Identifier: BSD-3-Clause */
/* The state of a link on a DPDK port, and what the driver's files call in each other. */
#pragma once

#include <net/if.h>

#include "link/dpdk/dpdk_port.h"
#include "uroce_ethdev.h"

#define AF_PACKET_MAX_QUEUES 16

/* What a port is really like. Virtual ports report little of this, and some of it wrongly. */
struct traits {
	uint32_t mtu;		 /* the configured MTU, or less if the port carries less */
	uint32_t frame_room;	 /* the data room that an mbuf needs */
	uint32_t ring_size;	 /* frames that one receive queue holds */
	uint32_t mbufs_in_rings; /* 0 if the port copies each frame at once */
	uint16_t rx_queues;
	uint16_t tx_queues;
	bool is_virtual;
	bool sets_mtu;	  /* rte_eth_dev_set_mtu is of use on this virtual port */
	bool any_mac;	  /* as in struct uroce_link */
	bool awaits_peer; /* the link comes up only when a client connects */
	bool is_af_packet;
	bool is_in_memory; /* sending makes no system call */
	bool passes_mbufs; /* the port delivers the sender's mbufs, and needs none to receive */
};

/* The sockets behind an af_packet port, one for each queue. Other ports have a `count` of 0. */
struct af_packet {
	char interface[IF_NAMESIZE];
	int sockets[AF_PACKET_MAX_QUEUES];
	unsigned int count;
	_Atomic uint64_t drops;
};

/* Guards a transmit queue that engines share, where the port has fewer queues than engines. */
struct tx_lock {
	_Alignas(RTE_CACHE_LINE_SIZE) rte_spinlock_t lock;
};

struct ethdev {
	struct uroce_link link;
	struct traits traits;
	struct tx_lock *tx_locks; /* by transmit queue */
	atomic_bool up;		  /* as `status` last found. A hint, so queues load it relaxed. */
	bool fakes_up;		  /* for `up_before_peer`, until the link really is up */
	struct af_packet af_packet;
	struct dpdk_port port;
	_Atomic uint64_t empty_pool_count; /* calls of `status` that found the pool empty */
	struct uroce_link_queue *queues[];
};

/* port.c */
struct uroce_ethdev_config ethdev_config_with_defaults(const struct uroce_ethdev_config *config);

/* traits.c. `config` has its defaults filled in. */
void traits_find(struct traits *traits, const struct rte_eth_dev_info *info,
		 const struct uroce_ethdev_config *config);

/* queue.c */
/* Returns NULL if EAL has no memory. */
struct uroce_link_queue *ethdev_queue_create(struct ethdev *ethdev, unsigned int index);
void ethdev_queue_destroy(struct uroce_link_queue *link_queue);

/* af_packet.c */
/* Finds the port's sockets, and lowers `*mtu` to the interface's. */
int af_packet_attach(struct af_packet *af_packet, unsigned int if_index, unsigned int queues,
		     uint32_t *mtu);
bool af_packet_is_up(const struct af_packet *af_packet);
/* The frames that the kernel has dropped so far. Safe from any thread. */
uint64_t af_packet_drops(struct af_packet *af_packet);
/* Sends what an earlier burst left in a transmit ring. Returns whether the ring was empty. */
bool af_packet_drain(const struct af_packet *af_packet, unsigned int queue);
