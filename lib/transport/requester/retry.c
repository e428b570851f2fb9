/* SPDX-License-Identifier: BSD-3-Clause */
/* Retransmits after an ACK timeout, a sequence error or an RNR NAK, and sizes the window. */
#include "transport/requester/retry.h"

#include "base/trace.h"
#include "transport/congestion/window.h"
#include "transport/local/lossless.h"
#include "transport/loss/selective.h"
#include "transport/qp/count.h"
#include "transport/qp/error.h"
#include "transport/requester/diagnosis.h"
#include "transport/requester/next_hop.h"
#include "transport/tx/scheduler.h"
#include "uroce_times.h"
#include "wire/time_code.h"

#define WINDOW_AFTER_TIMEOUT 16U
/* This many packets keep two cores busy, and are yet few to send again. */
#define MIN_WINDOW_AFTER_LOSS 32U

/*
 * On a lossy path, the tail of a burst, a NAK or a retransmission may be lost, and only the ACK
 * timeout would tell. So a loss probe retransmits after two round trips, and uses no retry.
 */
#define MAX_PROBES 10
#define MAX_PROBE_BACKOFF 20
#define PROBE_SLACK_NS (10 * NS_PER_US)
#define DEFAULT_RTT_NS (200 * NS_PER_US)

/* A QP past its timeout looks again after a quarter of that wait, within these bounds. */
#define MIN_RECHECK_NS (100 * NS_PER_US)
#define MAX_RECHECK_NS (100 * NS_PER_MS)
#define RECHECK_DIVISOR 4
/* An engine that is behind with receiving gets one part in this many of the timeout to catch up. */
#define CATCH_UP_DIVISOR 8

static bool path_is_lossy(const struct uroce_qp *qp)
{
	return qp->transport->now < qp->req.retry.lossy_until;
}

static uint64_t probe_delay_ns(const struct requester *req)
{
	uint64_t rtt_ns = req->rtt.estimate_ns != 0 ? req->rtt.estimate_ns : DEFAULT_RTT_NS;

	return (2 * rtt_ns + PROBE_SLACK_NS) << req->retry.probe_backoff;
}

void retry_restart_timer(struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;
	struct retry_state *retry = &qp->req.retry;
	/* A peer that has exited will never make room. */
	bool is_waiting =
		requester_psns_in_flight(&qp->req) != 0 ||
		unlikely(retry->peer_exited && retry->link_is_full && requester_has_unsent(qp));
	uint64_t deadline = UINT64_MAX;

	if (unlikely(retry->pause != PAUSE_NONE))
		return;
	retry->overdue = OVERDUE_NOT_YET;
	/* The ACK timeout runs from the last progress or retry. A probe does not move it. */
	if (retry->probes == 0)
		retry->waiting_since = transport->now;
	if (qp->attr.timeout != 0)
		deadline = retry->waiting_since + retry_timeout_ns(qp);
	if (unlikely(path_is_lossy(qp)) && retry->probes < MAX_PROBES)
		deadline = RTE_MIN(deadline, transport->now + probe_delay_ns(&qp->req));
	if (unlikely(retry->peer_exited))
		deadline = transport->now + PEER_EXIT_GRACE_NS;
	if (is_waiting && deadline != UINT64_MAX)
		timer_set(&transport->wheel, &retry->timer, deadline);
	else
		timer_stop(&retry->timer);
}

/* The window grows by a packet for each acknowledged packet, or after a loss for each window. */
static void grow_window(struct uroce_qp *qp, uint32_t acked_packets)
{
	struct requester *req = &qp->req;
	uint32_t growth = acked_packets;

	if (unlikely(path_is_lossy(qp)) && req->window >= MIN_WINDOW_AFTER_LOSS &&
	    !req->is_selective) {
		uint32_t acked = req->retry.acked_since_growth + acked_packets;

		growth = acked / req->window;
		req->retry.acked_since_growth = acked % req->window;
	}
	req->window = RTE_MIN(req->window + growth, window_max(qp));
}

/* For a real loss: the probes did not come too early, and a recovery has no round-trip sample. */
static void limit_probe_backoff(struct retry_state *retry)
{
	retry->probe_backoff = RTE_MIN(retry->probe_backoff, 1);
}

void retry_on_progress(struct uroce_qp *qp, uint32_t packets)
{
	struct retry_state *retry = &qp->req.retry;

	/* A timeout moved the QP to the unlimited tx_peer. The peer lives, so packets were lost. */
	if (qp->type.reliable && unlikely(qp->req.tx.peer != qp->path.peer)) {
		requester_set_tx_peer(qp, qp->path.peer);
		diagnosis_record_loss(&qp->req);
		retry->lossy_until = qp->transport->now + LOSS_MEMORY_NS;
	}
	grow_window(qp, packets);
	if (qp->type.reliable)
		window_on_progress(qp, packets);
	if (unlikely(retry->recovering) && !qp->req.is_selective)
		qp->req.bth_bits = 0;
	if (unlikely(qp->req.has_lost || qp->req.holds_responses))
		limit_probe_backoff(retry);
	retry->retries = 0;
	retry->rnr_retries = 0;
	retry->probes = 0;
	retry->recovering = false;
	retry->peer_not_ready = false;
}

/*
 * An adapter that lacks a receive answers each try at once, so the retries never run out. A process
 * on a shared device answers later, so there the next ACK timeout is NOT_READY_TIMEOUT_NS.
 */
static void mark_peer_not_ready(struct uroce_qp *qp)
{
	qp->req.retry.retries = 0;
	qp->req.retry.peer_not_ready = qp_queues_requests(qp);
}

void retry_on_responder_wait(struct uroce_qp *qp)
{
	mark_peer_not_ready(qp);
	qp->req.evidence.answered = true;
	qp->req.rtt.sent_at = 0;
	qp->req.retry.probes = 0;
	retry_restart_timer(qp);
}

void retry_pause(struct uroce_qp *qp, enum pause pause, uint64_t duration_ns)
{
	struct transport *transport = qp->transport;
	struct retry_state *retry = &qp->req.retry;

	requester_unschedule(qp);
	retry->pause = pause;
	retry->probes = 0;
	retry->waiting_since = transport->now;
	timer_set(&transport->wheel, &retry->timer, transport->now + duration_ns);
}

void retry_end_pause(struct uroce_qp *qp)
{
	qp->req.retry.pause = PAUSE_NONE;
	retry_restart_timer(qp);
	requester_schedule(qp);
}

void retry_end_page_pause(struct uroce_qp *qp)
{
	if (qp->req.retry.pause != PAUSE_PAGE)
		return;
	qp_count(qp, CNT_STALLED_PAGE_FAULT_NS, qp->transport->now - qp->req.retry.waiting_since);
	retry_end_pause(qp);
}

void retry_rewind(struct uroce_qp *qp)
{
	struct requester *req = &qp->req;

	req->psn.next = req->psn.unacked;
	req->wqe.next = qp->sq.tail;
	req->rtt.sent_at = 0;
	if (recovery_of(qp) != NULL)
		selective_forget(qp);
	inflight_lower(req->tx.peer, &req->tx.inflight, 0);
	retry_restart_timer(qp);
	requester_schedule(qp);
}

bool retry_consume(struct uroce_qp *qp)
{
	struct retry_state *retry = &qp->req.retry;

	if (retry->retries < qp->attr.retry && !retry->peer_exited) {
		retry->retries++;
		trace_qp_retry(qp->transport->shared->name, qp->qpn, qp->req.psn.unacked & PSN_MASK,
			       retry->retries);
		return true;
	}
	qp_count(qp, CNT_RETRY_EXCEEDED_ERR, 1);
	diagnose_retries_exceeded(qp);
	qp_fail_request(qp, UROCE_WC_RETRY_EXC_ERR);
	return false;
}

static void retransmit(struct uroce_qp *qp, uint32_t window)
{
	struct requester *req = &qp->req;

	if (!retry_consume(qp))
		return;
	qp_count(qp, CNT_COMPLETER_RETRY_ERR, 1);
	window_halve(qp);
	req->window = window;
	req->retry.recovering = true;
	req->retry.probes = 0;
	req->retry.probe_backoff = 0;
	retry_rewind(qp);
}

void retry_on_sequence_error(struct uroce_qp *qp)
{
	diagnosis_record_loss(&qp->req);
	if (qp->req.retry.recovering)
		return;
	qp->req.retry.lossy_until = qp->transport->now + LOSS_MEMORY_NS;
	retransmit(qp, RTE_MAX(qp->req.window / 2, MIN_WINDOW_AFTER_LOSS));
}

void retry_on_selective_loss(struct uroce_qp *qp)
{
	bool was_lossy = path_is_lossy(qp);

	diagnosis_record_loss(&qp->req);
	qp->req.retry.lossy_until = qp->transport->now + LOSS_MEMORY_NS;
	limit_probe_backoff(&qp->req.retry);
	/* The timer now has to run for a loss probe. */
	if (!was_lossy)
		retry_restart_timer(qp);
}

void retry_on_rnr_nak(struct uroce_qp *qp, uint8_t timer_code)
{
	struct retry_state *retry = &qp->req.retry;

	/* A second RNR NAK for the same try uses no retry. */
	if (retry->pause == PAUSE_RNR && retry->recovering)
		return;
	if (qp->attr.rnr_retry != RNR_RETRY_FOR_EVER) {
		if (retry->rnr_retries == qp->attr.rnr_retry) {
			qp_count(qp, CNT_RETRY_RNR_EXCEEDED_ERR, 1);
			diagnose_rnr_retries_exceeded(qp);
			qp_fail_request(qp, UROCE_WC_RNR_RETRY_EXC_ERR);
			return;
		}
		retry->rnr_retries++;
	}
	mark_peer_not_ready(qp);
	retry->recovering = true;
	/* The responder discards all that follows a refused packet, so retry with one packet. */
	qp->req.window = 1;
	retry_pause(qp, PAUSE_RNR, rnr_code_ns(timer_code));
	retry_rewind(qp);
}

void retry_count_timeout(struct uroce_qp *qp, uint64_t waited_ns)
{
	qp_count(qp, CNT_LOCAL_ACK_TIMEOUT_ERR, 1);
	qp_count(qp, CNT_STALLED_TIMEOUT_NS, waited_ns);
}

static void send_loss_probe(struct uroce_qp *qp)
{
	struct retry_state *retry = &qp->req.retry;

	qp_count(qp, CNT_LOSS_PROBES, 1);
	retry->probes++;
	if (retry->probe_backoff < MAX_PROBE_BACKOFF)
		retry->probe_backoff++;
	if (selective_probe(qp)) {
		retry_restart_timer(qp);
		return;
	}
	retry->recovering = true;
	retry_rewind(qp);
}

/* Whether our own link has kept the QP's packets back, or has no room for a retransmission. */
static bool is_held_back(const struct uroce_qp *qp)
{
	const struct link_stall *stall = &qp->transport->link_stall;
	uint64_t since = qp->req.retry.waiting_since;

	if (qp->req.retry.link_is_full && qp->req.scheduled)
		return true;
	return stall->ended > since && stall->began < since + retry_timeout_ns(qp) / 2;
}

/* Returns how much longer to wait for a response that is probably on its way, or 0. */
static uint64_t response_wait_ns(struct uroce_qp *qp, uint64_t waited_ns)
{
	struct retry_state *retry = &qp->req.retry;
	uint64_t timeout_ns = retry_timeout_ns(qp);

	if (qp->transport->link->lossless != NULL && !qp_peer_is_remote(qp)) {
		uint64_t overdue_ns = waited_ns >= timeout_ns ? waited_ns - timeout_ns : waited_ns;

		if (!lossless_awaits_response(qp))
			return 0;
		return RTE_MAX(RTE_MIN(overdue_ns / RECHECK_DIVISOR, MAX_RECHECK_NS),
			       MIN_RECHECK_NS);
	}
	/* If this process has been off its CPU, the response may lie in the receive ring. */
	if (!qp->transport->rx_is_behind || retry->overdue != OVERDUE_NOT_YET ||
	    waited_ns < timeout_ns)
		return 0;
	retry->overdue = OVERDUE_RESPONSES;
	return timeout_ns / CATCH_UP_DIVISOR;
}

/*
 * Nothing shows that the peer is rxe, but its silence after a flush. So every second retry of an
 * unanswered flush changes the form of its ICRC, and the QP keeps the form that was answered.
 */
static void try_other_icrc(struct uroce_qp *qp)
{
	struct requester *req = &qp->req;
	const struct send_wqe *wqe = work_queue_at(&qp->sq, qp->sq.tail);

	if (wqe->opcode == UROCE_WR_FLUSH && req->retry.retries % 2 == 1 && !req->icrc_is_settled &&
	    !qp_queues_requests(qp))
		req->uses_rxe_icrc = !req->uses_rxe_icrc;
}

void retry_on_flush_answered(struct uroce_qp *qp)
{
	/* After the second retry, the answer may be to either form. */
	if (!qp->req.uses_rxe_icrc && qp->req.retry.retries < 2)
		qp->req.icrc_is_settled = true;
}

static void ack_timer_expired(struct uroce_qp *qp, uint64_t waited_ns)
{
	struct transport *transport = qp->transport;
	struct retry_state *retry = &qp->req.retry;
	uint64_t wait_ns;

	/* A QP whose peer has exited has no retries, so this fails the QP. */
	if (retry->peer_exited) {
		retry_consume(qp);
		return;
	}
	if (is_held_back(qp)) {
		retry->waiting_since = transport->now;
		retry_restart_timer(qp);
		return;
	}
	wait_ns = response_wait_ns(qp, waited_ns);
	if (wait_ns != 0) {
		timer_set(&transport->wheel, &retry->timer, transport->now + wait_ns);
		return;
	}
	if (qp->attr.timeout == 0 || waited_ns < retry_timeout_ns(qp)) {
		send_loss_probe(qp);
		return;
	}
	if (retry->peer_not_ready && waited_ns < NOT_READY_TIMEOUT_NS) {
		timer_set(&transport->wheel, &retry->timer,
			  retry->waiting_since + NOT_READY_TIMEOUT_NS);
		return;
	}
	retry->peer_not_ready = false;
	retry_count_timeout(qp, waited_ns);
	/* After two timeouts in a row, ask whether the neighbour has a new MAC. */
	if (retry->retries != 0)
		transport_solicit(transport, qp->path.neighbour);
	try_other_icrc(qp);
	/* Retry outside the in-flight limit, so that a dead peer's QPs all fail on time. */
	requester_set_tx_peer(qp, &transport->tx.unlimited);
	retransmit(qp, WINDOW_AFTER_TIMEOUT);
}

void retry_timer_expired(struct timer *timer)
{
	struct uroce_qp *qp = container_of(timer, struct uroce_qp, req.retry.timer);
	uint64_t waited_ns = qp->transport->now - qp->req.retry.waiting_since;

	switch ((enum pause)qp->req.retry.pause) {
	case PAUSE_NONE:
		ack_timer_expired(qp, waited_ns);
		break;
	case PAUSE_RNR:
		qp_count(qp, CNT_STALLED_RNR_NS, waited_ns);
		retry_end_pause(qp);
		break;
	case PAUSE_PAGE:
		retry_end_page_pause(qp);
		break;
	case PAUSE_NEIGHBOUR:
		next_hop_poll(qp, waited_ns);
		break;
	}
}
