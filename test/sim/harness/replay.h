/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A device takes one side's part in a capture of two rxe devices. It gets the other side's frames,
 * and must send its own side's, byte for byte, and end with that side's counters. replay.c lists
 * what may differ.
 */
#pragma once

#include "sim.h"

enum replay_side {
	REPLAY_CLIENT, /* or requester: node a */
	REPLAY_SERVER,
};

/* What NAME.counters.txt says of one side. */
struct replay_info {
	char command[128];
	uint32_t qpn, key; /* with `va`, only for the program `traffic` */
	uint64_t va;
	unsigned int lost; /* which incoming frame it lost, counted from 1 */
};

struct replay {
	const char *name;
	enum replay_side side;
	struct replay_info info[2];
	struct sim *sim;
	struct sim_node *node;
	unsigned int matched; /* frames that the device has sent, as recorded */
	/* Plays the recorded program. Called when the device has not yet sent `awaited`. */
	void (*before_send)(struct replay *replay, const struct sim_packet *awaited);
	/* Called before `coming` is delivered to the device. */
	void (*before_arrival)(struct replay *replay, const struct sim_packet *coming);
	/* The CM's communication id and transaction id, in the capture and in this run. */
	struct {
		uint64_t recorded, ours;
	} id, transaction;
};

/* Fills in the rest from `name` and `side`. The device has no QP yet. */
void replay_open(void **state, struct replay *replay);
/* Gives the node's buffer a new address. */
void replay_move_buffer(struct replay *replay, uint64_t iova);
void replay_run(struct replay *replay);
/* The transport headers and payload of a frame, counted from 0. */
struct sim_packet replay_packet(const struct replay *replay, unsigned int index);
