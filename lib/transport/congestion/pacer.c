/* SPDX-License-Identifier: BSD-3-Clause */
/* Spaces a QP's bursts, so that it keeps to the lower of its rate limit and its DCQCN rate. */
#include "transport/congestion/pacer.h"

#include <errno.h>

#include "transport/congestion/dcqcn.h"
#include "transport/qp/count.h"
#include "transport/tx/scheduler.h"
#include "wire/time_code.h"

/* A QP may save up the tokens of this long: a little more than a tick of the timer wheel. */
#define BURST_NS (20 * NS_PER_US)
/* If a sleeping engine wakes late, a QP may also use the tokens of up to this much of the delay. */
#define CATCH_UP_NS (2 * NS_PER_MS)
/* The ACK timeout that is assumed for the peer of a QP that has none itself. */
#define USUAL_TIMEOUT_CODE 14
#define KBPS_PER_BYTE_PER_NS 8e6

struct pacer {
	struct uroce_qp *qp;
	struct dcqcn dcqcn;
	uint32_t setting_changes; /* when its parameters were loaded */
	struct timer timer;
	double tokens; /* in bytes; the QP may send unless this is negative */
	uint64_t refilled_at;
	uint64_t late_ns; /* how late `timer` last expired */
	uint64_t due_at;  /* the deadline that `timer` was set to */
	uint64_t waiting_since;
	uint64_t response_due; /* when a waiting READ response must leave; 0: none waits */
	bool responded_last;   /* the last tokens went to responses, not to requests */
	bool charges;	       /* the current burst costs tokens */
};

static void load_params(struct pacer *pacer)
{
	const struct stats_store *store = pacer->qp->transport->stats_store;

	pacer->setting_changes = stats_setting_changes(store);
	cc_params_load(store, &pacer->dcqcn.params);
}

static void update_dcqcn(struct pacer *pacer)
{
	const struct transport *transport = pacer->qp->transport;

	if (unlikely(stats_setting_changes(transport->stats_store) != pacer->setting_changes))
		load_params(pacer);
	dcqcn_recover(&pacer->dcqcn, transport->now);
}

/* These two are in bytes a nanosecond; 0: unlimited. */
static double rate_limit(const struct uroce_qp *qp)
{
	return qp->attr.rate_limit_kbps / KBPS_PER_BYTE_PER_NS;
}

static double current_rate(const struct uroce_qp *qp)
{
	double limit = rate_limit(qp);
	struct dcqcn *dcqcn = &qp->pacer->dcqcn;

	update_dcqcn(qp->pacer);
	if (limit == 0)
		return dcqcn->rate;
	if (dcqcn->rate == 0)
		return limit;
	return RTE_MIN(limit, dcqcn->rate);
}

static void pacer_timer_expired(struct timer *timer)
{
	struct pacer *pacer = container_of(timer, struct pacer, timer);
	struct uroce_qp *qp = pacer->qp;
	uint64_t now = qp->transport->now;

	qp_count(qp, CNT_STALLED_PACING_NS, now - pacer->waiting_since);
	/*
	 * A QP must not catch up into a congested switch. But a bottleneck's senders often share
	 * CPUs with it, and would fall far below their rates if each late wake-up were lost.
	 */
	pacer->late_ns = pacer->dcqcn.rate == 0 || pacer->dcqcn.has_bottleneck
				 ? RTE_MIN(now - pacer->due_at, CATCH_UP_NS)
				 : 0;
	if (qp_can_send(qp))
		requester_schedule(qp);
	if (responder_has_data_to_send(&qp->resp))
		responder_schedule(qp);
	if (current_rate(qp) == 0)
		pacer_stop(qp);
}

/* Sets the timer to `time`, unless it will expire sooner. */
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
		/* The limit may be about to rise, so end any wait now. */
		if (qp->pacer->timer.deadline != 0)
			wait_until(qp->pacer, qp->transport->now);
		return 0;
	}
	qp->pacer = host_alloc(qp->transport->allocator, sizeof(*qp->pacer));
	if (qp->pacer == NULL)
		return -ENOMEM;
	qp->pacer->qp = qp;
	qp->pacer->timer.expired = pacer_timer_expired;
	load_params(qp->pacer);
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
	if (qp->pacer == NULL)
		return qp->attr.rate_limit_kbps;
	return (uint64_t)(current_rate(qp) * KBPS_PER_BYTE_PER_NS + 0.5);
}

static void refill_tokens(struct pacer *pacer, double rate, uint64_t now)
{
	double earned = (double)(now - pacer->refilled_at) * rate;
	double capacity = (double)(BURST_NS + pacer->late_ns) * rate;

	pacer->tokens = RTE_MIN(pacer->tokens + earned, capacity);
	pacer->refilled_at = now;
}

/*
 * Whether the next response leaves without tokens. Only READ responses are paced, because the
 * others are as short as ACKs. A READ response waits for at most half of the peer's ACK timeout.
 * That timeout is not known, but most programs give both ends the same.
 */
static bool response_is_exempt(struct uroce_qp *qp)
{
	const struct resource_ring *resources = &qp->resp.resources;
	uint8_t timeout = qp->attr.timeout != 0 ? qp->attr.timeout : USUAL_TIMEOUT_CODE;
	uint64_t now = qp->transport->now;

	if (qp->pacer->response_due == 0)
		qp->pacer->response_due = now + timeout_code_ns(timeout) / 2;
	return resource_at(resources, resources->next)->operation != OPERATION_READ ||
	       now >= qp->pacer->response_due;
}

/* Returns the packets that the tokens allow. With none, it sets the timer for the next token. */
static unsigned int packets_allowed(struct pacer *pacer, double rate, unsigned int budget)
{
	const struct uroce_qp *qp = pacer->qp;

	if (pacer->tokens >= 0)
		return (unsigned int)RTE_MIN((double)budget, pacer->tokens / qp->attr.mtu + 1);
	wait_until(pacer, qp->transport->now + (uint64_t)(-pacer->tokens / rate) + 1);
	return 0;
}

static unsigned int allow_responses(struct pacer *pacer, double rate, unsigned int budget)
{
	struct uroce_qp *qp = pacer->qp;

	if (response_is_exempt(qp)) {
		pacer->charges = false;
		return 1;
	}
	/* An engine sends responses first, so take turns, or requests would never get tokens. */
	if (pacer->tokens >= 0 && pacer->responded_last && qp->req.scheduled) {
		pacer->responded_last = false;
		wait_until(pacer, qp->transport->now);
		return 0;
	}
	budget = packets_allowed(pacer, rate, budget);
	if (budget == 0)
		wait_until(pacer, pacer->response_due);
	else
		pacer->responded_last = true;
	return budget;
}

/* Returns the rate for this burst. If that is 0, the pacer may have been freed. */
static double begin_burst(struct uroce_qp *qp)
{
	struct pacer *pacer = qp->pacer;
	double rate = current_rate(qp);

	pacer->charges = rate != 0;
	if (rate != 0)
		refill_tokens(pacer, rate, qp->transport->now);
	else if (pacer->timer.deadline == 0)
		pacer_stop(qp);
	return rate;
}

unsigned int pacer_allow_requests(struct uroce_qp *qp, unsigned int budget)
{
	struct pacer *pacer = qp->pacer;
	double rate = begin_burst(qp);

	return rate != 0 ? packets_allowed(pacer, rate, budget) : budget;
}

unsigned int pacer_allow_responses(struct uroce_qp *qp, unsigned int budget)
{
	struct pacer *pacer = qp->pacer;
	double rate = begin_burst(qp);

	if (rate == 0)
		return budget;
	budget = allow_responses(pacer, rate, budget);
	if (budget != 0)
		pacer->response_due = 0;
	return budget;
}

void pacer_charge(struct uroce_qp *qp, uint32_t bytes)
{
	if (!qp->pacer->charges)
		return;
	qp->pacer->tokens -= bytes;
	dcqcn_count_sent(&qp->pacer->dcqcn, bytes);
}

void pacer_cut_rate(struct uroce_qp *qp, uint32_t bottleneck_mbps)
{
	struct transport *transport = qp->transport;
	struct dcqcn_speeds speeds = {atomic_load(&transport->shared->speed), bottleneck_mbps};

	update_dcqcn(qp->pacer);
	dcqcn_cut(&qp->pacer->dcqcn, speeds, rate_limit(qp), transport->now);
}
