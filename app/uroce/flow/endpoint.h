/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One end of a flow: the initiator's, which sends, or the target's.
 *
 * The main lcore owns every end, because it holds each device's connection manager. An end's QPs
 * are spread over the engines, and each engine owns its share of them. The two sides talk through
 * posted work, which arrives in order, so a share's last word comes after all its others.
 */
#pragma once

#include <sys/queue.h>

#include <rte_common.h>

#include "buffer.h"

TAILQ_HEAD(share_list, share);

/* The shares that one engine polls. */
struct lane {
	_Alignas(RTE_CACHE_LINE_SIZE) struct uroce_engine *engine;
	struct share_list woken;   /* each is polled in this step, and then leaves */
	struct share_list running; /* they take turns */
};

/* A device, as flows see it. */
struct host {
	struct uroce_device *device;
	struct flow_listen listen;
	struct uroce_cm_listener *listener;
	void *peers;			    /* a tsearch tree, by address */
	TAILQ_HEAD(, peer) connected_peers; /* the one that was probed last comes last */
	unsigned int lane_count;
	struct lane *lanes;
};

struct connection {
	/* The engine's. */
	_Alignas(RTE_CACHE_LINE_SIZE) struct uroce_qp *qp;
	struct share *share;
	uint32_t index;
	uint32_t peer_qpn; /* these two for UD */
	struct uroce_ah *ah;
	uint32_t sending;  /* requests that have not completed */
	uint32_t awaiting; /* messages that the peer owes us */
	uint32_t verify_errors;
	uint32_t answers; /* that the target has posted */
	uint64_t quota;	  /* messages still to post in this run */
	struct cursor posted;
	struct cursor checked;
	uint32_t silent_psn; /* what the QP expected when it was last found waiting */
	uint8_t silences;    /* how often in a row it was found so */
	bool owes_tally;
	bool has_turn;
	bool finished;
	bool failed;
	STAILQ_ENTRY(connection) turn;

	/* These pass back and forth with the work. */
	struct uroce_work work;
	struct uroce_work answer;
	void (*then)(struct connection *connection);
	bool connect;
	struct uroce_qp_attr attr;
	uint32_t qpn;
	int error;

	/* The main lcore's. */
	struct uroce_cm_id *id;
	bool claimed;
};

struct share {
	_Alignas(RTE_CACHE_LINE_SIZE) struct end *end;
	struct lane *lane;
	struct uroce_cq *cq;
	struct plan plan;
	struct stride stride;
	uint8_t *bytes;
	uint32_t key;
	uint32_t first; /* its QPs are first, first + the number of shares, ... */
	uint32_t qp_count;
	struct share_list *list; /* of its lane, or NULL */
	TAILQ_ENTRY(share) link;
	struct uroce_work destroy;
	struct uroce_work destroyed;
};

struct end_role {
	size_t share_size;
	/* On the main lcore. */
	void (*prepared)(struct end *end);
	void (*free)(struct end *end);
	/* On a share's engine. */
	void (*size_queues)(const struct plan *plan, struct uroce_qp_init *init);
	int (*connected)(struct connection *connection); /* or NULL */
	bool (*poll)(struct share *share);
};

struct end {
	const struct end_role *role;
	struct host *host;
	struct plan plan;
	struct buffer buffer;
	struct connection *connections;
	struct share **shares;
	unsigned int share_count;
	unsigned int references; /* the shares, and the buffer's preparation */
	unsigned int id_count;
	bool prepared;
	bool dying;
	struct uroce_work prepare;
};

#define SHARE_FOREACH_CONNECTION(connection, share)                                                \
	for (uint32_t i_ = (share)->first;                                                         \
	     i_ < (share)->plan.qps && ((connection) = &(share)->end->connections[i_]);            \
	     i_ += (share)->end->share_count)

#define FLOW_QKEY 0x75726f63

static inline int connection_post_receive(struct connection *connection, uint64_t wr_id,
					  uint64_t offset)
{
	const struct share *share = connection->share;
	struct uroce_sge sges[] = {{share->plan.buffer, UROCE_GRH_LENGTH, share->key},
				   {offset, share->plan.size, share->key}};
	bool has_grh = share->plan.type == UROCE_QP_UD;

	return uroce_post_recv(connection->qp,
			       &(struct uroce_recv_wr){wr_id, sges + !has_grh, 1 + has_grh});
}

static inline struct uroce_engine *main_engine(const struct host *host)
{
	return host->lanes[0].engine;
}

/* end.c, on the main lcore */
/* `end` has its role, host and plan. After a failure there is nothing to destroy. */
int end_create(struct end *end, unsigned int first_engine, unsigned int access);
/* The cause in words, for any error of that. */
const char *end_explain(int error);
/* Lets go of its connections now, and calls the role's `free` when the engines are done. */
void end_destroy(struct end *end);
void end_release(struct end *end);
void connection_set_id(struct connection *connection, struct uroce_cm_id *id);
void connection_drop_id(struct connection *connection);
/* The attributes that the connection manager agreed, with the plan's own limits. */
void connection_take_attr(struct connection *connection);
/* What destroyed ends still hold: themselves, and ids that wait for the peer's answer. */
unsigned int ends_unsettled(const struct host *hosts, unsigned int count);

/* share.c */
/* From the main lcore: makes the QP if there is none, connects it if asked, and calls `then`. */
void connection_set_up(struct connection *connection, bool connect,
		       void (*then)(struct connection *connection));
void share_init(struct share *share, struct end *end, unsigned int first, struct lane *lane);
/* On its engine. */
void share_set_list(struct share *share, struct share_list *list);
bool lane_poll(void *lane);
