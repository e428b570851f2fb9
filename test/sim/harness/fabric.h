/* SPDX-License-Identifier: BSD-3-Clause */
/* A switch, each of whose ports is the product's bottleneck, and the links of its hosts. */
#pragma once

#include <sys/queue.h>

#include "link/bottleneck.h"

#define FABRIC_HOSTS 9
#define FABRIC_MTU 1200
#define FABRIC_DELAY_NS 2000

struct fabric_fifo {
	STAILQ_HEAD(, fabric_frame) frames;
	uint32_t bytes;
};

struct fabric_host {
	struct uroce_link_queue queue;
	struct uroce_link_queue *queues[1];
	struct uroce_link link;
	struct fabric *fabric;
	struct fabric_frame *reserved[UROCE_MAX_BURST];
	unsigned int reserved_count;
	bool was_refused;      /* its latest step found the ring full */
	struct fabric_fifo up; /* on the link to the switch */
	double up_free;	       /* when the last frame has left, in ns */
	struct bottleneck port;
	_Atomic uint64_t port_free_at;
	struct bottleneck_frames down; /* on the link back */
	uint64_t forwarded;	       /* bytes from this host, as they take up a link */
	uint64_t sent_data;	       /* frames of the full MTU */
};

struct fabric {
	uint32_t mbps;
	uint32_t buffer; /* bytes that a port's queue holds */
	bool marks;	 /* at the default depths */
	/* If not 0, all links have this speed, and `mbps` is left to a device's own bottleneck. */
	uint32_t fast_mbps;
	bool may_drop[FABRIC_HOSTS]; /* what each host's link says */
	unsigned int jitter_ns;	     /* the most by which a frame is late at the switch */
	unsigned int loss_ppm;	     /* at random, besides what a full queue drops */
	uint64_t seed;

	uint64_t now;
	uint64_t dropped;
	uint32_t longest_queue; /* since the test last cleared it */
	struct fabric_host hosts[FABRIC_HOSTS];
	struct fabric_fifo spare;
};

/* The caller has set the fields up to `seed`, and zeroed the rest. */
void fabric_init(struct fabric *fabric);
void fabric_free(struct fabric *fabric);
/* Moves the clock, and the frames with it. */
void fabric_advance(struct fabric *fabric, uint64_t ns);
/* The bytes in the switch's queue for the host. */
uint32_t fabric_queued(const struct fabric_host *host);
/* Whether a frame has arrived for the host, or its full transmit ring has room again. */
bool fabric_host_has_work(const struct fabric_host *host);
