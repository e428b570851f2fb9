/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One end of an interoperation test. The scenarios are written once, in the vocabulary of
 * libibverbs, and linked with a back end for each implementation. Any failure ends the process.
 */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

#define PEER_PORT 7174
#define PEER_QUEUE_DEPTH 4
#define PEER_PIECES 3
#define PEER_RD_ATOMIC 4
/* 8.6 s, so that a starved emulator draws no retransmission. */
#define PEER_ACK_TIMEOUT 21
/* 10.24 ms */
#define PEER_RNR_TIMER 20
#define PEER_RETRY 7
#define PEER_ACCESS                                                                                \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |               \
	 IBV_ACCESS_REMOTE_ATOMIC)

struct options {
	const char *scenario;
	const char *addr;    /* ours */
	const char *connect; /* the other end's; NULL to listen */
	uint32_t link_mtu;
	bool requester;
	bool disconnects;
};

/* Travels as private data. Both ends run on one machine, so byte order is no concern. */
struct region {
	uint64_t addr;
	uint32_t key;
};

enum queue {
	SEND_QUEUE,
	RECV_QUEUE,
	QUEUE_COUNT
};

/* main.c */

void fail(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));
/* Names what is under way, for the message of a failure. */
void doing(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* For calls that return 0 or an errno of either sign. */
void must(int result, const char *call);
#define MUST(call) must(call, #call)
/* One turn of any wait: lets the back end work, and fails past the deadline. */
void wait_a_little(void);

/* scenarios.c */

void run_scenario(const struct options *options);

/* The back end, in order of use. */

/* Returns how many of the arguments were its own. */
int backend_init(int argc, char **argv);
void backend_open(const struct options *chosen);
void backend_listen(void);
/* Registers the memory, and makes a QP that takes receives. Returns the memory's key. */
uint32_t backend_create_qp(void *memory, size_t length);
/* Connects or accepts. Returns 0, or the reason of a reject. */
int backend_establish(const struct region *ours, struct region *theirs);
uint32_t backend_path_mtu(void);
void backend_post_send(struct ibv_send_wr *wr);
void backend_post_recv(struct ibv_recv_wr *wr);
bool backend_poll(enum queue queue, struct ibv_wc *wc);
uint64_t backend_counter(const char *name);
/* Returns whether it did anything. */
bool backend_progress(void);
void backend_disconnect(void);
void backend_await_disconnect(void);
void backend_destroy_qp(void);
/* Prints the counters that the process takes with it, as lines of "NAME VALUE". */
void backend_close(void);
