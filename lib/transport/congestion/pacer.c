/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A QP has a pacer only while it has a rate: one that its program set, or one that congestion
 * notifications have cut. The others pay one test a turn.
 */
#include <errno.h>

#include "transport/congestion/dcqcn.h"
#include "transport/qp/calls.h"
#include "wire/time_code.h"

/* What a QP may save up: a little more than a tick of the timers. */
#define BURST_NS (20 * NS_PER_US)
/* And how late a sleeping engine may wake without costing a QP part of its limit. */
#define CATCH_UP_NS (2 * NS_PER_MS)
#define USUAL_TIMEOUT_CODE 14

struct pacer {
	struct uroce_qp *qp;
	struct dcqcn dcqcn;
	struct timer timer;
	double credit; /* in bytes; the QP may send unless it is in debt */
	uint64_t credited_at;
	uint64_t late_ns; /* how late the timer last was */
	uint64_t due_at;
	uint64_t waiting_since;
	uint64_t response_due; /* the latest time for a response that waits; 0: none does */
	bool responded_last;
	bool charges; /* for the turn under way */
};

/* In bytes a nanosecond; 0: none. */
static double rate_of(const struct uroce_qp *qp)
{
	double limit = qp->attr.rate_limit_kbps / 8e6;
	double cut;

	dcqcn_recover(&qp->pacer->dcqcn, qp->transport->now);
	cut = qp->pacer->dcqcn.rate;
	return limit != 0 && (cut == 0 || limit < cut) ? limit : cut;
}

static void resume(struct timer *timer)
{
	struct pacer *pacer = container_of(timer, struct pacer, timer);
	struct uroce_qp *qp = pacer->qp;
	uint64_t now = qp->transport->now;

	qp_count(qp, CNT_STALLED_PACING_NS, now - pacer->waiting_since);
	/* A congested path is the wrong place to catch up. */
	pacer->late_ns = pacer->dcqcn.rate == 0 ? RTE_MIN(now - pacer->due_at, CATCH_UP_NS) : 0;
	if (qp_sends(qp))
		requester_schedule(qp);
	if (qp->resp.fetch_next != qp->resp.fetch_head)
		reply_schedule(qp);
	if (rate_of(qp) == 0)
		pacer_stop(qp);
}

static void wait_until(struct pacer *pacer, uint64_t time)
{
	struct transport *transport = pacer->qp->transport;

	if (pacer->timer.deadline == 0)
		pacer->waiting_since = transport->now;
	else if (pacer->timer.deadline <= time)
		return;
	pacer->due_at = time;
	timer_set(&transport->wheel, &pacer->timer, time);
}

int pacer_start(struct uroce_qp *qp)
{
	if (qp->pacer != NULL) {
		/* Its rate may be about to rise. */
		if (qp->pacer->timer.deadline != 0)
			wait_until(qp->pacer, qp->transport->now);
		return 0;
	}
	qp->pacer = host_alloc(qp->transport->allocator, sizeof(*qp->pacer));
	if (qp->pacer == NULL)
		return -ENOMEM;
	qp->pacer->qp = qp;
	qp->pacer->timer.expired = resume;
	return 0;
}

void pacer_stop(struct uroce_qp *qp)
{
	if (qp->pacer != NULL)
		timer_remove(&qp->pacer->timer);
	host_free(qp->transport->allocator, qp->pacer);
	qp->pacer = NULL;
}

uint64_t pacer_kbps(const struct uroce_qp *qp)
{
	return qp->pacer != NULL ? (uint64_t)(rate_of(qp) * 8e6 + 0.5) : qp->attr.rate_limit_kbps;
}

static void earn(struct pacer *pacer, double rate, uint64_t now)
{
	pacer->credit = RTE_MIN(pacer->credit + (double)(now - pacer->credited_at) * rate,
				(double)(BURST_NS + pacer->late_ns) * rate);
	pacer->credited_at = now;
}

/*
 * An atomic's answer is an ACK. And the peer's ACK timeout runs while a read response waits: we
 * aren't told how long that is, but most programs give both ends the same.
 */
static bool response_must_go(struct uroce_qp *qp)
{
	const struct responder *resp = &qp->resp;
	uint64_t now = qp->transport->now;

	if (qp->pacer->response_due == 0)
		qp->pacer->response_due =
			now + timeout_code_ns(qp->attr.timeout ?: USUAL_TIMEOUT_CODE) / 2;
	return resp->fetches[resp->fetch_next & resp->fetch_mask].operation != OPF_READ ||
	       now >= qp->pacer->response_due;
}

static unsigned int allow_requests(struct pacer *pacer, double rate, unsigned int budget)
{
	const struct uroce_qp *qp = pacer->qp;

	if (pacer->credit >= 0)
		return (unsigned int)RTE_MIN((double)budget, pacer->credit / qp->attr.mtu + 1);
	wait_until(pacer, qp->transport->now + (uint64_t)(-pacer->credit / rate) + 1);
	return 0;
}

static unsigned int allow_responses(struct pacer *pacer, double rate, unsigned int budget)
{
	struct uroce_qp *qp = pacer->qp;

	if (response_must_go(qp)) {
		pacer->charges = false;
		return 1;
	}
	/* An engine sends responses first, so they would take all the credit for ever. */
	if (pacer->credit >= 0 && pacer->responded_last && qp->req.scheduled) {
		pacer->responded_last = false;
		wait_until(pacer, qp->transport->now);
		return 0;
	}
	budget = allow_requests(pacer, rate, budget);
	if (budget == 0)
		wait_until(pacer, pacer->response_due);
	else
		pacer->responded_last = true;
	return budget;
}

/* Returns the turn's rate. At 0 the pacer may be gone. */
static double begin_turn(struct uroce_qp *qp)
{
	struct pacer *pacer = qp->pacer;
	double rate = rate_of(qp);

	pacer->charges = rate != 0;
	if (rate != 0)
		earn(pacer, rate, qp->transport->now);
	else if (pacer->timer.deadline == 0)
		pacer_stop(qp);
	return rate;
}

unsigned int pacer_allow_requests(struct uroce_qp *qp, unsigned int budget)
{
	struct pacer *pacer = qp->pacer;
	double rate = begin_turn(qp);

	return rate != 0 ? allow_requests(pacer, rate, budget) : budget;
}

unsigned int pacer_allow_responses(struct uroce_qp *qp, unsigned int budget)
{
	struct pacer *pacer = qp->pacer;
	double rate = begin_turn(qp);

	if (rate == 0)
		return budget;
	budget = allow_responses(pacer, rate, budget);
	if (budget != 0)
		pacer->response_due = 0;
	return budget;
}

void pacer_charge(struct uroce_qp *qp, uint32_t bytes)
{
	if (qp->pacer->charges)
		qp->pacer->credit -= bytes;
}

void pacer_cut(struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;
	struct dcqcn *dcqcn = &qp->pacer->dcqcn;

	dcqcn_recover(dcqcn, transport->now);
	if (dcqcn->rate == 0)
		dcqcn_start(dcqcn, atomic_load(&transport->shared->speed), transport->now);
	dcqcn_cut(dcqcn, rate_of(qp), transport->now);
}
