/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A queue pair. Its requester sends the program's requests, and its completer handles their
 * responses. Its responder executes the peer's requests, and resp_tx sends the responses.
 */
#pragma once

#include "base/host.h"
#include "transport/qp/type.h"
#include "transport/queues/cq.h"
#include "transport/queues/wqe.h"
#include "transport/requester/state.h"
#include "transport/responder/state.h"
#include "transport/tx/hdr_template.h"

#define QP_INLINE_BITS 12
#define QP_GROUP_BITS 19
_Static_assert(MAX_INLINE < 1 << QP_INLINE_BITS, "max_inline fits its field");
_Static_assert(MAX_MULTICAST_MEMBERS < 1 << QP_GROUP_BITS, "group_count fits its field");

/*
 * The parts that few QPs need are allocated at first need: `pacer`, `wait` and `failure.detail`.
 * An XRC target has no `send_cq`. Its `srq`, `pd` and `recv_cq` are its latest request's, or NULL.
 */
struct uroce_qp {
	struct transport *transport;
	struct uroce_pd *pd;
	struct record *record;	  /* in the statistics store; it holds the QP's counters */
	struct record *set_shard; /* this engine's part of the QP's counter set, or NULL */
	struct uroce_cq *send_cq;
	struct uroce_cq *recv_cq;
	struct pacer *pacer;		/* NULL unless the QP's rate is limited */
	struct published_qp *published; /* NULL unless local peers can see the QP */

	struct {
		struct neighbour *neighbour; /* a connected QP's next hop; NULL for UD */
		union {
			struct tx_peer *peer; /* connected: the QP has a reference to it */
			uint64_t ah_serial; /* UD: the address handle that `hdr_template` is for */
		};
	} path;
	struct hdr_template hdr_template; /* for both requests and responses */

	uint32_t qpn;
	/* What the data path needs from the QP's row of qp_types. */
	struct {
		uint8_t id : QP_TYPE_BITS; /* enum uroce_qp_type */
		bool reliable : 1;
		bool datagram : 1;
		bool is_initiator : 1;
		bool is_target : 1;
		uint8_t opcode_base;
	} type;
	uint8_t mtu_shift;  /* log2 of attr.mtu */
	uint8_t send_flags; /* ORed into each request's flags */
	uint32_t max_inline : QP_INLINE_BITS;
	uint32_t group_count : QP_GROUP_BITS; /* multicast groups that it is attached to */
	bool record_is_in_use : 1;	      /* by a peer that is stopped within a direct access */
	struct uroce_qp_attr attr;
	void *context;

	struct uroce_srq *srq;
	struct work_queue sq;
	struct work_queue rq;
	struct requester req;
	struct responder resp;

	struct memory_waiter waiter;
	struct qp_wait *wait;
	struct {
		const char *reason; /* a word from reasons.h, or NULL */
		char *detail;	    /* NULL if there is no reason, or there was no memory */
	} failure;
};

/* uroce_qp_create without its checks. The search for a free QPN begins at `first_index`. */
int qp_create(struct transport *transport, struct uroce_pd *pd, const struct uroce_qp_init *init,
	      uint32_t first_index, struct uroce_qp **qp);
/* uroce_qp_destroy, also for the replica of an XRC target. */
void qp_destroy(struct uroce_qp *qp);
/* Gives a replica a state from RESET to SQD, and all its attributes. Fails as uroce_qp_modify. */
int qp_adopt_attr(struct uroce_qp *qp, const struct uroce_qp_attr *attr);
/* Takes the QP off the engine's ready lists and timers. */
void qp_halt(struct uroce_qp *qp);
/* Moves the QP to RESET, and discards its work requests, queued packets and completions. */
void qp_reset(struct uroce_qp *qp);
/* Every change of state goes through here, which keeps the QP's record and the gauge right. */
void qp_set_attr(struct uroce_qp *qp, const struct uroce_qp_attr *attr);
void qp_raise_event(struct uroce_qp *qp, enum uroce_async_type type);
/* Builds a header template for a connected QP's path, as `attr` gives the path. */
void qp_build_template(const struct uroce_qp *qp, const struct uroce_qp_attr *attr,
		       uint8_t traffic_class, struct hdr_template *hdr);

/* Whether the QP is in RTR, RTS, SQD or SQE. */
static inline bool qp_can_receive(const struct uroce_qp *qp)
{
	return qp->attr.state >= UROCE_QP_RTR && qp->attr.state <= UROCE_QP_SQE;
}

static inline bool qp_can_send(const struct uroce_qp *qp)
{
	return qp->attr.state == UROCE_QP_RTS || qp->attr.state == UROCE_QP_SQD;
}

/* Whether a connected QP's peer has another address than the device's. */
static inline bool qp_peer_is_remote(const struct uroce_qp *qp)
{
	return qp->hdr_template.qpns.is_remote;
}

/* The QP that takes a connected QP's packets: its peer, or a replica of that (xrc/initiator.h). */
static inline uint32_t qp_dest_qpn(const struct uroce_qp *qp)
{
	return qp->hdr_template.qpns.dest_qpn;
}

/* The process slot of a connected QP's peer. On another host, that is past every slot. */
static inline unsigned int qp_peer_slot(const struct uroce_qp *qp)
{
	return qp_peer_is_remote(qp) ? UROCE_MAX_PROC_SLOT + 1 : qpn_engine(qp_dest_qpn(qp));
}

/* Whether both ends follow the rule of the link's `queues_requests`. */
static inline bool qp_queues_requests(const struct uroce_qp *qp)
{
	const struct uroce_link *link = qp->transport->link;

	return link->queues_requests && (link->uplink_capacity == 0 || !qp_peer_is_remote(qp));
}

static inline bool requester_has_unsent(const struct uroce_qp *qp)
{
	return qp->req.wqe.next != qp->sq.head;
}

static inline struct send_wqe *qp_oldest_request(const struct uroce_qp *qp)
{
	return work_queue_at(&qp->sq, qp->sq.tail);
}

static inline const struct recv_wqe *qp_oldest_receive(const struct uroce_qp *qp)
{
	return work_queue_at(&qp->rq, qp->rq.tail);
}

/* Whether the QP's domain has on-demand regions. This is only a hint, so the load is relaxed. */
static inline bool qp_may_page(const struct uroce_qp *qp)
{
	return unlikely(atomic_load_explicit(&qp->pd->has_paging, memory_order_relaxed));
}
