/* SPDX-License-Identifier: BSD-3-Clause */
/* The state of a link on a DPDK port, and what the driver's files call in each other. */
#pragma once

#include <net/if.h>

#include "base/thread.h"
#include "link/dpdk/dpdk_port.h"
#include "uroce_ethdev.h"

#define AF_PACKET_MAX_QUEUES 16

/* What a port is really like. Virtual ports report little of this, and some of it wrongly. */
struct traits {
	uint32_t max_mtu;
	const char *max_mtu_cause; /* what sets that limit, or NULL if it is simply the port's */
	uint32_t least_room;	   /* the data room that an mbuf needs, whatever the MTU */
	uint32_t ring_size;	   /* frames that a receive queue holds; 0: its descriptors */
	uint16_t max_queues;
	uint16_t least_rx_queues; /* the port's peer may send to each of these */
	uint16_t tx_queues;	  /* if not 0, the default */
	/* How many mbufs each descriptor may hold. Both are 0 if the port copies at once. */
	uint8_t mbufs_per_rx_descriptor;
	uint8_t mbufs_per_tx_descriptor;
	uint32_t mbufs_per_queue; /* that the port holds, whatever its descriptors */
	/*
	 * The port is only memory or a socket: it has no MTU or filter to set, it never needs a
	 * reset, and its state is quick to read.
	 */
	bool is_plain;
	bool is_virtual;
	bool has_no_mac;  /* its MAC is not fit for the device, and it receives every frame */
	bool any_mac;	  /* as in struct uroce_link */
	bool awaits_peer; /* the link comes up only when a client connects */
	bool is_af_packet;
	bool is_af_xdp;
	bool is_in_memory; /* sending makes no system call */
	bool passes_mbufs; /* the port delivers the sender's mbufs, and needs none to receive */
	bool has_members;  /* which join, and bring their limits, only when it is configured */
	bool uses_timers;  /* its watchdog runs only in rte_timer_manage */
};

/* The sockets behind an af_packet port, one for each queue. Other ports have a `count` of 0. */
struct af_packet {
	char interface[IF_NAMESIZE];
	unsigned int if_index;
	int sockets[AF_PACKET_MAX_QUEUES];
	unsigned int count;
	_Atomic uint64_t drops;
};

/* Guards a transmit queue that engines share, where the port has fewer queues than engines. */
struct tx_lock {
	_Alignas(RTE_CACHE_LINE_SIZE) rte_spinlock_t lock;
};

/* monitor.c */
struct monitor {
	struct thread thread;
	bool is_running;
	sem_t wake;
	atomic_uint events; /* a bit for each enum rte_eth_event_type that is not yet handled */
	atomic_bool must_stop;
	_Atomic uint32_t speed;
};

struct ethdev {
	struct uroce_link link;
	struct traits traits;
	struct uroce_ethdev_config config; /* with the values that the port has */
	struct tx_lock *tx_locks;	   /* by transmit queue */
	atomic_bool up;			   /* as last found. A hint, so queues load it relaxed. */
	/* Odd while the engines must keep out of the port. It rises with each change. */
	atomic_uint pauses;
	bool fakes_up;	     /* for `up_before_peer`, until the link really is up */
	bool is_promiscuous; /* by our doing */
	struct af_packet af_packet;
	struct dpdk_port port;
	struct monitor monitor;
	_Atomic uint64_t empty_pool_count; /* calls of `status` that found the pool empty */
	struct uroce_link_queue *queues[];
};

/* The frames that one receive queue holds. */
static inline uint32_t ethdev_ring_size(const struct ethdev *ethdev)
{
	return ethdev->traits.ring_size ?: ethdev->config.rx_descriptors;
}

/* A function that takes `error` returns 0, or a negative errno and the cause in `error`. */

/* traits.c */

void traits_find(struct traits *traits, const struct rte_eth_dev_info *info);

/* settings.c */

/* Checks `config` against the port, and fills in its defaults. */
int ethdev_settle_config(struct ethdev *ethdev, const struct rte_eth_dev_info *info, char *error);

/* The data room of the mbufs that the port receives into, and that frames are built in. */
uint32_t ethdev_rx_room(const struct ethdev *ethdev);
uint32_t ethdev_frame_room(const struct ethdev *ethdev);

/* start.c */

/* Configures and starts the port, when it opens and after each reset. */
int ethdev_start(struct ethdev *ethdev, char *error);

/* steering.c */

/* Asks the port to put each QP's frames into its engine's queue. Returns whether it agreed. */
bool ethdev_steer_by_qpn(const struct ethdev *ethdev);

/* monitor.c */

/* Takes the link down, and keeps the engines and the control calls out of the port; or ends that.
 */
void ethdev_set_out_of_order(struct ethdev *ethdev, bool is_out_of_order);

int monitor_start(struct ethdev *ethdev, char *error);

/* Does nothing unless the monitor runs. */
void monitor_stop(struct ethdev *ethdev);

/* queue.c */
/* Returns NULL if EAL has no memory. */
struct uroce_link_queue *ethdev_queue_create(struct ethdev *ethdev, unsigned int index);
void ethdev_queue_destroy(struct uroce_link_queue *link_queue);

/* Whether the queue's engine has seen that value of `pauses`, and so has left the port. */
bool ethdev_queue_has_paused(struct uroce_link_queue *link_queue, unsigned int pauses);

/* af_packet.c */
/* Finds the port's sockets, and lowers `*mtu` to the interface's. */
int af_packet_attach(struct af_packet *af_packet, unsigned int if_index, unsigned int queues,
		     uint32_t *mtu);
/* Makes the interface let frames for `mac` in, for as long as the port is open. */
int af_packet_add_mac(const struct af_packet *af_packet, const uint8_t mac[6]);

bool af_packet_is_up(const struct af_packet *af_packet);
/* The frames that the kernel has dropped so far. Safe from any thread. */
uint64_t af_packet_drops(struct af_packet *af_packet);
/* Sends what an earlier burst left in a transmit ring. Returns whether the ring was empty. */
bool af_packet_drain(const struct af_packet *af_packet, unsigned int queue);
