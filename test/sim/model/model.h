/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A reference model of what programs may see of two devices: lists of the requests and receives
 * that they have posted, with what each must, may and must not do.
 *
 * No two messages share memory. A range that has been checked gets its first content back, so any
 * byte that differs at the end was written late, twice or without a right.
 */
#pragma once

#include "sim.h"

#define MODEL_PAIRS 4	     /* at one time */
#define MODEL_CONNECTIONS 16 /* in all */
#define MODEL_MESSAGES 128   /* of one QP */
#define SEND_DEPTH 8
#define OWN_RECEIVES 4
#define SHARED_RECEIVES 6
#define XRC_SRQS 3
#define XRC_RECEIVES 2
#define LONGEST_SEND 3000
#define RECEIVE_ROOM (LONGEST_SEND + UROCE_GRH_LENGTH)
#define LONGEST_TRANSFER 12000
#define WINDOWS_END (SIM_BUFFER - 8)

enum flaw {
	NO_FLAW,
	BAD_LOCAL_KEY,
	BAD_REMOTE_KEY, /* or a stale one, or a range that a window does not cover */
	UNKNOWN_SRQ,
};

struct message {
	enum uroce_wr_opcode opcode;
	unsigned int flags;
	uint32_t length, imm;
	uint32_t local, remote; /* offsets in the two buffers */
	unsigned int srq;	/* XRC: among the peer's `xrc_receives` */
	enum flaw flaw;
	bool behind_error; /* it follows a request that must fail */
	bool has_receive;  /* it will find a receive, if it needs one */
	bool through_window;
	bool on_word; /* it acts on its QP's `word`, which each change raises by one */
	uint64_t word_before, word_after;
	struct uroce_flush flush; /* a flush's range is not its `length`, which is 0 */
	unsigned int first_sync;  /* the calls of msync that had ended when it was posted */
	bool has_arrived;	  /* XRC: its receive has completed */
	bool succeeded;
};

struct receive {
	uint64_t id; /* 0: this slot is free */
	uint32_t length;
};

struct receive_queue {
	struct uroce_srq *srq; /* or NULL for a QP's own */
	uint32_t start;	       /* of its buffers */
	unsigned int depth;
	unsigned int posted; /* ever */
	struct receive slots[SHARED_RECEIVES];
};

/* A window that a QP binds for its peer. */
struct window {
	struct uroce_mw *mw;
	enum uroce_mw_type type;
	enum {
		WINDOW_INVALID,
		WINDOW_CHANGING,
		WINDOW_BOUND
	} state;
	struct uroce_mw_binding binding;
	uint32_t stale_key; /* or 0 */
	unsigned int users; /* requests in flight */
};

/* What sets.c knows of a QP's counters. */
struct counted_qp {
	uint32_t set;
	uint64_t counters[UROCE_QP_COUNTERS];
};

/* One QP, from when it is connected until it is reset or destroyed. */
struct model_qp {
	struct sim_endpoint ep;
	struct model_qp *peer;
	struct connection *connection;
	struct model_node *mnode;
	unsigned int engine;
	enum uroce_qp_state state; /* RESET once it is reset or destroyed */
	bool may_fail;		   /* as a responder */
	bool ended_unseen;	   /* its last completions were purged, unpolled */
	struct window window;

	struct message messages[MODEL_MESSAGES];
	/* Indices into `messages`. */
	unsigned int posted, ended;
	unsigned int polled;	/* requests before this have freed their slots */
	unsigned int delivered; /* requests before this crossed a clean link to a live peer */
	unsigned int sqd_from;	/* in SQD: the first that may not begin */
	bool is_stopping;	/* a request that must fail has been posted */
	/* A 64-bit word in the peer's buffer, for atomics: its offset and its values. */
	uint32_t word_at;
	uint64_t word, word_seen;

	struct receive_queue own_receives, *receives;
	uint64_t last_receives[XRC_SRQS]; /* only a target has more than one */
	unsigned int next_arrival;	  /* among the peer's messages */
	unsigned int arrivals;

	/* For sets.c. */
	struct counted_qp counted;
	bool bound_by_hand;
};

struct connection {
	struct model_qp mqps[2];
	enum uroce_qp_type type; /* for XRC, the initiator's */
	unsigned int target;	 /* XRC: among `mqps` */
	struct uroce_qp_attr attr;
	unsigned int logged[2]; /* how long each node's log was at its start */
	bool impaired;		/* its frames may have been lost or late */
	bool reordered;		/* its frames may have been duplicated or reordered */
	bool met_slow_disk;	/* its persistent flushes may have waited for any time */
	bool unlogged;		/* its frames may be missing from the log */
};

/* Counters whose values the model knows, exactly or within bounds. */
enum tally {
	TALLY_SENDS,
	TALLY_RECVS,
	TALLY_WRITES,
	TALLY_READS,
	TALLY_ATOMICS,
	TALLY_FLUSHES,
	TALLY_SEND_ERRORS,
	TALLY_SEND_FLUSHES,
	TALLY_RECV_ERRORS,
	TALLY_RECV_FLUSHES,
	TALLY_RETRIES_ENDED,
	TALLY_RNR_RETRIES_ENDED,
	TALLY_REPEATS,
	TALLIES,
};

/* A node, as the model sees it. Its QPs on one engine share a CQ. */
struct model_node {
	struct sim_node *node;
	struct uroce_cq *cqs[SIM_MAX_ENGINES];
	struct receive_queue shared_receives, xrc_receives[XRC_SRQS];
	uint32_t unused; /* where its buffer's unused part begins */
	uint64_t least[TALLIES], most[TALLIES];
};

/* What the runs have met, so that a test can tell that they are not trivial. */
struct model_totals {
	unsigned long statuses[UROCE_WC_RNR_RETRY_EXC_ERR + 1];
	unsigned long successes[UROCE_WR_ATOMIC_WRITE + 1];
	unsigned long arrivals[UROCE_QP_XRC_SEND + 1], shared_arrivals, through_windows;
	unsigned long through_replicas, unknown_srqs;
	unsigned long flushes[UROCE_FLUSH_MR + 1]
			     [(UROCE_FLUSH_GLOBAL | UROCE_FLUSH_PERSISTENT) + 1];
	unsigned long held_by_flush; /* times that a change of a word was seen to wait for a sync */
	unsigned long unpolled_slots; /* posts refused for want of a poll */
	unsigned long left_in_flight; /* requests, at a reset or a destruction */
};

extern struct model {
	struct sim *sim;
	uint64_t seed;
	struct model_node mnodes[2];
	struct connection connections[MODEL_CONNECTIONS];
	unsigned int connection_count;
	struct connection *pairs[MODEL_PAIRS]; /* the latest connection in each slot */
} model;
extern struct model_totals model_totals;

#define FOR_EACH_QP(mqp)                                                                           \
	for (struct connection *each = model.connections;                                          \
	     each < model.connections + model.connection_count; each++)                            \
		FOR_EACH (mqp, each->mqps)

static inline uint32_t pick(uint64_t bound)
{
	return random_below(&model.seed, bound);
}

static inline bool one_in(unsigned int n)
{
	return pick(n) == 0;
}

#define pick_of(array) ((array)[pick(COUNT_OF(array))])

static inline bool is_alive(const struct model_qp *mqp)
{
	return mqp->state != UROCE_QP_RESET;
}

static inline bool is_xrc(const struct model_qp *mqp)
{
	return mqp->connection->type == UROCE_QP_XRC_SEND;
}

static inline bool is_target(const struct model_qp *mqp)
{
	return is_xrc(mqp) && mqp == &mqp->connection->mqps[mqp->connection->target];
}

static inline bool is_reliable(const struct model_qp *mqp)
{
	return mqp->connection->type == UROCE_QP_RC || is_xrc(mqp);
}

static inline bool is_send(const struct message *message)
{
	return message->opcode == UROCE_WR_SEND || message->opcode == UROCE_WR_SEND_WITH_IMM ||
	       message->opcode == UROCE_WR_SEND_WITH_INV;
}

static inline bool is_write(const struct message *message)
{
	return message->opcode <= UROCE_WR_WRITE_WITH_IMM;
}

static inline bool is_persistent_flush(const struct message *message)
{
	return message->flush.placement & UROCE_FLUSH_PERSISTENT;
}

static inline bool takes_receive(const struct message *message)
{
	return is_send(message) || message->opcode == UROCE_WR_WRITE_WITH_IMM;
}

static inline bool is_rd_atomic(const struct message *message)
{
	return message->opcode >= UROCE_WR_READ && message->opcode <= UROCE_WR_FETCH_ADD;
}

/* After a loss, a long READ is asked for in pieces, each of which the peer checks by itself. */
static inline uint32_t most_pieces(const struct model_qp *mqp, const struct message *message)
{
	if (message->opcode != UROCE_WR_READ || !mqp->mnode->node->port.link.may_drop)
		return 1;
	return 1 + message->length / mqp->connection->attr.mtu;
}

static inline void tally(struct model_node *mnode, enum tally which, uint64_t least, uint64_t most)
{
	mnode->least[which] += least;
	mnode->most[which] += most;
}

/* run.c: one whole simulation. */
void model_run(void **state, uint64_t seed);

/* connections.c */
void connection_open(unsigned int slot);
/* Resets or destroys the QP, with whatever it has in flight. */
void mqp_reset_or_destroy(struct model_qp *mqp, bool destroys);
void mqp_change_state(struct model_qp *mqp);
void mqp_resume(struct model_qp *mqp);
/* Destroys all QPs. */
void connections_close(void);

/* requests.c */
void mqp_post_request(struct model_qp *mqp);

/* windows.c. The first two may make a request bind, invalidate or use a window. */
bool window_plan_change(struct model_qp *mqp, struct message *message, struct uroce_send_wr *wr);
void window_plan_use(struct model_qp *mqp, struct message *message, struct uroce_send_wr *wr);
void window_on_success(struct model_qp *mqp, const struct message *message);
void window_on_invalidation(struct model_qp *mqp);

/* flushes.c */
/* Turns a planned transfer into a flush of the same range. */
void flush_plan(const struct model_qp *mqp, struct message *message, struct uroce_send_wr *wr);
void flush_on_success(const struct model_qp *mqp, const struct message *message);
/* Checks that nothing has overtaken a persistent flush. */
void flush_check_order(const struct model_qp *mqp);
/* Stalls the disk, or ends its stall. */
void disk_change(void);
/* Whether the disk may have kept a request of the QP from its answer. */
bool flush_may_delay(const struct model_qp *mqp);

/* receives.c */
void mqp_post_receives(struct model_qp *mqp, bool all);
void mqp_check_receive(struct model_qp *mqp, const struct uroce_wc *wc);
void mqp_abandon_receives(struct model_qp *mqp);

/* xrc.c */
/* Gives the node its XRC SRQs, on its engines in turn, with buffers from its unused part. */
void xrc_srqs_open(struct model_node *mnode);
void xrc_srqs_close(struct model_node *mnode);
/* Chooses the SRQ that a request names. */
void xrc_plan_srq(const struct model_qp *mqp, struct message *message, struct uroce_send_wr *wr);
/* Checks that no message has overtaken one for another SRQ. Call it once all CQs are polled. */
void xrc_check_order(struct model_qp *target);
/* Does at once what the engines would within 100 ms: replicas follow, and dead ones are freed. */
void xrc_poll_replicas(const struct model_node *mnode);

/* completions.c */
/* Polls and checks all completions, and checks each QP's state. */
void poll_all(void);
void mqp_abandon_requests(struct model_qp *mqp);

/* memory.c */
void restore_bytes(const struct model_node *mnode, uint32_t offset, uint32_t length);
void check_success(const struct model_qp *mqp, const struct message *message);
void check_failure(const struct model_qp *mqp, const struct message *message);
void check_word(struct model_qp *mqp);
/* Call this when no frame is in flight and all CQs are polled. */
void record_deliveries(void);
/* Call this at the end of a run. */
void check_memory(void);

/* wire.c */
/* Gives the link a new random behaviour: clean, impaired, cut or briefly down. */
void link_change(void);
void link_heal(void);
/* Sets the connection's flags by what the link now does to frames. */
void link_flag_connection(struct connection *connection);
/* How often the QP's oldest unacknowledged packet was sent. */
unsigned int wire_count_tries(const struct model_qp *mqp);
void wire_tally_repeats(const struct model_qp *mqp);

/* counters.c */
void counters_open(void);
void counters_toggle_optional(void);
void counters_try_lifespan(void);
/* These check what holds at any time, when no frame is in flight, and at the end of a run. */
void counters_check(void);
void counters_check_at_rest(void);
void counters_check_at_end(void);

/* sets.c */
void sets_open(void);
void sets_check_auto_binding(struct model_qp *mqp);
void sets_change(struct model_qp *mqp);
/* Resets or destroys the QP, and counts what it sends meanwhile. */
void sets_end_qp(struct model_qp *mqp, bool destroys);
void sets_check(void);
