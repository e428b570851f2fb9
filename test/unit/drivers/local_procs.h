/* SPDX-License-Identifier: BSD-3-Clause */
/* Links on one runtime directory. Each stands for a process: its locks and FIFOs are its own. */
#pragma once

#include <errno.h>

#include "../../../drivers/local/local.h"
#include "link/counter.h"
#include "runner.h"
#include "stats/slab.h"

#define assert_ok(call) assert_int_equal(call, 0)

struct tenant {
	struct uroce_link *link; /* NULL once it has gone */
	struct uroce_link_queue *queue;
	unsigned int proc_slot;
	unsigned int peer_exits;
	unsigned int departed; /* the latest seat */
	stats_slot slab[CNT_SLOTS];
};

extern char directory[];
extern struct uroce_local_rundir *home;
/* These three have seats at a test's start. */
extern struct tenant a, b, c;

int seated_setup(void **state);
int seated_teardown(void **state);
#define seated_test(function)                                                                      \
	cmocka_unit_test_setup_teardown(function, seated_setup, seated_teardown)

void arrive(struct tenant *tenant);
void leave(struct tenant *tenant);
/* As a kill would: the kernel takes back its descriptors, and nothing else happens. */
void die(struct tenant *tenant);

struct uroce_qpn_pair towards(unsigned int proc_slot, bool reliable);
/* A frame whose bytes follow from its number. False on back-pressure. */
bool put(struct tenant *from, struct uroce_qpn_pair ends, uint32_t number, uint32_t length);
/* Returns the frames that were refused. */
uint32_t flush(struct tenant *tenant);
/* One short reliable frame, flushed. */
void send_to(struct tenant *from, unsigned int proc_slot, uint32_t number);
/* Reliable frames of the greatest length, numbered from 0, until there is no room. */
uint32_t fill(struct tenant *from, unsigned int proc_slot);

#define SHORT_FRAME 64
void assert_frame(const struct uroce_frame *frame, uint32_t number, uint32_t length);
/* Takes the next frame. */
void assert_receives(struct tenant *tenant, uint32_t number, uint32_t length);
/* Also lets it hear of the others' ends. */
void assert_quiet(struct tenant *tenant);
