/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the application's code finds around it. The linker gives it the simulation's clock and a
 * small machine, and where it would wait for an lcore, the one thread steps the engines instead.
 */
#pragma once

#include "world.h"

/* A few steps of every engine, with `ns` passing. Unlike sim_settle, it ends while flows run. */
void run_briefly(uint64_t ns);

/* Lets the last `count` nodes have flows, and listen for them. */
void open_flows(unsigned int count);
void close_flows(void);

/* A new, empty directory. Removing it takes what it holds along. */
const char *scratch_create(void);
void scratch_remove(void);

/* Fails unless the text is one JSON value, and returns that. */
struct json_t *parse_reply(const char *text);
