/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An endpoint is one side of a flow: the initiator, which sends, or the target. A worker is the
 * part of an endpoint's QPs that runs on one engine, and a connection is one QP.
 *
 * The main lcore owns every endpoint, because it runs each device's connection manager. An engine
 * owns its workers. The two talk through posted work, which arrives in order, so a worker's
 * `destroyed` comes after all its other messages, but for those that hold a reference.
 */
#pragma once

#include <sys/queue.h>

#include <rte_common.h>

#include "buffer.h"
#include "transport/qp/type.h"

TAILQ_HEAD(worker_list, worker);

/* The workers that one engine polls. */
struct lane {
	_Alignas(RTE_CACHE_LINE_SIZE) struct uroce_engine *engine;
	struct worker_list woken;   /* targets' workers with completions, each polled once */
	struct worker_list running; /* initiators' workers, polled round-robin */
};

/* A device, as flows see it. */
struct flow_device {
	struct uroce_device *device;
	struct flow_listen listen;
	struct uroce_cm_listener *listener;
	struct uroce_cm_listener *query_listener;
	void *peers;			    /* a tsearch tree, by address */
	TAILQ_HEAD(, peer) connected_peers; /* the most recently probed is last */
	unsigned int lane_count;
	struct lane *lanes;
};

struct connection {
	/* Owned by the worker's engine. */
	_Alignas(RTE_CACHE_LINE_SIZE) struct uroce_qp *qp;
	struct worker *worker;
	uint32_t index;
	uint32_t peer_qpn; /* for UD, as is `ah` */
	struct uroce_ah *ah;
	uint32_t sends_pending;	  /* requests that have not completed */
	uint32_t replies_pending; /* echoes and verify counts that are due */
	uint32_t verify_errors;
	uint32_t replies_posted; /* by the target */
	uint32_t counted_writes; /* at a UC target: the QP's MSN at the last count */
	uint64_t size_number;	 /* picks the next message's size, where sizes vary */
	uint64_t to_post;	 /* messages left in this run */
	struct cursor posted;	 /* the next message to post */
	struct cursor checked;	 /* the next message to verify */
	uint32_t silent_psn;	 /* the QP's rq_psn at the last check for silence */
	uint8_t silent_checks;	 /* checks in a row at which it had not moved */
	bool needs_verify_query;
	bool is_ready; /* in the sender's `ready` list */
	bool finished;
	bool failed;
	STAILQ_ENTRY(connection) ready_link;

	/* Owned by whichever side runs `set_up` or `set_up_done`. */
	struct uroce_work set_up;
	struct uroce_work set_up_done;
	void (*on_set_up)(struct connection *connection);
	bool connect;
	struct uroce_qp_attr attr;
	uint32_t qpn;
	int error;

	/* Owned by the main lcore. */
	struct uroce_cm_id *id;
	bool was_requested; /* at the target: a CM request has named this QP */
};

struct worker {
	_Alignas(RTE_CACHE_LINE_SIZE) struct endpoint *endpoint;
	struct lane *lane;
	struct uroce_cq *cq;
	struct plan plan;
	struct stride stride;
	uint8_t *bytes;
	uint32_t key;
	uint32_t first; /* its QPs are first, first + worker_count, ... */
	uint32_t qp_count;
	struct worker_list *list; /* the list of its lane that it is in, or NULL */
	TAILQ_ENTRY(worker) link;
	struct uroce_work destroy;
	struct uroce_work destroyed;
};

/* What differs between the initiator and the target. */
struct endpoint_ops {
	size_t worker_size;
	/* On the main lcore. */
	void (*prepared)(struct endpoint *endpoint);
	void (*free)(struct endpoint *endpoint);
	/* On a worker's engine. */
	void (*size_queues)(const struct plan *plan, struct uroce_qp_init *init);
	int (*connected)(struct connection *connection); /* or NULL */
	bool (*poll)(struct worker *worker);
};

struct endpoint {
	const struct endpoint_ops *ops;
	struct flow_device *dev;
	struct plan plan;
	struct buffer buffer;
	struct connection *connections;
	struct worker **workers;
	unsigned int worker_count;
	unsigned int
		references; /* one for each worker, for `prepare` and for a count of arrivals */
	unsigned int id_count;
	bool prepared;
	bool dying; /* between endpoint_destroy and ops->free */
	struct uroce_work prepare;
};

#define WORKER_FOREACH_CONNECTION(connection, worker)                                              \
	for (uint32_t i_ = (worker)->first;                                                        \
	     i_ < (worker)->plan.qps && ((connection) = &(worker)->endpoint->connections[i_]);     \
	     i_ += (worker)->endpoint->worker_count)

#define FLOW_QKEY 0x75726f63 /* "uroc" */

/* A UD receive begins with the GRH, which lands behind the buffer's slots. */
static inline int connection_post_receive(struct connection *connection, uint64_t wr_id,
					  uint64_t offset)
{
	const struct worker *worker = connection->worker;
	struct uroce_sge sges[] = {{worker->plan.buffer, UROCE_GRH_LENGTH, worker->key},
				   {offset, worker->plan.size, worker->key}};
	struct uroce_recv_wr wr = {wr_id, &sges[1], 1};

	if (qp_type_info(worker->plan.type)->datagram)
		wr = (struct uroce_recv_wr){wr_id, sges, 2};
	return uroce_post_recv(connection->qp, &wr);
}

static inline struct uroce_engine *main_engine(const struct flow_device *dev)
{
	return dev->lanes[0].engine;
}

/* endpoint.c, on the main lcore */

/* The caller has set `ops`, `dev` and `plan`. After a failure there is nothing to destroy. */
int endpoint_create(struct endpoint *endpoint, unsigned int first_engine, unsigned int access);
/* An error of endpoint_create, in words. */
const char *endpoint_strerror(int error);
/* Destroys the CM ids now, and calls ops->free once the engines have destroyed the QPs. */
void endpoint_destroy(struct endpoint *endpoint);
/* Drops a reference. The last one frees the endpoint. */
void endpoint_put(struct endpoint *endpoint);
void connection_set_id(struct connection *connection, struct uroce_cm_id *id);
void connection_drop_id(struct connection *connection);
/* Sets `attr` to what the connection manager agreed, with the plan's own limits. */
void connection_load_attr(struct connection *connection);
/* The number of dying endpoints, plus destroyed CM ids that still wait for the peer. */
unsigned int endpoints_lingering(const struct flow_device *devs, unsigned int count);

/* worker.c */

/*
 * Called on the main lcore. The worker's engine creates the QP if there is none, and connects it if
 * `connect`. The main lcore then calls `on_set_up`, with the result in `error`.
 */
void connection_set_up(struct connection *connection, bool connect,
		       void (*on_set_up)(struct connection *connection));
void worker_init(struct worker *worker, struct endpoint *endpoint, unsigned int first,
		 struct lane *lane);
/*
 * Moves the worker to the end of `list`, or with NULL out of any. Call it on the worker's engine.
 */
void worker_set_list(struct worker *worker, struct worker_list *list);
/* An engine's hook. Returns whether any worker had work. */
bool lane_poll(void *lane);
