/* SPDX-License-Identifier: BSD-3-Clause */
/* The fake link: two ports, and a lane from each to the other that logs and impairs frames. */
#pragma once

#include <sys/queue.h>

#include "packet.h"
#include "uroce_link.h"

#define SIM_MAX_ENGINES 4
#define SIM_UNLIMITED UINT32_MAX

/* A frame that a device sent. */
struct sim_record {
	uint64_t time;
	bool is_roce;
	struct sim_packet packet;
	uint32_t length;
	uint8_t data[];
};

struct sim_lane {
	/* Impairments, which act on a frame after it is logged. */
	bool cut;
	unsigned int loss, duplication, reordering; /* percent */
	uint64_t seed;
	uint32_t longest;   /* longer frames are lost; 0: no limit */
	uint64_t drop_mask; /* bit N: the RoCE frame that is logged at index N */

	struct sim_record **log; /* RoCE frames */
	unsigned int count;
	struct sim_record **others; /* ARP, neighbour discovery and echo */
	unsigned int other_count;
	unsigned int lost, duplicated, reordered;

	struct sim_port *to;
	const struct sim_record *delayed; /* a reordered frame, until another overtakes it */
};

STAILQ_HEAD(sim_buffers, sim_buffer);

struct sim_queue {
	struct uroce_link_queue queue;
	struct sim_port *port;
	struct sim_buffers arrived;
	struct sim_record *reserved[1024];
	unsigned int reserved_count;
};

/* What passed through a port, for comparison with the device's counters. */
struct sim_tally {
	uint64_t delivered, sent_roce, sent_roce_bytes, sent_other;
	long lent;
};

struct sim_port {
	/* A test may set the fields of this group at any time. */
	uint32_t room;	     /* frames that it accepts before back-pressure */
	uint32_t refusals;   /* how many of the next frames a flush discards */
	bool corrupted;	     /* a wrapper damages frames, so log them as `others`, unparsed */
	bool backlogged;     /* a flush keeps its frames */
	unsigned int queue;  /* the queue at which frames arrive */
	bool spread;	     /* choose that queue by UDP source port, as RSS does */
	bool marking;	     /* RoCE frames arrive with an ECN mark */
	bool had_bottleneck; /* so its CNPs may give a rate, and it may read in pieces */
	uint8_t poison;	     /* the byte that fills a newly reserved frame */
	struct uroce_link_status status;
	struct uroce_link_losses losses;

	struct uroce_link link;
	struct sim_lane out;
	struct sim_tally tally;
	bool closed;
	const uint64_t *now;
	struct sim_queue queues[SIM_MAX_ENGINES];
	struct uroce_link_queue *queue_list[SIM_MAX_ENGINES];
};

void sim_port_init(struct sim_port *port, struct sim_port *peer, unsigned int queue_count,
		   const uint64_t *now);
void sim_port_free(struct sim_port *port);
void sim_port_deliver(struct sim_port *port, const uint8_t *data, uint32_t length);
/* Delivers the lane's delayed frame. Returns whether there was one. */
bool sim_lane_drain(struct sim_lane *lane);
void sim_lane_clear(struct sim_lane *lane);
