/* SPDX-License-Identifier: BSD-3-Clause */
/* A verbs program for what neither flows nor perftest can measure. Each job prints a cost. */
#pragma once

#include <err.h>
#include <infiniband/verbs.h>
#include <stdatomic.h>
#include <stdbool.h>

#define MUST(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

enum {
	PORT = 1,
	GID_INDEX = 1,
	MAX_SGES = 32,
	ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
};

/* main.c */
/* The value of an argument NAME=NUMBER, which must be there. */
size_t parameter(const char *name);
double now(void);
void report(double cost);
/* Allocates memory that is zeroed, resident and page-aligned. */
void *allocate(size_t bytes);
void pin_to(size_t cpu);

/* One of a job's two processes. Each has a CPU of its own, and a socket to the other. */
struct side {
	bool is_near;
	int socket;
};
struct side fork_far_side(void);
/* Sends the bytes to the other side, and replaces them with that side's. */
void exchange_bytes(const struct side *side, void *bytes, size_t length);
/* On the far side, returns once the near side has exited. */
void await_exit(const struct side *side);

/* queues.c */
struct device {
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	union ibv_gid gid;
};
struct device device_on(struct ibv_context *context);
struct device device_open(void);
struct ibv_qp_init_attr qp_init_for(const struct device *device, uint32_t depth, uint32_t sges);
struct ibv_qp *qp_create(const struct device *device, uint32_t depth, uint32_t sges);
/* `reads`: how many either end may have in flight. */
void qp_connect(struct ibv_qp *qp, union ibv_gid gid, uint32_t qpn, uint8_t reads);

/* processes.c */
struct target {
	uint64_t addr;
	uint32_t key;
	uint32_t qpn;
};
/* What one worker has done so far. */
struct tally {
	_Alignas(128) atomic_size_t done;
};
/* A second, of all workers together, and of the slowest and the fastest. */
struct rates {
	double total, least, most;
};
/* Allocates zeroed memory that later children share. */
void *allocate_shared(size_t bytes);
/* Returns true in the child, which ends with this process. */
bool fork_worker(void);
void await_count(const atomic_size_t *count, size_t wanted);
/* The two ends of a connection on loopback. */
void tcp_pair(int sockets[2]);
void post_request(struct ibv_qp *qp, enum ibv_wr_opcode opcode, struct ibv_sge sge,
		  const struct target *target, unsigned int flags, uint64_t id);
/* Lets the workers warm up, and then watches them for `ms`. */
struct rates sample_rates(const struct tally *tallies, size_t count);

/* The jobs. */
void stream_writes(void);
void time_registering(void);
void time_creating(void);
void time_connecting(void);
void weigh_qps(void);
void time_connections(void);
void time_allocating(void);
void time_round_trips(void);
void time_all_to_all(void);
void time_threads(void);
