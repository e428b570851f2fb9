/* SPDX-License-Identifier: BSD-3-Clause */
/* Eight devices that send to a ninth as fast as they may, through one port of a switch. */
#pragma once

#include <stdio.h>

#include "fabric.h"
#include "transport/congestion/cc_params.h"
#include "uroce.h"

#define SENDERS (FABRIC_HOSTS - 1)
#define INCAST_MTU 1024
#define INCAST_MESSAGE 0x10000

struct incast_node {
	struct fabric_host *host;
	uint64_t skew; /* of its clock, so that the devices' timers don't tick together */
	struct uroce_clock clock;
	struct uroce_device *device;
	struct uroce_engine *engine;
	struct uroce_pd *pd;
	struct uroce_mr *mr;
	struct uroce_cq *cq;
	uint64_t wakes_at;
	uint8_t buffer[INCAST_MESSAGE];
};

struct incast_flow {
	bool on;
	unsigned int posted;
	uint64_t completed;
	struct incast_node *requester, *responder;
	struct uroce_qp *qp, *peer_qp;
};

struct incast {
	struct fabric fabric;
	enum uroce_wr_opcode opcode; /* the senders write, or the receiver reads */
	FILE *series;		     /* or NULL */
	struct incast_node nodes[FABRIC_HOSTS];
	struct incast_flow flows[SENDERS];
};

/* What incast_run measured, over the flows that are on. */
struct incast_result {
	double use;	       /* of the port, from 0 to 1 */
	double goodput;	       /* the same for completed messages alone, with their headers */
	double resent;	       /* the part of the data packets that completed nothing */
	double spread;	       /* by how much the fastest is ahead of the slowest: 0.1 is 10% */
	double goodput_spread; /* the same for completed messages */
	uint32_t mean_queue, longest_queue; /* bytes */
};

struct incast *incast_open(const struct fabric *settings, enum uroce_wr_opcode opcode);
/* Frees everything. Unless a link `may_drop`, no packet may have been lost or retransmitted. */
void incast_close(struct incast *incast);
/* Sets DCQCN's parameters on every device. */
void incast_set_cc(struct incast *incast, const struct cc_params *params);
uint64_t incast_counter(const struct incast_node *node, const char *name);
/* From now on, writes the queue and each sender's rate to a CSV file. */
void incast_record(struct incast *incast, const char *path);
/* The first `count` flows are on from now, and the others off. */
void incast_set_flows(struct incast *incast, unsigned int count);
/* Runs for the time that the port needs to send `megabytes`. */
struct incast_result incast_run(struct incast *incast, unsigned int megabytes);
