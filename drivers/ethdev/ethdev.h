/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include <net/if.h>
#include <pthread.h>
#include <stdatomic.h>

#include <rte_ethdev.h>
#include <rte_kvargs.h>

#include "uroce_ethdev.h"

#define DEFAULT_DESCRIPTORS 1024
#define QUEUE_SPARES 32
#define SPARES_AHEAD 8 /* prefetched */
#define RING_PORT_MAX_QUEUES 16U
#define RING_PORT_MAX_LANES 4
#define QUEUE_PENDING (2 * UROCE_MAX_BURST)
#define AF_PACKET_MAX_QUEUES 16

/* What a port is really like. Virtual ports say little of it, and some of that is wrong. */
struct traits {
	uint32_t mtu;	     /* the most that it carries */
	uint32_t frame_room; /* that an mbuf needs */
	uint32_t ring_size;  /* frames that one receive queue holds */
	uint32_t mbufs_held; /* by its rings, where it does not copy at once */
	uint16_t rx_queues;
	uint16_t tx_queues;
	bool is_virtual;
	bool sets_mtu; /* asking it for the MTU does some good */
	bool any_mac;
	bool awaits_peer; /* its link comes up only when a client connects */
	bool af_packet;
	bool is_in_memory;
	bool passes_mbufs; /* it delivers the sender's, and needs none to receive */
};

/* The sockets behind an af_packet port. */
struct af_packet {
	char interface[IF_NAMESIZE];
	int sockets[AF_PACKET_MAX_QUEUES];
	unsigned int count;
	uint64_t drops;
};

/* Taken only where the port has fewer transmit queues than there are engines. */
struct tx_lock {
	_Alignas(RTE_CACHE_LINE_SIZE) rte_spinlock_t lock;
};

/* The rings of a pair that one engine polls, and what wakes it. */
struct inlet {
	_Alignas(RTE_CACHE_LINE_SIZE) atomic_bool armed;
	int doorbell;
	unsigned int lanes;
	struct rte_ring *rings[RING_PORT_MAX_LANES];
};

/* Frames that wait for one transmit queue, or for ourselves. */
struct outbox {
	uint64_t stuck_since; /* in timer cycles; 0: the port takes frames */
	unsigned int count;
	struct rte_mbuf *mbufs[QUEUE_PENDING];
};

struct queue {
	struct uroce_link_queue base;
	struct ethdev *ethdev;
	struct rte_mempool *pool;
	uint16_t port;
	uint16_t index;
	uint16_t rx_next; /* it polls the receive queues index, index + engines, ... */
	uint16_t tx_queue;
	struct tx_lock *tx_lock;
	struct inlet *own_inlet; /* these two only on a pair */
	struct inlet *peer_inlets;
	unsigned int lane;
	unsigned int unanswered;    /* frames sent since the last one came */
	unsigned int pending_count; /* in all outboxes, and looped */
	unsigned int outbox_count;  /* on a pair, one for each engine of the other port */
	struct outbox *latest;
	unsigned int spare_count;
	unsigned int calm; /* reservations since one last had to change its mbuf */
	struct rte_mbuf *spares[QUEUE_SPARES + SPARES_AHEAD];
	struct outbox looped; /* frames to our own MAC */
	struct outbox outboxes[RING_PORT_MAX_QUEUES];
};

struct xstats {
	struct uroce_stats_provider provider;
	struct rte_eth_xstat_name *names;
	struct uroce_stat_desc *descs;
};

struct ethdev {
	struct uroce_link link;
	uint16_t port;
	bool started;
	struct traits traits;
	struct rte_mempool *pool;
	struct tx_lock *tx_locks;
	atomic_bool up;
	bool feigns_up; /* until it really is */
	struct af_packet af_packet;
	pthread_mutex_t stats_lock; /* drivers let one thread at a time read their statistics */
	_Atomic uint64_t missed;
	_Atomic uint64_t no_buffer;
	_Atomic uint64_t found_pool_empty;
	struct xstats xstats;
	struct uroce_link_queue *queues[];
};

static inline struct uroce_ethdev_config
ethdev_with_defaults(const struct uroce_ethdev_config *config)
{
	return (struct uroce_ethdev_config){
		.engines = config->engines ?: 1,
		.mtu = config->mtu ?: RTE_ETHER_MTU,
		.rx_descriptors = config->rx_descriptors ?: DEFAULT_DESCRIPTORS,
		.tx_descriptors = config->tx_descriptors ?: DEFAULT_DESCRIPTORS,
		.mbufs = config->mbufs,
		.up_before_peer = config->up_before_peer,
	};
}

/* traits.c; `config` has its defaults filled in */
void traits_find(struct traits *traits, uint16_t port, const struct rte_eth_dev_info *info,
		 const struct uroce_ethdev_config *config);

/* port.c; under `stats_lock` */
void ethdev_note_losses(struct ethdev *ethdev);

/* xstats.c */
int xstats_init(struct ethdev *ethdev);
void xstats_fini(struct ethdev *ethdev);

/* pair.c */
/* Nothing, and 0, for any other port. */
void pair_join(struct queue *queue);
unsigned int pair_queue_count(uint16_t port);
int inlet_arm(struct inlet *inlet);
void inlet_ring_bell(struct inlet *inlet);

/* queue.c */
struct uroce_link_queue *queue_create(struct ethdev *ethdev, unsigned int index);
void queue_destroy(struct uroce_link_queue *link_queue);

/* af_packet.c */
int af_packet_attach(struct af_packet *af_packet, unsigned int if_index, unsigned int queues,
		     uint32_t *mtu);
bool af_packet_is_up(const struct af_packet *af_packet);
/* Frames that the kernel has dropped so far. */
uint64_t af_packet_drops(struct af_packet *af_packet);
/* Sends what an earlier burst left in a transmit ring. Returns whether nothing was left. */
bool af_packet_drain(const struct af_packet *af_packet, unsigned int queue);
