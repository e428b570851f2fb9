/* SPDX-License-Identifier: BSD-3-Clause */
/* The helpers of the librdmacm tests. They use only its own headers, and run under uroce-run. */
#pragma once

#include <errno.h>
#include <rdma/rdma_verbs.h>

#include "runner.h"

#define TIMEOUT_MS 20000
#define LOOPBACK "127.0.0.1"
#define RNR_TIMER_640_US 12

#define assert_ok(call) assert_int_equal((call) == 0 ? 0 : errno, 0)
#define assert_fails(call, error) assert_int_equal((call) == -1 ? errno : 0, error)

/* A socket address that lives to the end of the enclosing block. */
#define ADDRESS(text, port) parse_address(&(struct sockaddr_storage){0}, text, port)
struct sockaddr *parse_address(struct sockaddr_storage *storage, const char *text, uint16_t port);
uint16_t port_of(struct rdma_cm_id *id);

/* Each id that these functions make has a channel of its own, which destroy_id destroys too. */
struct rdma_cm_id *new_id(enum rdma_port_space space);
struct rdma_cm_id *new_listener(enum rdma_port_space space, const char *address, uint16_t port);
struct rdma_cm_id *new_client(enum rdma_port_space space, const char *address, uint16_t port);
/* The id of the listener's next request. */
struct rdma_cm_id *new_server(struct rdma_cm_id *listener);
void destroy_id(struct rdma_cm_id *id);

void set_flag(struct rdma_cm_id *id, int option);
void resolve(struct rdma_cm_id *id, struct sockaddr *source, struct sockaddr *peer);
void add_qp(struct rdma_cm_id *id);
struct ibv_qp_attr query_qp(struct ibv_qp *qp);

bool has_event(struct rdma_cm_id *id, int timeout_ms);
/* A copy of the channel's next event, which is acknowledged. Its data lasts to the next call. */
struct rdma_cm_event next_event(struct rdma_cm_id *id);
struct rdma_cm_event expect_event(struct rdma_cm_id *id, enum rdma_cm_event_type type);

/* Connects a client whose route is resolved, and returns the server's id. Both get a QP. */
struct rdma_cm_id *establish(struct rdma_cm_id *client, struct rdma_cm_id *listener);
/* Accepts all requests, until `count` connections have ended. */
void serve(struct rdma_cm_id *listener, unsigned long count);
struct ibv_wc next_completion(struct ibv_cq *cq);
void assert_send_arrives(struct rdma_cm_id *from, struct rdma_cm_id *to);
