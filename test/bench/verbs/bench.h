/* SPDX-License-Identifier: BSD-3-Clause */
/* A verbs program for what neither flows nor perftest can measure. Each job prints a cost. */
#pragma once

#include <err.h>
#include <infiniband/verbs.h>
#include <stdbool.h>

#define MUST(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

enum {
	PORT = 1,
	GID_INDEX = 1,
	MAX_SGES = 32,
	ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,
};

/* main.c */
/* The value of an argument NAME=NUMBER, which must be there. */
size_t parameter(const char *name);
double now(void);
void report(double cost);
/* Zeroed, resident, and at the start of a page. */
void *allocate(size_t bytes);
void pin_to(size_t cpu);

/* Forks a far end. Each end has a CPU of its own, and a socket to the other. */
struct end {
	bool is_near;
	int socket;
};
struct end split(void);
/* Sends the bytes to the other end, and replaces them with that end's. */
void trade(const struct end *end, void *bytes, size_t length);
/* At the far end, returns once the near end has exited. */
void await_exit(const struct end *end);

/* queues.c */
struct device {
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	union ibv_gid gid;
};
struct device device_on(struct ibv_context *context);
struct device device_open(void);
struct ibv_qp_init_attr qp_shape(const struct device *device, uint32_t depth, uint32_t sges);
struct ibv_qp *qp_create(const struct device *device, uint32_t depth, uint32_t sges);
/* `reads`: how many the peer may have under way. */
void qp_connect(struct ibv_qp *qp, union ibv_gid gid, uint32_t qpn, uint8_t reads);

/* The jobs. */
void stream_writes(void);
void time_registering(void);
void time_creating(void);
void time_connecting(void);
void weigh_qps(void);
void time_connections(void);
void time_allocating(void);
