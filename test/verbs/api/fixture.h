/* SPDX-License-Identifier: BSD-3-Clause */
/* The helpers of the verbs tests. They use only libibverbs: test_api.py adds uroce-run. */
#pragma once

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runner.h"

#define BUFFER (UINT32_C(1) << 20)
#define GRH 40
#define DEPTH 64
#define INLINE 64
#define QKEY 0x1badcafe
#define GID_INDEX 1
#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)
#define ALL_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND | REMOTE_ACCESS)
/* The limit on every wait, which only a failing test reaches. */
#define TIMEOUT_NS (20 * SECONDS)
#define TIMEOUT_MS ((int)(TIMEOUT_NS / MS))

#define assert_ok(call) assert_int_equal(call, 0)
/* For the verbs that return NULL or -1, and set errno. */
#define assert_fails(call, result, error)                                                          \
	do {                                                                                       \
		errno = 0;                                                                         \
		assert_true((call) == (result));                                                   \
		assert_int_equal(errno, error);                                                    \
	} while (0)

/* What an endpoint tells its peer before they connect. */
struct endpoint_info {
	uint64_t addr;
	uint32_t key;
	uint32_t qpn;
};

/* A context with one QP. Its buffer starts with the pattern of `seed`. */
struct endpoint {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *send_cq, *recv_cq;
	struct ibv_srq *srq; /* for the next QP, or NULL */
	struct ibv_qp *qp;
	struct ibv_ah *ah;
	struct ibv_mr *mr;
	uint8_t *buffer;
	uint8_t seed;
	uint8_t timeout, rnr_retry; /* for the next connection */
	struct endpoint_info peer;
};

struct pair {
	struct endpoint a, b;
};

/* endpoints.c */

uint64_t now(void);
/* Returns `full` under pytest's --full, and otherwise `brief`. */
unsigned int short_or_full(unsigned int brief, unsigned int full);
void *map_pages(size_t length);
/* The device that this process opens, and the one that it connects to. Both start as 0. */
extern unsigned int own_device, peer_device;
struct ibv_context *open_device(void);
struct ibv_ah_attr local_path(struct ibv_context *context);
struct ibv_qp_init_attr_ex qp_init_for(const struct endpoint *ep, enum ibv_qp_type type);
void endpoint_open(struct endpoint *ep, enum ibv_qp_type type, uint8_t seed);
/* Replaces the endpoint's QP with a new, unconnected one. */
void endpoint_renew(struct endpoint *ep, enum ibv_qp_type type);
struct endpoint_info endpoint_info(const struct endpoint *ep);
void endpoint_connect(struct endpoint *ep, struct endpoint_info peer);
void endpoint_connect_by(struct endpoint *ep, struct endpoint_info peer, struct ibv_ah_attr path);
void endpoint_close(struct endpoint *ep);
enum ibv_qp_state state_of(struct ibv_qp *qp);
void set_state(struct ibv_qp *qp, enum ibv_qp_state state);

/* Gives both endpoints new QPs, connects those, and refills the buffers. */
void pair_reconnect(struct pair *pair, enum ibv_qp_type type);
int pair_setup(void **state);
int pair_teardown(void **state);
#define pair_test(function) cmocka_unit_test_setup_teardown(function, pair_setup, pair_teardown)

/* requests.c */

void fill_pattern(uint8_t *bytes, uint8_t seed, size_t length);
bool has_pattern(const uint8_t *bytes, uint8_t seed, size_t offset, size_t length);
struct ibv_sge sge_of(const struct endpoint *ep, uint32_t offset, uint32_t length);
/* A signalled request for the same offset in the peer's buffer. Its id is its length. */
struct ibv_send_wr wr_of(const struct endpoint *ep, enum ibv_wr_opcode opcode, struct ibv_sge *sge);
int post_wr(struct ibv_qp *qp, struct ibv_send_wr *wr);
void post(struct endpoint *ep, enum ibv_wr_opcode opcode, uint32_t offset, uint32_t length);
void post_recv(struct endpoint *ep, uint32_t offset, uint32_t length);
/* Waits for the next completion. */
struct ibv_wc next_completion(struct ibv_cq *cq);
struct ibv_wc check_completion(struct ibv_cq *cq, enum ibv_wc_status status, const char *file,
			       int line);
#define assert_completes(cq, status) check_completion(cq, status, __FILE__, __LINE__)
#define assert_succeeds(cq) assert_completes(cq, IBV_WC_SUCCESS)
#define assert_empty(cq) assert_int_equal(ibv_poll_cq(cq, 1, &(struct ibv_wc){0}), 0)
/* Sends one message, and waits for both completions. */
void exchange(struct endpoint *from, struct endpoint *to);
bool is_readable(int descriptor, int timeout_ms);
/* Sleeps until the channel has an event, which must be for `expected`, and acknowledges it. */
void await_cq_event(struct endpoint *ep, struct ibv_cq *expected);

/* children.c */

/* A parent or child, and a socket to it. A failed assertion aborts a child. */
struct process {
	pid_t pid;
	int socket;
};

struct process child_start(void (*function)(struct process parent, void *argument), void *argument);
/* Waits for the child to exit, and returns its status as waitpid gives it. */
int child_wait(struct process child);
void child_await_stop(struct process child);
void child_stop(struct process child);
void child_continue(struct process child);
void child_kill(struct process child);
/* Continues and notifies the child, which must then exit with success. */
void child_end(struct process child);
/* From now on, the kernel refuses this process access to others' memory, as a container's may. */
void forbid_direct_access(void);
/* Wakes the other process from await_notify. */
void notify(struct process other);
void await_notify(struct process other);
/* Opens an endpoint, and connects it to that of the other process, which makes the same call. */
void open_and_connect(struct process other, struct endpoint *ep, enum ibv_qp_type type,
		      uint8_t seed);
/* As open_and_connect, for an endpoint that is already open. */
void connect_to_process(struct process other, struct endpoint *ep);
/* A child that connects a QP of type `*argument`, and makes no verbs call until it is notified. */
void be_passive(struct process parent, void *argument);
#define PASSIVE_SEED 77
struct process start_passive(struct endpoint *ep, enum ibv_qp_type type);
