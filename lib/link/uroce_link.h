/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The interface between a device and its driver. A link carries Ethernet frames, without their
 * FCS, in buffers that the driver lends to the device.
 *
 * A driver embeds a struct uroce_link in its own state, and a struct uroce_link_queue in the state
 * of each queue. It zeroes both, fills them in, and returns the link from an open call of this
 * form:
 *
 *   int uroce_NAME_open(WHERE, const struct uroce_NAME_config *config, struct uroce_link **link,
 *                       char error[UROCE_LINK_ERROR_LENGTH]);
 *
 * Every operation is required. uroce_device_open takes the link over, and runs one engine for each
 * queue. Each step of an engine calls
 *
 *   receive, release, reserve (for each frame to send), flush
 *
 * Only the engine's owner thread calls a queue's operations, so they need no lock against each
 * other, and they must not block. test/unit/drivers/contract.c checks a driver against this file.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "uroce_sharing.h"
#include "uroce_stats.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The most frames in one call of `receive` or `release`. */
#define UROCE_MAX_BURST 128
/* The device may write this many bytes to a reservation, however short the frame is. */
#define UROCE_MIN_FRAME_ROOM 80
/* The size of the text in which an open call names the cause of its failure. */
#define UROCE_LINK_ERROR_LENGTH 200

/* A received frame. */
struct uroce_frame {
	uint8_t *data; /* from the destination MAC on, with any alignment */
	uint32_t length;
	uint32_t mark; /* 0 or one of the marks below; the device may change it */
	void *handle;  /* for the driver, which gets it back in `release` */
};

/* Marks a copy of a multicast frame, or of a neighbour's answer, if another process of the device
 * counts that frame. */
#define UROCE_FRAME_COUNTED 1
/* Marks a unicast frame whose ICRC the driver has found to be right. */
#define UROCE_FRAME_ICRC_CHECKED UINT32_MAX

/* The QPs that a frame goes between, for drivers that steer. Both are 0 if it is not RoCE. */
struct uroce_qpn_pair {
	/*
	 * On a link with `procs`, QP1's number carries a process slot too. An XRC request's has the
	 * top bits of its SRQ's number.
	 */
	uint32_t dest_qpn;
	uint32_t source_qpn : 24;
	uint32_t reliable : 1;	/* the sender has a timeout, so `reserve` may refuse indefinitely */
	uint32_t is_remote : 1; /* the destination address is not one of the device's */
};

struct uroce_flush_result {
	/* Frames that the link could not send yet. The device flushes again in its next step. */
	uint32_t backlog;
	/* Frames that the link has discarded since the last flush. They count in send_err. */
	uint32_t refused;
	/* If not 0, the link delays frames on purpose, and needs a flush after this long. */
	uint64_t wait_ns;
};

struct uroce_link_queue {
	const struct uroce_link_queue_ops *ops;
	/*
	 * NULL, except in a driver that wraps another. While such a driver has nothing to do, it
	 * sets `shortcut` to the inner queue, and the engine bypasses it from the next step on. Any
	 * thread may clear `shortcut`. Access it with the __atomic builtins.
	 */
	struct uroce_link_queue *shortcut;
	/*
	 * The engine's counters, or NULL. The device sets `slab` in the outermost queue, and a
	 * wrapper copies it inwards. Its layout is private to uroce's own drivers.
	 */
	void *slab;
	/*
	 * The driver adds the frames that `receive` has passed on for others. The device counts
	 * them as work, flushes, and sets this to 0. A wrapper does not pass the number on.
	 */
	unsigned int forwarded;
	/* Set with `forwarded`, if those others need this very CPU. An idle loop then yields. */
	bool blocks_others;
};

struct uroce_link_queue_ops {
	/*
	 * Lends up to `max` received frames, and returns their number. Frames between one pair of
	 * QPs keep their order. A frame may arrive on any queue: the device hands it to its engine.
	 */
	unsigned int (*receive)(struct uroce_link_queue *queue, struct uroce_frame *frames,
				unsigned int max);
	/*
	 * Ends the loan of `count` frames, which stay intact until then. With one queue, the device
	 * releases each burst whole before it receives the next. With several, it may release
	 * frames in any order, and through any queue of the link.
	 */
	void (*release)(struct uroce_link_queue *queue, const struct uroce_frame *frames,
			unsigned int count);
	/*
	 * Returns a buffer for a frame of `length` bytes: at most `mtu` plus an Ethernet header and
	 * a VLAN tag. The device may write to the buffer until the flush, so the frame must not
	 * leave earlier. NULL means back-pressure: the device flushes, and tries again later.
	 */
	uint8_t *(*reserve)(struct uroce_link_queue *queue, struct uroce_qpn_pair qpns,
			    uint32_t length);
	/* Takes back the latest reservation. Called at most once for it, and before the flush. */
	void (*cancel)(struct uroce_link_queue *queue);
	/*
	 * Sends the backlog and then the reserved frames. A frame whose destination MAC equals its
	 * source MAC is for this device, so the link must loop it back, unless `procs` steers it.
	 * Once the driver knows that frames can never leave, it must refuse them, so that their
	 * QPs time out. A `lossless` link holds them for as long as the peer lives.
	 */
	struct uroce_flush_result (*flush)(struct uroce_link_queue *queue);
	/*
	 * Called before each sleep. Returns a file descriptor that becomes readable when a frame
	 * arrives, or a value of the enum below. The driver owns the descriptor, and drains it.
	 */
	int (*descriptor)(struct uroce_link_queue *queue);
};

enum {
	UROCE_LINK_MUST_POLL = -1,	/* nothing wakes the engine, so it sleeps only briefly */
	UROCE_LINK_NEVER_RECEIVES = -2, /* the queue only sends */
	UROCE_LINK_HAS_FRAMES = -3,	/* `receive` has work to do, so the engine must not sleep */
};

struct uroce_link_status {
	bool up;
	uint32_t speed; /* Mb/s, or 0 if unknown */
};

/* Totals of what the port lost before the device saw it. None ever falls. */
struct uroce_link_losses {
	uint64_t missed;    /* frames that found a receive ring full: port_missed_pkts */
	uint64_t no_buffer; /* times that the port had no receive buffer: port_no_mbuf */
	uint64_t errors;    /* frames that the port found damaged or too long */
	uint64_t unsent;    /* frames that another process could not send for this one */
};

/*
 * The link is the host's network stack. It finds routes and neighbours itself, and ignores the MACs
 * of frames. It carries only RoCE, and each flush costs a system call.
 */
struct uroce_link_host_stack {
	/*
	 * Set while a thread sleeps on the descriptor of the link's one queue, and another may call
	 * `receive`. Otherwise the descriptor works only from `descriptor` to the next `receive`.
	 */
	bool has_sleeper;
	/*
	 * Adds `change`, 1 or -1, to the number of members of a multicast group. Safe from any
	 * thread. Only a join can fail.
	 */
	int (*count_member)(struct uroce_link_host_stack *stack, const struct uroce_addr *group,
			    int change);
	/*
	 * For a peer that has never answered: tells the user the likely cause, and returns it as a
	 * clause of under 48 bytes. Safe from any thread.
	 */
	const char *(*explain_silence)(struct uroce_link_host_stack *stack,
				       const struct uroce_addr *peer);
	/* Stops receiving for good, so that the port's packets go to its other processes. */
	void (*leave)(struct uroce_link_host_stack *stack);
};

/* How a DPDK port is set up, for reports. */
struct uroce_link_port {
	uint16_t id;
	char bus_address[64]; /* such as 0000:3b:00.0, or a virtual port's name */
	uint16_t rx_queues;
	uint16_t tx_queues;
	uint16_t rx_descriptors; /* in each queue; 0 if the port has none */
	uint16_t tx_descriptors;
	uint32_t mbufs;
	uint32_t mbuf_size; /* with the headroom, as in testpmd */
	/* Each is a list of words, or "none". */
	char rss[64];
	char rx_offloads[64];
	char tx_offloads[64];
	const char *steering; /* "rte_flow" if the port steers by QPN, or else "software" */
};

/* No field changes once a device is open on the link. */
struct uroce_link {
	const struct uroce_link_ops *ops;
	const char *driver;   /* the name that users see */
	uint8_t mac[6];	      /* if all zeros, the device makes a MAC from its address */
	bool any_mac;	      /* the device accepts frames for any MAC, as from a recording */
	bool flushes_cheaply; /* `flush` makes no system call, and writes to no hardware */
	uint32_t mtu;	      /* the longest IP packet that the link really carries */
	uint32_t capacity;    /* frames that one queue may have in flight without loss */
	int numa_node;	      /* -1 if unknown */
	unsigned int queue_count;
	struct uroce_link_queue **queues;
	const struct uroce_stats_provider *stats; /* the driver's own group of counters, or NULL */
	const struct uroce_link_port *port;	  /* NULL unless the link is on a DPDK port */
	/*
	 * Frames to other hosts cross a network that drops them when it is congested. Senders then
	 * back off on loss, and two uroce ends resend only what was lost.
	 */
	bool may_drop;

	/* What a link to other uroce devices can offer beyond a wire. All are false on a NIC. */

	/* Every unicast address is the device's own. */
	bool any_addr;
	/* The device receives its own multicast frames from the link. */
	bool loops_multicast;
	/*
	 * Every peer is uroce, and may be off its CPU. So a responder may queue a request that it
	 * can't execute yet, and says so with an ACK whose credit count is 0.
	 */
	bool queues_requests;
	/*
	 * Where a peer that does not answer might be, to end the sentence "It may be ...". The hint
	 * may be NULL only without `procs`. Keep it under 48 bytes, since telemetry cuts the
	 * sentence at 127.
	 */
	const char *absent_peer_hint;

	/* See uroce_sharing.h. Each is NULL if the link lacks that capability. */
	struct uroce_link_procs *procs;
	struct uroce_link_listeners *listeners;
	struct uroce_link_multicast *multicast;
	struct uroce_link_audit *audit;
	struct uroce_link_lossless *lossless;
	struct uroce_link_shm *shm;
	struct uroce_link_wakeups *wakeups;
	/*
	 * If not 0, the frames that have `is_remote` leave through an uplink, which has this
	 * `capacity`. The capabilities above then hold only for the device's own addresses.
	 */
	uint32_t uplink_capacity;
	/* A descriptor shows only some of the frames that arrive, so the engine sleeps only
	 * briefly. */
	bool must_poll;
	/* The link is the host's stack, or with `uplink_capacity`, its uplink is. */
	struct uroce_link_host_stack *host_stack;
	/* NULL: other processes share no XRC domain with this one. */
	struct uroce_link_xrc *xrc;
};

struct uroce_link_ops {
	/*
	 * The first engine's owner calls `status` ten times a second, while no frame of a link with
	 * one queue is lent. So a driver may do its periodic work here.
	 */
	struct uroce_link_status (*status)(struct uroce_link *link);
	/* Any thread may call `losses`, and several at once. Neither call may take long. */
	struct uroce_link_losses (*losses)(struct uroce_link *link);
	/*
	 * Frees the link, and any frames not yet sent. No frame is lent, and no call is under way.
	 */
	void (*close)(struct uroce_link *link);
};

#ifdef __cplusplus
}
#endif
