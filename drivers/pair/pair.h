/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The state of a pair. Each receiving engine has one ring for each lane, and each sending engine
 * keeps to one lane. With up to four engines every sender has a lane of its own, so the rings have
 * one producer. With more, a port has too few queues for that, and senders share lanes.
 */
#pragma once

#include "link/dpdk/dpdk_port.h"
#include "uroce_pair.h"

#define MAX_RECEIVERS DPDK_RING_PORT_MAX_QUEUES
#define MAX_LANES 4

/* The rings that one engine polls, and the doorbell that wakes the engine. */
struct receiver {
	_Alignas(RTE_CACHE_LINE_SIZE) atomic_bool armed; /* the engine sleeps, or has slept */
	int doorbell;					 /* an eventfd, or -1 */
	struct rte_ring *rings[MAX_LANES];
	void *const *entries[MAX_LANES]; /* where each ring stores its entries; only to prefetch */
};

struct pair_end {
	struct uroce_link link;
	struct pair *pair;
	struct dpdk_port port;
	struct receiver receivers[MAX_RECEIVERS]; /* by engine */
};

/* Freed with its last link, because either link may hold mbufs of the other's pool. */
struct pair {
	unsigned int engines;	     /* of each link */
	unsigned int receiver_count; /* the first engines; any further ones only send */
	unsigned int lane_count;
	uint16_t rx_descriptors;
	uint32_t ring_size;
	unsigned int opened_count; /* ends that have had a port */
	unsigned int open_count;   /* links not yet closed */
	struct pair_end ends[2];
};

static inline struct pair_end *pair_other_end(const struct pair_end *end)
{
	struct pair_end *ends = end->pair->ends;

	return end == &ends[0] ? &ends[1] : &ends[0];
}

/* The number of the port queue for a receiver's ring, the same at both ports. */
static inline uint16_t pair_port_queue(unsigned int receiver_count, unsigned int lane,
				       unsigned int engine)
{
	return lane * receiver_count + engine;
}

/* queue.c */
/* Returns NULL if EAL has no memory. */
struct uroce_link_queue *pair_queue_create(struct pair_end *end, unsigned int index);
void pair_queue_destroy(struct uroce_link_queue *link_queue);
