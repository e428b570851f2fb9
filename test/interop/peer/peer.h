/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One side of an interoperation test. The scenarios are written once, in the vocabulary of
 * libibverbs, and linked with a back end for each implementation. Any failure ends the process.
 */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

#define PEER_PORT 7174
#define PEER_QUEUE_DEPTH 160
#define PEER_PIECES 3
#define PEER_RD_ATOMIC 4
/* The first PSN of QPs that are connected without the CM. It soon wraps. */
#define PEER_FIRST_PSN 0xfffff0
/* The Q_Key that Linux gives out through SIDR. */
#define PEER_QKEY 0x01234567
#define PEER_HOP_LIMIT 64
/* The code for 10.24 ms. */
#define PEER_RNR_TIMER 20
#define PEER_RETRY 7
#define PEER_ACCESS                                                                                \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |               \
	 IBV_ACCESS_REMOTE_ATOMIC)

/* Flush, with the values of libibverbs. Debian 12's headers lack it. */
#define PEER_WC_FLUSH 8
#define PEER_FLUSH_GLOBAL 1
#define PEER_FLUSH_PERSISTENT 2
#define PEER_FLUSH_RANGE 0
#define PEER_FLUSH_MR 1
/* The access flags that allow these placement types. */
#define PEER_FLUSH_ACCESS(types) ((types) << 8)

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

struct options {
	char **scenarios; /* ends with NULL */
	const char *addr; /* ours */
	const char *peer;
	uint32_t link_mtu;
	uint8_t ack_timeout;
	bool connects;
	bool requester;
	bool disconnects;
	bool lossy;
};

/* Travels as private data. Both sides run on one machine, so byte order is no concern. */
struct region {
	uint64_t addr;
	uint32_t key;
};

enum queue {
	SEND_QUEUE,
	RECV_QUEUE,
	QUEUE_COUNT
};

/* A QP with a CQ for each queue. */
struct qp;

struct qp_plan {
	enum ibv_qp_type type;
	uint8_t traffic_class;
	bool shared_receives; /* in the process's one SRQ */
	bool atomic_write;
	bool flush;
};

struct flush {
	uint32_t offset, length;
	uint8_t type, level;
};

static inline unsigned int access_of(const struct qp_plan *plan)
{
	return PEER_ACCESS |
	       (plan->flush ? PEER_FLUSH_ACCESS(PEER_FLUSH_GLOBAL | PEER_FLUSH_PERSISTENT) : 0);
}

/* Where a UD QP's sends go. */
struct destination {
	union ibv_gid gid;
	uint32_t qpn;
	uint32_t qkey;
};

/* main.c */

void fail(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));
/* Names the current activity for a failure's message, and restarts the timeout. */
void set_activity(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* For calls that return 0 or an errno of either sign. */
void must(int result, const char *call);
#define MUST(call) must(call, #call)
/* The body of every wait loop: lets the back end work, and fails after the timeout. */
void wait_a_little(void);
union ibv_gid gid_of(const char *addr);
bool is_ipv6(const char *addr);

/* scenarios.c */

void run_scenarios(const struct options *options);

/* The back end: its device and the connection that the CM makes, in order of use. */

/* Returns how many of the arguments the back end consumed. */
int backend_init(int argc, char **argv);
/* Prints a line of "SCENARIO REASON" for each scenario that the device can't run. */
void backend_print_lacks(void);
void backend_open(const struct options *chosen);
void backend_listen(void);
/* Registers the memory, and makes a QP that takes receives. Returns the memory's key. */
uint32_t backend_prepare(void *memory, size_t length, struct qp **qp);
/* Connects or accepts. Returns 0, or the reason of a reject. */
int backend_establish(const struct region *ours, struct region *theirs);
uint32_t backend_path_mtu(void);
uint64_t backend_counter(const char *name);
/* Steps the device, if it needs that. Returns whether it did any work. */
bool backend_progress(void);
void backend_disconnect(void);
void backend_await_disconnect(void);
/* Undoes backend_prepare. */
void backend_release(void);
/* Prints the counters that the process takes with it, as lines of "NAME VALUE". */
void backend_close(void);

/* The back end's SIDR. Each side gives a word of private data, and gets the other's. */

void backend_sidr_listen(void);
uint32_t backend_sidr_answer(struct qp *qp, uint32_t word);
/* Fills in the QPN and the Q_Key. */
uint32_t backend_sidr_ask(struct destination *destination, uint32_t word);

/* The back end's QPs. */

/* A UD QP is ready at once. */
struct qp *backend_create_qp(const struct qp_plan *plan);
uint32_t backend_qp_number(const struct qp *qp);
void backend_connect_qp(struct qp *qp, uint32_t peer_qpn);
void backend_set_destination(struct qp *qp, const struct destination *destination);
void backend_attach(struct qp *qp, const char *group);
void backend_detach(struct qp *qp, const char *group);
/* An atomic write stores `wr.atomic.swap`. */
void backend_post_send(struct qp *qp, struct ibv_send_wr *wr);
void backend_post_flush(struct qp *qp, const struct region *region, const struct flush *flush);
void backend_post_recv(struct qp *qp, struct ibv_recv_wr *wr);
bool backend_poll(struct qp *qp, enum queue queue, struct ibv_wc *wc);
void backend_destroy_qp(struct qp *qp);

/* The back end's one further region. */

/* Returns the key, or 0 if the device refuses `access` for this memory. */
uint32_t backend_register(void *memory, size_t length, uint64_t iova, unsigned int access);
void backend_deregister(void);

/* The back end's one memory window. */

void backend_create_window(enum ibv_mw_type type);
/* Posts the request, and returns the key that the window will have. */
uint32_t backend_bind_window(struct qp *qp, uint64_t addr, uint64_t length, unsigned int access);
void backend_destroy_window(void);
