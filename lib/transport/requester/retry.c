/* SPDX-License-Identifier: BSD-3-Clause */
/* The requester's waits, and its ways back: the ACK timeout, gaps, RNR NAKs and ARP. */
#include "transport/qp/calls.h"
#include "uroce_times.h"
#include "wire/time_code.h"

#define RNR_RETRY_FOR_EVER 7
#define ARP_POLL_NS NS_PER_MS
#define WINDOW_AFTER_TIMEOUT 16U
/* Enough to keep two cores busy, and yet little to send again. */
#define WINDOW_AFTER_LOSS_MIN 32U
#define MOST_PROBES 10
#define MOST_BACKOFF 20
#define PROBE_SLACK_NS (10 * NS_PER_US)
#define UNKNOWN_ROUND_TRIP_NS (200 * NS_PER_US)

static bool is_lossy(const struct uroce_qp *qp)
{
	return qp->transport->now < qp->req.lossy_until;
}

/* Probes don't move the timeout, which runs from the last progress or retry. */
void retry_restart_timer(struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;
	struct requester *req = &qp->req;
	uint64_t deadline = UINT64_MAX;

	if (unlikely(req->pause != PAUSE_NONE))
		return;
	if (req->probes == 0)
		req->waiting_since = transport->now;
	if (qp->attr.timeout != 0)
		deadline = req->waiting_since + timeout_code_ns(qp->attr.timeout);
	if (unlikely(is_lossy(qp)) && req->probes < MOST_PROBES) {
		uint64_t wait = 2 * (req->round_trip_ns ?: UNKNOWN_ROUND_TRIP_NS) + PROBE_SLACK_NS;

		deadline = RTE_MIN(deadline, transport->now + (wait << req->backoff));
	}
	if (unlikely(req->peer_gone))
		deadline = transport->now + PEER_EXIT_GRACE_NS;
	if (requester_in_flight(qp) != 0 && deadline != UINT64_MAX)
		timer_set(&transport->wheel, &req->timer, deadline);
	else
		timer_stop(&req->timer);
}

void retry_note_progress(struct uroce_qp *qp, uint32_t packets)
{
	struct requester *req = &qp->req;

	if (unlikely(req->route != qp->route) && qp->type == UROCE_QP_RC) {
		/* It timed out, and yet the peer lives. */
		requester_take_route(qp, qp->route);
		requester_note_loss(qp);
		req->lossy_until = qp->transport->now + LOSS_MEMORY_NS;
	}
	if (unlikely(is_lossy(qp)) && req->window >= WINDOW_AFTER_LOSS_MIN) {
		uint32_t growth = req->growth + packets;

		packets = growth / req->window;
		req->growth = growth % req->window;
	}
	req->window = RTE_MIN(req->window + packets, (uint32_t)MAX_WINDOW);
	req->retries = 0;
	req->rnr_retries = 0;
	req->probes = 0;
	req->recovering = false;
	req->peer_not_ready = false;
}

/*
 * An adapter that lacks a receive answers each try at once, which keeps any timeout from running
 * out. A process on a shared device answers later, so the next timeout is a long one.
 */
static void note_peer_not_ready(struct uroce_qp *qp)
{
	qp->req.retries = 0;
	qp->req.peer_not_ready = qp->transport->link->queues_requests;
}

void retry_await_responder(struct uroce_qp *qp)
{
	note_peer_not_ready(qp);
	qp->req.answered = true;
	qp->req.timed_at = 0;
	qp->req.probes = 0;
	retry_restart_timer(qp);
}

void retry_pause(struct uroce_qp *qp, enum pause pause, uint64_t duration)
{
	qp->req.pause = pause;
	requester_unschedule(qp);
	qp->req.probes = 0;
	qp->req.waiting_since = qp->transport->now;
	timer_set(&qp->transport->wheel, &qp->req.timer, qp->transport->now + duration);
}

static void resume(struct uroce_qp *qp)
{
	qp->req.pause = PAUSE_NONE;
	retry_restart_timer(qp);
	requester_schedule(qp);
}

void retry_end_page_pause(struct uroce_qp *qp)
{
	if (qp->req.pause != PAUSE_PAGE)
		return;
	qp_count(qp, CNT_STALLED_PAGE_FAULT_NS, qp->transport->now - qp->req.waiting_since);
	resume(qp);
}

void retry_rewind(struct uroce_qp *qp)
{
	struct requester *req = &qp->req;

	req->psn = req->unacked;
	req->next = qp->sq.tail;
	req->timed_at = 0;
	flight_land(req->route, &req->flight, 0);
	retry_restart_timer(qp);
	requester_schedule(qp);
}

/* Fails the QP if it has no retry left. */
static bool take_retry(struct uroce_qp *qp)
{
	if (qp->req.retries < qp->attr.retry && !qp->req.peer_gone) {
		qp->req.retries++;
		return true;
	}
	qp_count(qp, CNT_RETRY_EXCEEDED_ERR, 1);
	qp_explain_silence(qp);
	qp_fail_request(qp, UROCE_WC_RETRY_EXC_ERR);
	return false;
}

static void resend(struct uroce_qp *qp, uint32_t window)
{
	struct requester *req = &qp->req;

	if (!take_retry(qp))
		return;
	qp_count(qp, CNT_COMPLETER_RETRY_ERR, 1);
	req->recovering = true;
	req->window = window;
	req->probes = 0;
	req->backoff = 0;
	retry_rewind(qp);
}

void retry_after_gap(struct uroce_qp *qp)
{
	requester_note_loss(qp);
	if (qp->req.recovering)
		return;
	qp->req.lossy_until = qp->transport->now + LOSS_MEMORY_NS;
	resend(qp, RTE_MAX(qp->req.window / 2, WINDOW_AFTER_LOSS_MIN));
}

void retry_after_rnr(struct uroce_qp *qp, uint8_t timer_code)
{
	struct requester *req = &qp->req;

	if (req->pause == PAUSE_RNR && req->recovering)
		return;
	if (qp->attr.rnr_retry != RNR_RETRY_FOR_EVER && req->rnr_retries++ == qp->attr.rnr_retry) {
		qp_count(qp, CNT_RETRY_RNR_EXCEEDED_ERR, 1);
		qp_explain(qp, "peer_not_ready",
			   "gave up after %u RNR retries: %s has no receive buffer, or waits "
			   "for pages. Post receives sooner, or prefetch",
			   qp->attr.rnr_retry, ADDR_TEXT(&qp->attr.peer));
		qp_fail_request(qp, UROCE_WC_RNR_RETRY_EXC_ERR);
		return;
	}
	note_peer_not_ready(qp);
	req->recovering = true;
	/* All that follows a refused packet is thrown away, so try with one. */
	req->window = 1;
	retry_pause(qp, PAUSE_RNR, rnr_code_ns(timer_code));
	retry_rewind(qp);
}

void retry_await_neighbour(struct uroce_qp *qp)
{
	retry_pause(qp, PAUSE_ARP, ARP_POLL_NS);
}

void retry_await_room(struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;

	if (!transport->link->blocks_per_peer || qp->attr.timeout == 0 ||
	    qp->req.timer.deadline != 0)
		return;
	qp->req.waiting_since = transport->now;
	timer_set(&transport->wheel, &qp->req.timer,
		  transport->now + timeout_code_ns(qp->attr.timeout));
}

static bool has_route_to(const struct transport *transport, struct proc_id exited)
{
	const struct route *route;

	LIST_FOREACH (route, &transport->routes, link)
		if (proc_id_has_exited(route->proc_id, exited))
			return true;
	return false;
}

void transport_handle_peer_exit(struct transport *transport, struct proc_id exited)
{
	if (!has_route_to(transport, exited))
		return;
	for (uint32_t slot = 0; slot < transport->slots_end; slot++) {
		struct uroce_qp *qp = transport->qps[slot];

		if (qp == NULL || qp->type != UROCE_QP_RC || !qp_receives(qp) ||
		    !proc_id_has_exited(qp->route->proc_id, exited))
			continue;
		qp->req.peer_gone = true;
		if (qp_sends(qp))
			retry_restart_timer(qp);
	}
}

static void count_timeout(struct uroce_qp *qp, uint64_t waited)
{
	qp_count(qp, CNT_LOCAL_ACK_TIMEOUT_ERR, 1);
	qp_count(qp, CNT_STALLED_TIMEOUT_NS, waited);
}

/* A peer that does not answer ARP gets as long as one that does not acknowledge. */
static void poll_neighbour(struct uroce_qp *qp, uint64_t waited)
{
	struct transport *transport = qp->transport;
	struct neighbour *neighbour =
		qp->neighbour ?: datagram_address(qp, work_queue_at(&qp->sq, qp->req.next));

	qp->req.gave_up_asking =
		qp->type != UROCE_QP_RC && waited >= UNRELIABLE_NEIGHBOUR_TIMEOUT_NS;
	if (neighbour_mac(neighbour) != 0 || qp->req.gave_up_asking) {
		resume(qp);
		return;
	}
	if (qp->attr.timeout != 0 && waited >= timeout_code_ns(qp->attr.timeout)) {
		count_timeout(qp, waited);
		if (!take_retry(qp))
			return;
		qp->req.waiting_since = transport->now;
	}
	transport_solicit(transport, neighbour);
	timer_set(&transport->wheel, &qp->req.timer, transport->now + ARP_POLL_NS);
}

/* The tail of a burst, a NAK or a retransmission may be lost, and then nothing else would tell. */
static void probe(struct uroce_qp *qp)
{
	qp_count(qp, CNT_LOSS_PROBES, 1);
	qp->req.probes++;
	qp->req.backoff += qp->req.backoff < MOST_BACKOFF;
	qp->req.recovering = true;
	retry_rewind(qp);
}

void retry_timer_expired(struct timer *timer)
{
	struct uroce_qp *qp = container_of(timer, struct uroce_qp, req.timer);
	uint64_t waited = qp->transport->now - qp->req.waiting_since;

	switch ((enum pause)qp->req.pause) {
	case PAUSE_NONE:
		if (qp->req.peer_gone) {
			take_retry(qp);
			break;
		}
		if (qp->attr.timeout == 0 || waited < timeout_code_ns(qp->attr.timeout)) {
			probe(qp);
			break;
		}
		if (qp->req.peer_not_ready && waited < NOT_READY_TIMEOUT_NS) {
			timer_set(&qp->transport->wheel, timer,
				  qp->req.waiting_since + NOT_READY_TIMEOUT_NS);
			break;
		}
		qp->req.peer_not_ready = false;
		count_timeout(qp, waited);
		/* Twice in a row: the peer may have a new MAC. */
		if (qp->req.retries != 0)
			transport_solicit(qp->transport, qp->neighbour);
		requester_take_route(qp, &qp->transport->unlimited);
		resend(qp, WINDOW_AFTER_TIMEOUT);
		break;
	case PAUSE_RNR:
		qp_count(qp, CNT_STALLED_RNR_NS, waited);
		resume(qp);
		break;
	case PAUSE_PAGE:
		retry_end_page_pause(qp);
		break;
	case PAUSE_ARP:
		poll_neighbour(qp, waited);
		break;
	}
}
