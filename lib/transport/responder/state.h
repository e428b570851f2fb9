/* SPDX-License-Identifier: BSD-3-Clause */
/* The state of a QP's responder, grouped by the file that maintains each part. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include <rte_branch_prediction.h>

#include "wire/roce.h"

/*
 * The functions that check or execute a request return its outcome: one of these two, or the AETH
 * syndrome of the NAK that refuses the request.
 */
#define REQUEST_OK SYNDROME_ACK
#define REQUEST_MUST_WAIT 0xff /* the packet must be queued, and tried again */

/* A READ or an atomic that was accepted. It is kept to answer a duplicate: see duplicate.c. */
struct responder_resource {
	uint32_t psn;
	uint32_t end_psn;
	uint32_t msn;
	/* The part of a READ that is still to be sent. */
	uint32_t next_psn;
	uint32_t key;
	uint32_t length;
	union {
		uint64_t addr;
		uint64_t original; /* the value that an atomic found */
	};
	uint32_t srqn;	   /* XRC */
	uint8_t operation; /* enum operation */
	bool pending;	   /* its response has yet to be sent */
	bool started;	   /* the first packet of that response has left */
	bool is_replay;	   /* a copy, from which a few responses are sent again */
};

/* rd_atomic.c: at least the last max_dest_rd_atomic resources. The indices run freely. */
struct resource_ring {
	struct responder_resource *entries;
	uint32_t mask;
	uint32_t head;	     /* the next to be used */
	uint32_t next;	     /* no resource before this is pending; a duplicate moves it back */
	uint32_t unanswered; /* the first whose response was never sent in full */
};

/* resp_tx.c */
struct resp_tx_state {
	uint8_t syndrome;     /* of the ACK or NAK that is pending, or 0 */
	bool scheduled;	      /* in the engine's ready list of responders */
	bool waits_for_pages; /* of a READ response */
};

struct responder {
	uint32_t expected_psn;
	uint32_t msn;
	/* The SEND or WRITE that has begun and not ended. */
	struct {
		uint64_t addr; /* these three are a WRITE's RETH */
		uint32_t key;
		uint32_t length;
		uint32_t offset;   /* the bytes received so far */
		uint8_t operation; /* enum operation; OPERATION_NONE between messages */
	} message;

	uint16_t queued_count;	    /* packets in the queue of struct qp_wait */
	bool nak_sent;		    /* for expected_psn, so later PSNs are dropped in silence */
	bool fatal_error;	    /* the QP fails once its pending NAK has left */
	bool error_in_cq : 1;	    /* a receive's status reports fatal_error, so no event does */
	bool established : 1;	    /* UROCE_ASYNC_COMM_EST was raised */
	bool no_receive_logged : 1; /* REASON_NO_RECEIVE is logged once for a QP */
	bool is_selective : 1;	    /* the peer has offered selective retransmission */
	bool has_gaps : 1;	    /* loss/sack.c has seen requests past expected_psn */
	bool has_replays : 1;	    /* in the queue of struct recovery */

	struct resp_tx_state tx;
	TAILQ_ENTRY(uroce_qp) ready_link;
	struct resource_ring resources;
	uint32_t polled;      /* the first receive whose slot is not free yet */
	uint32_t last_cnp_ns; /* the low 32 bits of the time when a CNP was last sent */
};

static inline struct responder_resource *resource_at(const struct resource_ring *ring,
						     uint32_t index)
{
	return &ring->entries[index & ring->mask];
}

static inline bool resources_have_pending(const struct resource_ring *ring)
{
	return ring->next != ring->head;
}

static inline bool responder_has_data_to_send(const struct responder *resp)
{
	return resources_have_pending(&resp->resources) || unlikely(resp->has_replays);
}
