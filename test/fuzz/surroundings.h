/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Stand-ins for what the application's code needs from its host. The linker gives that code the
 * simulation's clock and a small machine. Where it would wait for an lcore, the fuzzer's one thread
 * steps the engines instead.
 */
#pragma once

#include "world.h"

/* A few steps of every engine, with `ns` passing. Unlike sim_settle, it ends while flows run. */
void run_briefly(uint64_t ns);

/* Lets the last `count` nodes have flows, and listen for them. */
void open_flows(unsigned int count);
void close_flows(void);

/* Creates an empty directory. scratch_remove deletes it with its contents. */
const char *scratch_create(void);
void scratch_remove(void);

/* Fails unless the text is one JSON value, and returns that. */
struct json_t *parse_reply(const char *text);
