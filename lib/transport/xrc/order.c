/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An adapter sends to the SRQs of several processes without a pause, so a gap in the PSNs that one
 * replica sees may only be another replica's part. The requests behind such a gap are held, until
 * the entry shows that their turn has come. If that takes long, one NAK asks for the gap again.
 */
#include "transport/local/publish.h"
#include "transport/loss/sack.h"
#include "transport/qp/count.h"
#include "transport/responder/resp_tx.h"
#include "transport/responder/responder.h"
#include "transport/xrc/xrc.h"
#include "uroce_times.h"

/* Nothing wakes a replica, so it looks again after a part of the time that it has waited. */
#define MIN_POLL_NS (10 * NS_PER_US)
#define POLL_DIVISOR 4

struct held_requests {
	struct uroce_qp *qp;
	struct timer timer;
	uint64_t since; /* when `expected_psn` last moved */
	uint32_t expected_psn;
	struct reorder_buffer packets;
};

void xrc_drop_held_requests(struct uroce_qp *qp)
{
	struct held_requests *held = xrc_target_of(qp)->held;

	if (held == NULL)
		return;
	timer_remove(&held->timer);
	reorder_clear(&held->packets, qp->transport);
	host_free(qp->transport->allocator, held);
	xrc_target_of(qp)->held = NULL;
}

/* A request may fail the QP, which drops the rest. */
static void execute_due(struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;
	struct xrc_target *target = xrc_target_of(qp);

	memory_enter(transport->memory, transport->index);
	while (target->held != NULL && qp->resp.queued_count == 0) {
		struct queued_packet *next =
			reorder_take(&target->held->packets, transport, qp->resp.expected_psn);

		if (next == NULL)
			break;
		responder_accept(qp, &next->packet);
		packet_pool_put(transport, next);
	}
	memory_leave(transport->memory, transport->index);
	xrc_share_progress(qp);
	publish_expected_psn(qp);
}

static void poll_held(struct timer *timer)
{
	struct uroce_qp *qp = container_of(timer, struct held_requests, timer)->qp;
	struct transport *transport = qp->transport;
	struct held_requests *held;
	uint64_t waited_ns;

	xrc_sync(qp);
	execute_due(qp);
	held = xrc_target_of(qp)->held;
	if (held == NULL)
		return;
	/* No other replica can go on before our own responses have left. */
	if (held->expected_psn != qp->resp.expected_psn ||
	    resources_have_pending(&qp->resp.resources)) {
		held->expected_psn = qp->resp.expected_psn;
		held->since = transport->now;
	}
	waited_ns = transport->now - held->since;
	if (held->packets.run_count == 0 || waited_ns >= XRC_HOLD_NS) {
		xrc_drop_held_requests(qp);
		return;
	}
	timer_set(&transport->wheel, timer,
		  transport->now + RTE_MAX(waited_ns / POLL_DIVISOR, MIN_POLL_NS));
	if (waited_ns >= XRC_GAP_WAIT_NS && !qp->resp.nak_sent && !qp->resp.fatal_error &&
	    qp->resp.queued_count == 0) {
		qp_count(qp, CNT_OUT_OF_SEQ_REQUEST, 1);
		resp_tx_nak(qp, SYNDROME_SEQUENCE);
	}
}

/* Whether another replica may have the missing packets. It gets only whole messages. */
static bool gap_may_be_elsewhere(const struct uroce_qp *qp, const struct packet *packet)
{
	const struct uroce_srq *srq = xrc_find_srq(qp, packet_srqn(packet));
	const struct responder *resp = &qp->resp;

	if (srq == NULL || resp->has_gaps || !(packet->flags & OPF_FIRST) ||
	    resp->message.operation != OPERATION_NONE)
		return false;
	/* A local initiator is one of ours, which waits between two replicas. */
	if (qp->transport->link->procs != NULL && !qp_peer_is_remote(qp))
		return false;
	return resp->nak_sent ? srq->xrcd->is_spread : xrcd_is_spread(srq->xrcd);
}

bool xrc_hold_request(struct uroce_qp *qp, const struct packet *packet, uint32_t psn)
{
	struct transport *transport = qp->transport;
	struct held_requests *held = xrc_target_of(qp)->held;
	uint64_t poll_at = transport->now + MIN_POLL_NS;

	/* A replay is never executed, so it has no turn to wait for. */
	if (responder_replay_count(qp, packet) != 0)
		return held != NULL;
	if (held == NULL) {
		if (!gap_may_be_elsewhere(qp, packet))
			return false;
		held = host_alloc(transport->allocator, sizeof(*held));
		if (held == NULL)
			return false;
		held->qp = qp;
		held->since = transport->now;
		held->expected_psn = qp->resp.expected_psn;
		held->timer.expired = poll_held;
		xrc_target_of(qp)->held = held;
	}
	/* A packet that finds no room is a further gap, which draws its NAK in due course. */
	if (!reorder_add(&held->packets, transport, packet, request_psns(qp, packet, psn)))
		qp_count(qp, CNT_OUT_OF_SEQUENCE, 1);
	if (held->timer.deadline == 0 || held->timer.deadline > poll_at)
		timer_set(&transport->wheel, &held->timer, poll_at);
	return true;
}
