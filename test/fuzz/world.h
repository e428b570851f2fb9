/* SPDX-License-Identifier: BSD-3-Clause */
/* The simulation's two devices, and the steps that act on their link. Node b is under test. */
#pragma once

#include "fuzz.h"
#include "sim.h"

extern struct sim *sim;

void world_open(const struct sim_config *config);
/* Checks that each frame was counted once, and that nothing leaks. */
void world_close(void);
/* Checks only for leaks. */
void world_discard(void);
/* Chooses a node, mostly b. */
struct sim_node *take_node(void);

/* Perhaps damages the frame, usually mends its lengths and sums, and gives it to b. */
void deliver(struct sim_bytes *frame);
/* Steps. */
void world_check_counters(void);
void pass_time(void);
void impair_link(void);
/* Gives a node a bottleneck, or other parameters of DCQCN. */
void stage_congestion(void);
/* Delivers the frames that wait in them, so that every frame is counted. */
void world_end_bottlenecks(void);
/* Delivers again one of the latest frames that node a sent. */
void redeliver_frame(void);
