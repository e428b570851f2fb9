/* SPDX-License-Identifier: BSD-3-Clause */
/* Links on one runtime directory. Each stands for a process, with its own locks and FIFO. */
#pragma once

#include <errno.h>

#include "../../../drivers/local/local.h"
#include "runner.h"
#include "stats/counters.h"
#include "stats/slab.h"

#define assert_ok(call) assert_int_equal(call, 0)

struct proc {
	struct uroce_link *link; /* NULL once the process has exited */
	struct uroce_link_queue *queue;
	unsigned int slot;
	unsigned int peer_exits;
	unsigned int exited_slot; /* of the latest peer that exited */
	stats_slot slab[CNT_SLOTS];
};

extern char directory[];
extern struct uroce_local_rundir *rundir;
/* These three run at the start of each test, in slots 1 to 3. */
extern struct proc a, b, c;

int procs_setup(void **state);
int procs_teardown(void **state);
#define procs_test(function) cmocka_unit_test_setup_teardown(function, procs_setup, procs_teardown)

void proc_start(struct proc *proc);
void proc_exit(struct proc *proc);
/* As with SIGKILL, the process's descriptors close, and nothing else happens. */
void proc_kill(struct proc *proc);

struct uroce_qpn_pair qpns_to(unsigned int slot, bool reliable);
/* Reserves a frame whose bytes follow from its number. Returns false on back-pressure. */
bool put_numbered(struct proc *from, struct uroce_qpn_pair qpns, uint32_t number, uint32_t length);
/* Returns the frames that were refused. */
uint32_t flush(struct proc *proc);
/* Sends and flushes one short reliable frame. */
void send_to(struct proc *from, unsigned int slot, uint32_t number);
/* Sends reliable frames of the greatest length, numbered from 0, until there is no room. */
uint32_t fill_stream(struct proc *from, unsigned int slot);

#define SHORT_FRAME 64
void assert_frame(const struct uroce_frame *frame, uint32_t number, uint32_t length);
/* Receives and releases the next frame. */
void assert_receives(struct proc *proc, uint32_t number, uint32_t length);
/* Also lets the process find the peers that have exited. */
void assert_quiet(struct proc *proc);
