/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Selective retransmission between two uroce ends, on a link that `may_drop`.
 *
 * An end offers it with BTH_SELECTIVE, a reserved bit that a standard peer ignores: the responder
 * in a sequence NAK, and the requester when it asks again for a READ. A peer that understands sets
 * the bit too. Only then does either end behave differently from the standard:
 *
 * - sack.c: the responder keeps requests that come behind a gap, and lists its gaps in an OP_SACK.
 * - selective.c: the requester resends those packets. It keeps responses that come behind a gap
 *   too, and asks for a replay of the missing ones, with their count in BTH_REPLAY_MASK.
 *
 * Packets are still executed in order. An ACK timeout, an RNR NAK or a lack of memory falls back to
 * go-back-N. read_pieces.c, which needs no offer, keeps its state here too.
 */
#pragma once

#include "transport/loss/reorder.h"
#include "transport/qp/wait.h"

#define MAX_READ_PIECES 32
#define MAX_REPLAYS 32

/* selective.c. The arrays are indexed by PSN modulo their length. */
struct scoreboard {
	uint32_t request_horizon; /* the responder has told of all packets before this */
	uint32_t executed_end;	  /* the responder has executed and answered all before this */
	uint32_t resent;	  /* packets that are on their way again */
	uint32_t lost_from;	  /* no earlier PSN is set in `lost` */
	bool must_probe;
	bool has_probed; /* and no SACK has come since */
	uint64_t lost[MAX_RECOVERY_SPAN / 64];
	/* The low bits of psn.sent_end when the PSN was last resent. */
	uint16_t resent_before[MAX_RECOVERY_SPAN];
	struct reorder_buffer responses;
};

/* read_pieces.c: where outstanding pieces end that are not the last of their READ. */
struct read_pieces {
	uint32_t head;
	uint32_t tail;
	uint32_t ends[MAX_READ_PIECES];
};

/* duplicate.c fills this, and resp_tx.c sends it ahead of other responses. */
struct replay_queue {
	uint32_t head;
	uint32_t tail;
	/* Each is a copy of a resource, with `end_psn` after the last response that is wanted. */
	struct responder_resource entries[MAX_REPLAYS];
};

/* Allocated at a loss or a long READ, and freed when the QP has had no use for it for a while. */
struct recovery {
	struct uroce_qp *qp;
	struct timer timer;
	uint32_t expected_psn; /* the responder's, when the timer was set */

	/* sack.c */
	uint32_t horizon; /* past the newest request that has come */
	struct reorder_buffer requests;

	struct replay_queue replays;
	struct scoreboard board;
	struct read_pieces pieces;
};

/* Whether a connected QP's packets cross a network that drops. */
static inline bool qp_path_may_drop(const struct uroce_qp *qp)
{
	return qp->transport->link->may_drop && qp_peer_is_remote(qp);
}

static inline bool packet_offers_selective(const struct uroce_qp *qp, const struct packet *packet)
{
	return (packet_reserved_bits(packet) & BTH_SELECTIVE) && qp_path_may_drop(qp);
}

static inline struct recovery *recovery_of(const struct uroce_qp *qp)
{
	return qp->wait != NULL ? qp->wait->recovery : NULL;
}

/* Returns NULL for lack of memory, or if too many QPs have one. */
struct recovery *recovery_get(struct uroce_qp *qp);
void recovery_free(struct uroce_qp *qp);
