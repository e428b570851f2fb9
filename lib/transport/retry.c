/* SPDX-License-Identifier: BSD-3-Clause */
/* The requester's waits, and its ways back: the ACK timeout, gaps, RNR NAKs and ARP. */
#include "transport/qp.h"
#include "wire/time_code.h"

#define RNR_RETRY_FOR_EVER 7
#define ARP_POLL_NS NS_PER_MS
#define WINDOW_AFTER_LOSS_MIN 16U

static void set_timer(struct uroce_qp *qp, uint64_t duration)
{
	struct transport *transport = qp->transport;

	qp->req.waiting_since = transport->now;
	timer_set(&transport->wheel, &qp->req.timer, transport->now + duration);
}

void retry_restart_timer(struct uroce_qp *qp)
{
	if (unlikely(qp->req.pause != PAUSE_NONE))
		return;
	if (requester_in_flight(qp) != 0 && qp->attr.timeout != 0)
		set_timer(qp, timeout_code_ns(qp->attr.timeout));
	else
		timer_stop(&qp->req.timer);
}

void retry_pause(struct uroce_qp *qp, enum pause pause, uint64_t duration)
{
	qp->req.pause = pause;
	requester_unschedule(qp);
	set_timer(qp, duration);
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
	if (qp->req.retries < qp->attr.retry) {
		qp->req.retries++;
		return true;
	}
	qp_count(qp, CNT_RETRY_EXCEEDED_ERR, 1);
	qp_explain_silence(qp);
	qp_fail_request(qp, UROCE_WC_RETRY_EXC_ERR);
	return false;
}

static void resend(struct uroce_qp *qp)
{
	struct requester *req = &qp->req;

	if (!take_retry(qp))
		return;
	qp_count(qp, CNT_COMPLETER_RETRY_ERR, 1);
	req->recovering = true;
	req->window = RTE_MAX(req->window / 2, WINDOW_AFTER_LOSS_MIN);
	retry_rewind(qp);
}

void retry_after_gap(struct uroce_qp *qp)
{
	requester_note_loss(qp);
	if (!qp->req.recovering)
		resend(qp);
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
	req->retries = 0;
	req->recovering = true;
	/* All that follows a refused packet is thrown away, so try with one. */
	req->window = 1;
	retry_pause(qp, PAUSE_RNR, rnr_code_ns(timer_code));
	retry_rewind(qp);
}

static void solicit(struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;

	arp_solicit(transport->net, &transport->port, qp->neighbour, transport->now);
}

void retry_await_neighbour(struct uroce_qp *qp)
{
	solicit(qp);
	retry_pause(qp, PAUSE_ARP, ARP_POLL_NS);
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

	if (neighbour_mac(qp->neighbour) != 0) {
		resume(qp);
		return;
	}
	if (qp->attr.timeout != 0 && waited >= timeout_code_ns(qp->attr.timeout)) {
		count_timeout(qp, waited);
		if (!take_retry(qp))
			return;
		qp->req.waiting_since = transport->now;
	}
	solicit(qp);
	timer_set(&transport->wheel, &qp->req.timer, transport->now + ARP_POLL_NS);
}

void retry_timer_expired(struct timer *timer)
{
	struct uroce_qp *qp = container_of(timer, struct uroce_qp, req.timer);
	uint64_t waited = qp->transport->now - qp->req.waiting_since;

	switch ((enum pause)qp->req.pause) {
	case PAUSE_NONE:
		count_timeout(qp, waited);
		/* Twice in a row: the peer may have a new MAC. */
		if (qp->req.retries != 0)
			solicit(qp);
		requester_take_route(qp, &qp->transport->retries);
		qp->req.window = WINDOW_AFTER_LOSS_MIN;
		resend(qp);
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
