/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a driver gives a device: Ethernet frames in bursts, in buffers that the driver lends.
 * A link has one queue for each engine, and only that engine's holder uses it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "uroce_sharing.h"
#include "uroce_stats.h"

#define UROCE_MAX_BURST 128
/* A reservation has at least this much room, however short its frame. */
#define UROCE_MIN_FRAME_ROOM 80

struct uroce_frame {
	uint8_t *data;
	uint32_t length;
	uint32_t mark; /* the device's own; a driver gives 0, or the value below */
	void *handle;  /* the driver's own */
};

/* A copy of a multicast frame that another process counts for the shared device. */
#define UROCE_FRAME_COUNTED 1

/* The QPs that a frame goes between. Both are 0 if it is not RoCE. */
struct uroce_qpn_pair {
	uint32_t dest_qpn; /* on a shared device, QP1's has a seat too */
	uint32_t source_qpn : 24;
	uint32_t reliable : 1; /* its sender times out, so it may wait for room for ever */
};

struct uroce_flush_result {
	uint32_t backlog; /* frames that wait for the next flush */
	uint32_t refused; /* frames that will never leave */
	uint64_t wait_ns; /* it holds frames back, and wants a flush after this long; or 0 */
};

struct uroce_link_queue {
	const struct uroce_link_queue_ops *ops;
	/*
	 * A driver that wraps another sets this to the inner queue while it has nothing to do, and
	 * is then left out, from the engine's next step on. Any thread may clear it. Use __atomic
	 * builtins.
	 */
	struct uroce_link_queue *shortcut;
	void *slab; /* the engine's counters, set by the device in the outermost queue */
};

struct uroce_link_queue_ops {
	/* Lends received frames until they are released, through any queue of the link. */
	unsigned int (*receive)(struct uroce_link_queue *queue, struct uroce_frame *frames,
				unsigned int max);
	void (*release)(struct uroce_link_queue *queue, const struct uroce_frame *frames,
			unsigned int count);
	/*
	 * Room for a frame of `length` bytes, which the link's MTU allows. NULL is
	 * back-pressure. Nothing leaves before the flush.
	 */
	uint8_t *(*reserve)(struct uroce_link_queue *queue, struct uroce_qpn_pair ends,
			    uint32_t length);
	/* Takes back the latest reservation. */
	void (*cancel)(struct uroce_link_queue *queue);
	struct uroce_flush_result (*flush)(struct uroce_link_queue *queue);
	/* A descriptor that is readable when frames wait, or one of the values below. Asked before
	 * each sleep. */
	int (*descriptor)(struct uroce_link_queue *queue);
};

enum {
	UROCE_LINK_MUST_POLL = -1,
	UROCE_LINK_NEVER_RECEIVES = -2,
	UROCE_LINK_HAS_FRAMES = -3,
};

struct uroce_link_status {
	bool up;
	uint32_t speed; /* Mb/s, or 0 if unknown */
};

/* What the port lost before the device saw it. Neither ever falls. */
struct uroce_link_losses {
	uint64_t missed;
	uint64_t no_buffer;
};

struct uroce_link {
	const struct uroce_link_ops *ops;
	const char *driver;
	uint8_t mac[6];	      /* all zeros if the port has none */
	bool any_mac;	      /* frames were recorded for another adapter, so take them all */
	bool flushes_cheaply; /* with no system call and no device to tell */
	uint32_t mtu;	      /* the longest IP packet that it really carries */
	uint32_t capacity;    /* frames that one queue may have on their way without loss */
	int numa_node;	      /* -1 if unknown */
	unsigned int queue_count;
	struct uroce_link_queue **queues;
	const struct uroce_stats_provider *stats; /* its own group of counters, or NULL */

	/* What a link to other uroce devices can offer beyond a wire. All are false on a NIC. */
	bool any_addr;	      /* every unicast address is the device's own */
	bool loops_multicast; /* the device receives its own multicast frames from the link */
	/*
	 * Every peer is uroce, and may be off its CPU. So a responder may queue a request that it
	 * can't execute yet, and says so with an ACK whose credit count is 0.
	 */
	bool queues_requests;
	/* `reserve` fails for as long as one peer does not read, so the ACK timeout runs meanwhile.
	 */
	bool blocks_per_peer;
	/*
	 * Where a peer that does not answer might be, to end the sentence "It may be ...". It may
	 * be NULL only without `procs`. Keep it under 48 bytes, since telemetry cuts the sentence
	 * at 127.
	 */
	const char *absent_peer_hint;

	/* See uroce_sharing.h. Each is NULL if the link lacks that capability. */
	struct uroce_link_procs *procs;
	struct uroce_link_listeners *listeners;
	struct uroce_link_multicast *multicast;
	struct uroce_link_audit *audit;
};

struct uroce_link_ops {
	/* Called by the first engine, ten times a second. */
	struct uroce_link_status (*status)(struct uroce_link *link);
	/* Called from any thread. */
	struct uroce_link_losses (*losses)(struct uroce_link *link);
	void (*close)(struct uroce_link *link);
};
