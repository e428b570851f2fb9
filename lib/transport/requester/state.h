/* SPDX-License-Identifier: BSD-3-Clause */
/* The state of a QP's requester and completer, grouped by the file that maintains each part. */
#pragma once

#include "base/timer.h"
#include "transport/tx/peer.h"

#define RNR_RETRY_FOR_EVER 7

/* Why a requester may not send for now. */
enum pause {
	PAUSE_NONE,
	PAUSE_RNR,	 /* for the time that an RNR NAK gave */
	PAUSE_NEIGHBOUR, /* until the next hop's MAC is known */
	PAUSE_PAGE,	 /* until the pager has mapped a buffer */
};

/* qp/page_faults.c */
struct prefault_state {
	uint32_t next_wqe;  /* the first request whose pages were not asked for */
	uint16_t remaining; /* prefaulting stops once this many more requests had all their pages */
};

/* diagnosis.c: what the requester has seen of its peer, to explain a failure with. */
struct peer_evidence {
	bool answered;	     /* the peer has answered a packet that we sent */
	bool long_delivered; /* a payload longer than SAFE_PAYLOAD has got through */
	bool psn_mismatch;   /* before `answered`, a response named a PSN that we never sent */
	bool had_loss;	     /* after `answered`, packets were lost */
	union {
		uint32_t peer_expected_psn; /* with psn_mismatch, until `answered` */
		uint32_t loss_psn;	    /* with had_loss: the latest loss */
	};
};

/* completer.c: the round-trip time, which is sampled from one packet at a time. */
struct rtt_estimator {
	uint64_t sent_at; /* when `timed_psn` left; 0: no packet is being timed */
	uint32_t timed_psn;
	uint32_t estimate_ns; /* 0: unknown */
};

/* What a QP whose ACK timeout has passed still waits for, before it retransmits. */
enum overdue {
	OVERDUE_NOT_YET,
	OVERDUE_REQUESTS,  /* the peer has yet to take our frames, or to answer them */
	OVERDUE_RESPONSES, /* we have yet to receive the frames that are on their way */
};

/* retry.c. "Progress" is the acknowledgement of a packet that had none. */
struct retry_state {
	struct timer timer; /* ends the pause, or else is the ACK timeout or the next loss probe */
	uint64_t waiting_since;
	uint64_t lossy_until;	     /* the path counts as lossy before this time */
	uint16_t acked_since_growth; /* packets since the window last grew, while lossy */
	uint8_t retries;	     /* since the last progress */
	uint8_t rnr_retries;	     /* since the last progress */
	uint8_t probes;		     /* since the last progress or retry */
	uint8_t probe_backoff;	     /* probes since the last round-trip sample or retry */
	uint8_t pause;		     /* enum pause */
	uint8_t overdue : 2;	     /* enum overdue */
	bool link_is_full : 1;	     /* the last burst ended for lack of room */
	bool passed_acks : 1;	     /* requests were completed before their ACKs came */
	bool recovering : 1;	     /* has rewound, so further reports of that loss are stale */
	bool peer_not_ready : 1;     /* the responder said that it waits, since the last progress */
	bool peer_exited : 1;	     /* peer_exit.c: the peer's process has exited */
	bool neighbour_timed_out : 1; /* next_hop.c: UC or UD has given up waiting for a MAC */
};

/* tx/scheduler.h */
struct requester_tx {
	struct tx_peer *peer; /* the QP's own, or the engine's unlimited tx_peer */
	struct qp_inflight inflight;
	TAILQ_ENTRY(uroce_qp) ready_link;
};

/* Every QP has this struct, so its fields are ordered for little padding: see IDLE_QP_BUDGET. */
struct requester {
	/* Send queue indices: polled <= sq.tail <= next <= unstarted <= sq.head. */
	struct {
		uint32_t polled;    /* the first WQE whose slot is not free yet */
		uint32_t next;	    /* the WQE that psn.next belongs to */
		uint32_t unstarted; /* the first WQE that has no PSNs yet */
	} wqe;
	/* PSNs: unacked <= next <= sent_end. */
	struct {
		uint32_t unacked;  /* the oldest that is not acknowledged */
		uint32_t next;	   /* the next to send; a retry moves it back */
		uint32_t sent_end; /* past the newest that was ever sent */
	} psn;
	uint16_t window;	  /* the most packets that may be unacknowledged */
	uint16_t rd_atomics;	  /* READs and atomics that are outstanding */
	uint32_t local_ops_done;  /* binds and invalidations that are executed, but not completed */
	int32_t credits;	  /* receives that the peer has for further requests */
	bool scheduled;		  /* in the ready list of tx.peer */
	bool has_lost;		  /* loss/selective.c has packets to resend */
	uint8_t bth_bits;	  /* for the BTH's reserved bits */
	bool uses_credits : 1;	  /* the peer's ACKs have credit counts, as only hardware's do */
	bool draining : 1;	  /* in SQD, and a request that had begun has not completed */
	bool has_offered : 1;	  /* selective retransmission, so an OP_SACK may come */
	bool is_selective : 1;	  /* the peer has offered it too */
	bool holds_responses : 1; /* that came behind a gap */
	bool uses_rxe_icrc : 1;	  /* in its flushes: see wire/rxe_icrc.h */
	bool icrc_is_settled : 1; /* the peer has answered a flush with the right ICRC */
	bool has_pieces : 1;	  /* loss/read_pieces.c has some outstanding */

	struct prefault_state prefault;
	struct peer_evidence evidence;
	struct rtt_estimator rtt;
	struct requester_tx tx;
	struct retry_state retry;
};

static inline uint32_t requester_psns_in_flight(const struct requester *req)
{
	return req->psn.next - req->psn.unacked;
}
