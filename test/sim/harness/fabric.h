/* SPDX-License-Identifier: BSD-3-Clause */
/* A switch that marks ECN, and the links of its hosts. All links have one rate and one delay. */
#pragma once

#include <sys/queue.h>

#include "uroce_link.h"

#define FABRIC_HOSTS 9
#define FABRIC_MTU 1200
#define FABRIC_DELAY_NS 2000
/* RED, as the DCQCN paper sets it: 1% of packets are marked at the top, and all above it. */
#define RED_MIN_BYTES 5000
#define RED_MAX_BYTES 200000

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
	bool was_refused; /* its latest step found the ring full */
	/* On the link to the switch; in the switch's queue for this host; on the link back. */
	struct fabric_fifo up, queued, down;
	double up_free, down_free; /* when the last frame has left, in ns */
	uint64_t forwarded;	   /* bytes from this host, as they take up a link */
	uint64_t sent_data;	   /* frames of the full MTU */
};

struct fabric {
	uint32_t mbps;
	uint32_t buffer; /* bytes that a port's queue holds */
	bool marks;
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
/* Whether a frame has arrived for the host, or its full transmit ring has room again. */
bool fabric_host_has_work(const struct fabric_host *host);
