/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A QP. Its requester sends requests, and its completer takes their responses.
 * Its responder executes the peer's requests, and its reply side sends what they are owed.
 */
#pragma once

#include "base/host.h"
#include "transport/queues/cq.h"
#include "transport/queues/wqe.h"

/* Whatever the links' MTUs, a packet with this much payload gets through. */
#define ALWAYS_CARRIED 1024

/* In case the pager's queue was full, and so no word comes. */
#define PAGE_RETRY_NS (10 * NS_PER_MS)

/* A request's outcome at the responder is the syndrome that it earns, or the second of these. */
#define EXECUTED SYNDROME_ACK
#define MUST_WAIT 0xff

enum pause {
	PAUSE_NONE,
	PAUSE_RNR,
	PAUSE_ARP,
	PAUSE_PAGE,
};

/* In PSNs, unacked <= psn <= sent_end. In the send queue, tail <= next <= fresh <= head. */
struct requester {
	uint32_t polled;   /* the first WQE whose slot is not free yet; at most the tail */
	uint32_t next;	   /* the WQE that `psn` belongs to */
	uint32_t fresh;	   /* the first WQE without PSNs */
	uint32_t psn;	   /* the next to send */
	uint32_t unacked;  /* the oldest that is not acknowledged */
	uint32_t sent_end; /* past the newest that was ever sent */
	uint16_t window;
	uint16_t growth;    /* packets acknowledged since the window last grew, while lossy */
	uint32_t locals;    /* binds and invalidations that are done, but not completed */
	uint16_t fetches;   /* reads and atomics under way */
	uint16_t foresight; /* it looks ahead until so many more requests had all their pages */
	uint8_t retries;    /* used since the last progress, as are rnr_retries */
	uint8_t rnr_retries;
	uint8_t backoff; /* probes since the last clean round trip or retry */
	uint8_t probes;	 /* since the last progress or retry */
	uint8_t pause;
	bool recovering; /* has gone back to `unacked`, so more news of that loss is old */
	bool scheduled;
	bool answered;	     /* the peer has answered a packet that we sent */
	bool long_arrived;   /* the peer has acknowledged a packet that not every link carries */
	bool counts_credits; /* only hardware gives them */
	bool draining;
	bool has_lost : 1;	 /* packets were lost, last at `loss_psn`, while the peer lived */
	bool heard_stray : 1;	 /* a response named a PSN that we never sent; see `stray_psn` */
	bool peer_gone : 1;	 /* its process has ended */
	bool peer_not_ready : 1; /* it has said so since the last progress */
	bool gave_up_asking : 1; /* UC and UD: for the neighbour's MAC */
	uint32_t timed_psn;
	uint32_t round_trip_ns;
	uint64_t timed_at; /* when `timed_psn` left; 0: none is timed */
	uint64_t waiting_since;
	uint64_t lossy_until;
	struct route *route; /* the QP's, or the unlimited one */
	struct flight flight;
	TAILQ_ENTRY(uroce_qp) turn;
	struct timer timer; /* the pause's, or else the ACK timeout */
	uint32_t foreseen;  /* the first request whose pages were not asked for */
	int32_t credits;    /* receives that the peer has for further requests */
	union {
		struct {		    /* RC */
			uint32_t stray_psn; /* that the peer expected */
			uint32_t loss_psn;
		};
		uint64_t ah_serial; /* UD: whose header the QP holds */
	};
};

/* A read or atomic that was executed, kept so that a duplicate gets the same answer. */
struct fetch {
	uint32_t psn;
	uint32_t end_psn;
	uint32_t msn;
	/* What is still to be sent. */
	uint32_t next_psn;
	uint32_t key;
	uint32_t length;
	union {
		uint64_t addr;
		uint64_t original; /* an atomic's */
	};
	uint16_t operation;
	bool owed;
	bool begun;
};

struct responder {
	uint32_t psn; /* the one expected */
	uint32_t msn;
	/* The message under way. */
	uint64_t write_addr;
	uint32_t write_key;
	uint32_t write_length;
	uint32_t offset;
	uint16_t operation; /* OPF_SEND, OPF_WRITE or 0 */

	uint16_t held_count; /* of the packets in `wait` */
	bool reply_waits;    /* for pages too */
	uint8_t syndrome;    /* of the ACK or NAK that is owed, or 0 */
	bool discarding;     /* it has sent a NAK for `psn`, and says no more until that comes */
	bool heard;	     /* a packet has come */
	bool remarked;	     /* on its lack of receives, which is logged once */
	bool broken;	     /* a fatal NAK is owed, and the QP fails once that has left */
	bool told;	     /* a receive's completion has shown the program why the QP is broken */
	bool scheduled;
	TAILQ_ENTRY(uroce_qp) turn;

	uint32_t fetch_mask;
	uint32_t fetch_head;
	uint32_t fetch_next;  /* none before this is owed */
	uint32_t fetch_fresh; /* the first that was never answered in full */
	struct fetch *fetches;
	uint32_t last_cnp_ns; /* the low bits of the time */
	uint32_t polled;      /* the first receive whose slot is not free yet */
};

/* What few QPs need is made at first need: a pacer, a wait, and the detail of a failure. */
struct uroce_qp {
	struct transport *transport;
	struct uroce_pd *pd;
	struct record *record; /* in the ledger, with its counters */
	struct record *share;  /* of its counter set, or NULL */
	struct uroce_cq *send_cq;
	struct uroce_cq *recv_cq;
	struct neighbour *neighbour;
	struct pacer *pacer; /* while it has a rate */
	struct header header;
	uint32_t qpn;
	uint8_t type;
	uint8_t transport_bits; /* of its opcodes */
	uint8_t mtu_shift;
	uint8_t send_flags; /* added to each request's */
	uint32_t max_inline : 12;
	uint32_t groups : 20;
	struct uroce_qp_attr attr;
	struct route *route;
	void *context;
	struct uroce_srq *srq;
	struct work_queue sq;
	struct work_queue rq;
	struct requester req;
	struct responder resp;
	struct memory_waiter waiter;
	struct qp_wait *wait;
	const char *reason;
	char *detail; /* NULL if it has no reason, or there was no memory */
};

_Static_assert(MAX_INLINE < 1 << 12 && MAX_MULTICAST_MEMBERS < 1 << 20, "they fit a QP");

/* What its record says of a QP. */
struct qp_attrs {
	uint8_t type;
	uint8_t state;
	uint16_t engine;
	uint32_t pid;
	uint32_t set;
	uint32_t peer_qpn;
	struct uroce_addr peer;
};

static inline uint32_t qp_set_number(const struct uroce_qp *qp)
{
	return qp->share != NULL ? record_key(qp->share) : 0;
}

static inline bool qp_receives(const struct uroce_qp *qp)
{
	return qp->attr.state >= UROCE_QP_RTR && qp->attr.state <= UROCE_QP_SQE;
}

static inline bool qp_sends(const struct uroce_qp *qp)
{
	return qp->attr.state == UROCE_QP_RTS || qp->attr.state == UROCE_QP_SQD;
}

static inline void qp_announce(struct uroce_qp *qp, enum uroce_async_type type)
{
	transport_raise_event(qp->transport, type, qp, qp->context);
}

static inline struct send_wqe *oldest_request(const struct uroce_qp *qp)
{
	return work_queue_at(&qp->sq, qp->sq.tail);
}

static inline const struct recv_wqe *oldest_receive(const struct uroce_qp *qp)
{
	return work_queue_at(&qp->rq, qp->rq.tail);
}

static inline uint32_t requester_in_flight(const struct uroce_qp *qp)
{
	return qp->req.psn - qp->req.unacked;
}

static inline void requester_note_loss(struct uroce_qp *qp)
{
	qp->req.has_lost = true;
	qp->req.loss_psn = qp->req.unacked;
}

static inline bool qp_may_page(const struct uroce_qp *qp)
{
	return unlikely(atomic_load_explicit(&qp->pd->has_paging, memory_order_relaxed));
}
