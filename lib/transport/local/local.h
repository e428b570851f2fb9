/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the verbs library tells the transport about its program, and asks about the local peers.
 * Only the engine's owner may make these calls, and only on a link with `lossless`, `shm` and
 * `wakeups`.
 *
 *   published.h   what a process shows its peers; publish.c writes it, and peers.c maps theirs
 *   direct.c      chooses direct access; direct_access.c makes it, and direct_count.c counts it
 *   executor.c    lets several threads do so at once
 *   recall.c      does so for requests that a stalled peer has left in the link
 *   exchange.c    recognises a ping-pong of writes
 *   wakeup.c      wakes the program that waits for a frame's completion
 *   lossless.c    keeps the ACK timeout from running while a peer is only slow
 */
#pragma once

#include "uroce_transport.h"

struct transport;
struct uroce_engine;

struct transport *engine_transport(struct uroce_engine *engine);

/* direct.c */

/* Lets this process and its peers access each other's memory. Call it before the first QP. */
void transport_allow_direct(struct transport *transport);
/*
 * Whether the program posts faster than it could access the peer's memory. Its requests then go as
 * frames. Otherwise each is executed directly, unless the peer polls. The caller also receives at
 * once what it sends to its own process, so that needs no wake-up.
 */
void transport_set_pipelined(struct transport *transport, bool is_pipelined);
/* The peer that has got a request as a frame only because it says that it polls, or 0. */
unsigned int transport_take_trusted_peer(struct transport *transport);
/* Whether any QP is ready to send, and whether one QP has requests that it has not sent. */
bool transport_has_ready_qps(const struct transport *transport);
bool qp_has_unsent(const struct uroce_qp *qp);
uint32_t qp_unpolled_requests(const struct uroce_qp *qp);

/* exchange.c */

/* It stays valid for as long as the device runs. */
struct exchange_turn {
	const struct published_qp *entry;
	uint32_t messages;
	bool comes_as_frame; /* the peer's answer does */
};

/*
 * Whether a post is a write that answers one of the peer's. Call it before the write is sent, since
 * the next answer may come at once.
 */
bool exchange_note_post(const struct uroce_qp *qp);
/* Afterwards. Returns false unless the post was such a write, and has left. */
bool exchange_get_turn(struct uroce_qp *qp, struct exchange_turn *turn);
bool exchange_has_answer(const struct exchange_turn *turn);

/* recall.c */

/* The greater value is the more urgent. */
enum peer_progress {
	PEER_HAS_ALL,	 /* it has taken all our frames */
	PEER_IS_STALLED, /* it has not received since the last check, and we could do no more */
	PEER_IS_READING,
	PEER_WAS_HELPED, /* it is stalled, and we have executed some of the requests ourselves */
};

bool transport_peer_has_all(struct transport *transport, unsigned int proc_slot);
/*
 * Checks a peer that may have unread frames. If it is stalled, this executes a few of the writes
 * and reads among them. It wakes the peer if that says that it polls, or with `insists`.
 */
enum peer_progress transport_check_peer(struct transport *transport, unsigned int proc_slot,
					bool insists);
/* Checks all peers, and returns the most urgent result. */
enum peer_progress transport_check_peers(struct transport *transport, bool insists);

/* wakeup.c. A peer that sends what will complete on an armed CQ writes the event's token itself. */

/* Call it before the CQ has a QP. If there is no room, the CQ's events come through the engine. */
void cq_publish(struct uroce_cq *cq, uint32_t event_id);
/* After uroce_cq_notify. The caller must then look for frames that came before. */
void cq_publish_arming(struct uroce_cq *cq);
/* For the event, or the CQ's end. Returns whether a peer has undertaken to write the token. */
bool cq_withdraw_arming(struct uroce_cq *cq);
bool cq_is_claimed(const struct uroce_cq *cq);

/* queues/cq.c */
bool cq_has_qps(const struct uroce_cq *cq);
