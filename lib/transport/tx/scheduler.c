/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Lets the QPs in the ready lists send, round robin. Each QP is taken off its list to send, and
 * schedules itself again if it has more. A pass ends with the QP that was last when the pass began.
 */
#include "transport/tx/scheduler.h"

#include "transport/local/direct.h"
#include "transport/local/local.h"
#include "transport/qp/error.h"
#include "transport/requester/requester.h"
#include "transport/responder/resp_tx.h"
#include "transport/tx/backpressure.h"
#include "transport/tx/batching.h"

/* How soon to look again at QPs that a full link, an in-flight limit or the pager holds back. */
#define HELD_BACK_POLL_NS (250 * NS_PER_US)
/* While the link to a peer is full, a pass tries only this many of its QPs. */
#define MAX_REFUSED_QPS 32
/* A saturated port has a backlog most of the time, but none that lasts this long. */
#define LONG_BACKLOG_NS NS_PER_MS

void tx_scheduler_init(struct tx_scheduler *scheduler)
{
	TAILQ_INIT(&scheduler->peers);
	TAILQ_INIT(&scheduler->responders);
	TAILQ_INIT(&scheduler->unlimited.requesters);
	scheduler->unlimited.inflight_limit = INT32_MAX;
}

inline bool transport_has_ready_qps(const struct transport *transport)
{
	return !TAILQ_EMPTY(&transport->tx.responders) || !TAILQ_EMPTY(&transport->tx.peers);
}

/* The peer of a QP with gaps has to learn of them at once. */
static bool ack_may_wait(const struct uroce_qp *qp)
{
	return qp_peer_is_remote(qp) && qp->resp.tx.syndrome == SYNDROME_ACK &&
	       !qp->resp.has_gaps && !responder_has_data_to_send(&qp->resp);
}

static unsigned int send_responses(struct transport *transport)
{
	struct uroce_qp *last = TAILQ_LAST(&transport->tx.responders, qp_list);
	struct uroce_qp *qp = NULL;
	unsigned int sent = 0;

	while (qp != last && sent < transport->burst) {
		qp = TAILQ_FIRST(&transport->tx.responders);
		responder_unschedule(qp);
		if (unlikely(transport->tx.holds & HOLD_ACKS) && ack_may_wait(qp)) {
			responder_schedule(qp);
			transport->tx.has_held_acks = true;
			continue;
		}
		sent += resp_tx_send(qp, transport->burst - sent);
	}
	return sent;
}

static __rte_noinline unsigned int take_turn_directly(struct uroce_qp *qp, unsigned int budget,
						      uint32_t room)
{
	unsigned int packets = direct_send(qp, false);

	if (packets < MAX_WINDOW && qp_has_unsent(qp) && qp->req.retry.pause == PAUSE_NONE)
		return RTE_MIN(packets + requester_send(qp, budget, room), budget);
	requester_schedule(qp);
	publish_unsent(qp);
	return RTE_MIN(packets, budget);
}

static unsigned int send_requests_to_peer(struct transport *transport, struct tx_peer *peer,
					  unsigned int budget)
{
	struct uroce_qp *last = TAILQ_LAST(&peer->requesters, qp_list);
	struct uroce_qp *qp = NULL;
	unsigned int refused = 0;
	unsigned int sent = 0;

	while (qp != last && sent < budget && refused < MAX_REFUSED_QPS) {
		uint32_t room = tx_peer_room(peer, transport->now);
		unsigned int before = sent;

		if (room == 0)
			break;
		qp = TAILQ_FIRST(&peer->requesters);
		requester_unschedule(qp);
		if (unlikely(direct_may_send(qp)))
			sent += take_turn_directly(qp, budget - sent, room);
		else
			sent += requester_send(qp, budget - sent, room);
		/* The unlimited tx_peer's QPs have different peers. */
		if (unlikely(qp->req.retry.link_is_full) && sent == before &&
		    peer != &transport->tx.unlimited)
			refused++;
	}
	return sent;
}

static unsigned int send_requests(struct transport *transport)
{
	struct tx_peer_list *peers = &transport->tx.peers;
	struct tx_peer *last = TAILQ_LAST(peers, tx_peer_list);
	struct tx_peer *peer = NULL;
	unsigned int sent = 0;

	while (peer != last && sent < transport->burst) {
		peer = TAILQ_FIRST(peers);
		TAILQ_REMOVE(peers, peer, ready_link);
		TAILQ_INSERT_TAIL(peers, peer, ready_link);
		sent += send_requests_to_peer(transport, peer, transport->burst - sent);
	}
	return sent;
}

/* A batch's last packet may be shorter than the others, so the ACKs follow the requests. */
static __rte_noinline unsigned int send_in_batches(struct transport *transport)
{
	struct tx_scheduler *tx = &transport->tx;
	unsigned int sent = tx->holds & HOLD_REQUESTS ? 0 : send_requests(transport);

	if (sent != 0)
		tx->holds = 0;
	tx->has_held_acks = false;
	return sent + send_responses(transport);
}

unsigned int transport_send(struct transport *transport)
{
	unsigned int sent;

	if (unlikely(transport->cq_overran))
		qp_fail_on_overrun_cqs(transport);
	if (!transport_has_ready_qps(transport) || backpressure_stops_all_qps(transport))
		return 0;
	memory_enter(transport->memory, transport->index);
	if (unlikely(transport->link->host_stack != NULL)) {
		sent = send_in_batches(transport);
	} else if (transport->requests_first && !TAILQ_EMPTY(&transport->tx.peers)) {
		/* In a ping-pong, the peer can then work on our request while we build the ACK. */
		sent = send_requests(transport);
		transport_flush(transport);
		sent += send_responses(transport);
	} else {
		sent = send_responses(transport);
		sent += send_requests(transport);
	}
	memory_leave(transport->memory, transport->index);
	return sent;
}

static __rte_noinline void time_backlog(struct transport *transport)
{
	struct link_stall *stall = &transport->link_stall;

	if (stall->since == 0)
		stall->since = transport->now;
	if (transport->now - stall->since >= LONG_BACKLOG_NS) {
		stall->began = stall->since;
		stall->ended = transport->now;
	}
	if (!transport->port.backlog)
		stall->since = 0;
}

void transport_flush(struct transport *transport)
{
	icrc_batch_flush(&transport->icrc_batch);
	port_flush(&transport->port);
	if (transport->local.flush_count != 0)
		publish_flushed(transport);
	if (unlikely(transport->port.backlog || transport->link_stall.since != 0))
		time_backlog(transport);
}

uint64_t transport_next_timer(const struct transport *transport, bool held_back)
{
	uint64_t next = wheel_next(&transport->wheel);

	if (held_back || transport_has_ready_qps(transport) ||
	    backpressure_stops_all_qps(transport) || transport->cq_overran ||
	    !fault_queue_is_idle(transport->faults))
		return RTE_MIN(next, transport->now + HELD_BACK_POLL_NS);
	return next;
}
