/* SPDX-License-Identifier: BSD-3-Clause */
/* An ordinary verbs program's parts. Nothing here knows of uroce: test_api.py adds uroce-run. */
#pragma once

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runner.h"

#define BUFFER (UINT32_C(1) << 20)
#define PAGE ((size_t)4096)
#define GRH 40
#define DEPTH 64
#define INLINE 64
#define QKEY 0x1badcafe
#define GID_INDEX 1
#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)
#define ALL_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND | REMOTE_ACCESS)
/* Only a failure waits so long. */
#define PATIENCE (20 * SECONDS)
#define PATIENCE_MS ((int)(PATIENCE / MS))

#define assert_ok(call) assert_int_equal(call, 0)
/* For the verbs that return NULL or -1, and set errno. */
#define assert_fails(call, result, error)                                                          \
	do {                                                                                       \
		errno = 0;                                                                         \
		assert_true((call) == (result));                                                   \
		assert_int_equal(errno, error);                                                    \
	} while (0)

/* What one end tells the other. */
struct card {
	uint64_t addr;
	uint32_t key;
	uint32_t qpn;
};

/* One context. Its buffer starts with the pattern of its `seed`. */
struct end {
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
	uint8_t timeout; /* for the next connection */
	struct card peer;
};

struct pair {
	struct end a, b;
};

/* ends.c */

uint64_t now(void);
/* The second under pytest's --full. */
unsigned int scaled(unsigned int brief, unsigned int full);
void *map_pages(size_t length);
struct ibv_context *open_device(void);
struct ibv_ah_attr path_here(struct ibv_context *context);
struct ibv_qp_init_attr_ex qp_init_for(const struct end *end, enum ibv_qp_type type);
void end_open(struct end *end, enum ibv_qp_type type, uint8_t seed);
/* Replaces its QP. */
void end_renew(struct end *end, enum ibv_qp_type type);
struct card end_card(const struct end *end);
void end_connect(struct end *end, struct card peer);
void end_close(struct end *end);
enum ibv_qp_state state_of(struct ibv_qp *qp);
void set_state(struct ibv_qp *qp, enum ibv_qp_state state);

/* Two ends in this process, with a new pair of connected QPs and fresh buffers. */
void pair_reconnect(struct pair *pair, enum ibv_qp_type type);
int pair_setup(void **state);
int pair_teardown(void **state);
#define pair_test(function) cmocka_unit_test_setup_teardown(function, pair_setup, pair_teardown)

/* requests.c */

void fill_pattern(uint8_t *bytes, uint8_t seed, size_t length);
bool has_pattern(const uint8_t *bytes, uint8_t seed, size_t offset, size_t length);
struct ibv_sge sge_of(const struct end *end, uint32_t offset, uint32_t length);
/* Signalled, for the same offset in the peer's buffer. Its id is its length. */
struct ibv_send_wr wr_of(const struct end *end, enum ibv_wr_opcode opcode, struct ibv_sge *sge);
int post_wr(struct ibv_qp *qp, struct ibv_send_wr *wr);
void post(struct end *end, enum ibv_wr_opcode opcode, uint32_t offset, uint32_t length);
void post_recv(struct end *end, uint32_t offset, uint32_t length);
/* Waits for the next completion. */
struct ibv_wc next_completion(struct ibv_cq *cq);
struct ibv_wc check_completion(struct ibv_cq *cq, enum ibv_wc_status status, const char *file,
			       int line);
#define assert_completes(cq, status) check_completion(cq, status, __FILE__, __LINE__)
#define assert_succeeds(cq) assert_completes(cq, IBV_WC_SUCCESS)
#define assert_empty(cq) assert_int_equal(ibv_poll_cq(cq, 1, &(struct ibv_wc){0}), 0)
/* A send that completes at both ends. */
void exchange(struct end *from, struct end *to);
bool is_readable(int descriptor, int timeout_ms);
/* Sleeps until the channel has an event, which must be that CQ's, and acknowledges it. */
void take_event(struct end *end, struct ibv_cq *expected);

/* children.c */

/* The process at the other end of a socket. A failed assertion aborts a child. */
struct other {
	pid_t pid;
	int socket;
};

struct other child_start(void (*function)(struct other parent, void *argument), void *argument);
/* Its status, as waitpid gives it. */
int child_wait(struct other child);
void child_await_stop(struct other child);
void child_stop(struct other child);
void child_kill(struct other child);
void tell(struct other other);
void hear(struct other other);
/* Both call it. Opens an end, and returns once the two are connected. */
void meet(struct other other, struct end *end, enum ibv_qp_type type, uint8_t seed);
/* The same for an end that is open. */
void join(struct other other, struct end *end);
/* A child that meets with the type `*argument`, and makes no call until it is told to end. */
void be_passive(struct other parent, void *argument);
#define PASSIVE_SEED 77
struct other start_passive(struct end *end, enum ibv_qp_type type);
unsigned int count_mappings(const char *name);
