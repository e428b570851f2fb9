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
struct replay_notes {
	char command[128];
	uint32_t qpn, key; /* these three only for the program `traffic` */
	uint64_t va;
	unsigned int lost; /* the frame that did not reach it, from 1 on */
};

struct replay {
	const char *name;
	enum replay_side side;
	struct replay_notes notes[2];
	struct sim *sim;
	struct sim_node *node;
	unsigned int matched; /* frames that the device has sent, as recorded */
	/* The program that ran there. This is called when a recorded frame has not been sent. */
	void (*act)(struct replay *replay, const struct sim_packet *awaited);
	/* And this before a frame arrives. */
	void (*expect)(struct replay *replay, const struct sim_packet *coming);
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
