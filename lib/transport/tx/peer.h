/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A tx_peer stands for one neighbour or, on a shared device, one process. It has the ready list of
 * an engine's QPs that send there, and limits the packets that those QPs have in flight together.
 * Their windows alone add up to more than a receive ring holds, and to queues that outlast an ACK
 * timeout.
 *
 * A QP's packets stop counting one or two epochs after it last sent or got a response. So QPs whose
 * remote QP is gone can't block the others for good.
 */
#pragma once

#include "net/neighbour.h"

#define INFLIGHT_EPOCH_BITS 24 /* an epoch lasts 2^24 ns, which is 17 ms */
#define TX_PEER_BUCKETS 2048

struct transport;

TAILQ_HEAD(qp_list, uroce_qp);

/* A process on a shared device. */
struct proc_id {
	unsigned int proc_slot;
	uint32_t generation;
};

/* Compares generations, because a new process can take a slot before the last exit is reported. */
static inline bool proc_id_has_exited(struct proc_id proc_id, struct proc_id exited)
{
	return proc_id.proc_slot == exited.proc_slot && proc_id.generation <= exited.generation;
}

/* congestion/window.c */
struct congestion_state {
	uint32_t capacity; /* the most that `inflight_limit` may be */
	bool has_lost;
	bool paces_reads;
	uint64_t window;
	uint64_t floor; /* of `window`, before `floor_until` */
	uint64_t floor_until;
};

struct tx_peer {
	struct qp_list requesters;	 /* QPs with requests to send */
	TAILQ_ENTRY(tx_peer) ready_link; /* in the scheduler's list, while `requesters` has any */
	uint32_t inflight_limit;
	uint32_t epoch;
	uint32_t inflight[2]; /* packets sent in this epoch and the one before, by epoch % 2 */
	struct congestion_state congestion;
	struct neighbour *neighbour;
	struct proc_id proc_id;
	unsigned int ring; /* the QPNs' top bits, where each value has a stream or a socket */
	unsigned int references;
	LIST_ENTRY(tx_peer) all_link;
	LIST_ENTRY(tx_peer) bucket_link;
};

struct tx_peer_table {
	LIST_HEAD(, tx_peer) all;
	LIST_HEAD(tx_peer_bucket, tx_peer) buckets[TX_PEER_BUCKETS];
};

/* One QP's part of its tx_peer's `inflight`. */
struct qp_inflight {
	uint32_t epoch;
	uint32_t packets;
};

/* Finds or adds the tx_peer for a remote QP, and takes a reference. Fails as net_route does. */
int tx_peer_get(struct transport *transport, const struct uroce_addr *addr, uint32_t peer_qpn,
		struct tx_peer **peer);
/* Drops a reference. `peer` may be NULL. */
void tx_peer_put(struct transport *transport, struct tx_peer *peer);

/* Forgets the packets of old epochs, and returns how many more packets may be in flight. */
static inline uint32_t tx_peer_room(struct tx_peer *peer, uint64_t now)
{
	uint32_t epoch = now >> INFLIGHT_EPOCH_BITS;
	uint32_t packets;

	if (epoch != peer->epoch) {
		peer->inflight[epoch % 2] = 0;
		if (epoch != peer->epoch + 1)
			peer->inflight[(epoch + 1) % 2] = 0;
		peer->epoch = epoch;
	}
	packets = peer->inflight[0] + peer->inflight[1];
	return packets < peer->inflight_limit ? peer->inflight_limit - packets : 0;
}

/* Lowers a QP's packets in flight to at most `packets`. */
static inline void inflight_lower(struct tx_peer *peer, struct qp_inflight *inflight,
				  uint32_t packets)
{
	if (packets >= inflight->packets)
		return;
	/* tx_peer_room has already forgotten the packets of an older epoch. */
	if (peer->epoch - inflight->epoch < 2)
		peer->inflight[inflight->epoch % 2] -= inflight->packets - packets;
	inflight->packets = packets;
}

/* Sets a QP's packets in flight after it has sent, and moves them to the current epoch. */
static inline void inflight_set(struct tx_peer *peer, struct qp_inflight *inflight,
				uint32_t packets)
{
	inflight_lower(peer, inflight, 0);
	*inflight = (struct qp_inflight){peer->epoch, packets};
	peer->inflight[peer->epoch % 2] += packets;
}

/* Lowers a QP's packets in flight after a response, which also shows that the rest still count. */
static inline void inflight_renew(struct tx_peer *peer, struct qp_inflight *inflight,
				  uint32_t packets)
{
	if (likely(inflight->epoch == peer->epoch || inflight->packets == 0))
		inflight_lower(peer, inflight, packets);
	else
		inflight_set(peer, inflight, RTE_MIN(packets, inflight->packets));
}
