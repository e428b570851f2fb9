/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * DCQCN (Zhu et al., SIGCOMM 2015) and pacing. A QP has a pacer only while it has a rate: one
 * that its program set, or one that notifications have cut. The others pay one test a turn.
 */
#include <errno.h>

#include "transport/qp.h"

#define CNP_INTERVAL_NS (50 * NS_PER_US)
#define CNP_TRAFFIC_CLASS (48 << 2)
#define CNP_PAYLOAD 16
#define BTH_BECN 0x40

/* Rates are in bytes a nanosecond. Steps are shares of the line rate, which suits any link. */
#define PERIOD_NS (55 * NS_PER_US)
#define GAIN (1.0 / 256)
#define FAST_RECOVERY_PERIODS 5
#define HYPER_INCREASE_PERIODS 50
#define ADDITIVE_STEP (1.0 / 4000)
#define HYPER_STEP (1.0 / 400)
#define LEAST_SHARE (1.0 / 4000)
#define UNKNOWN_SPEED_MBPS 25000
/* What a QP may send at once, and save up while it waits for the timer's tick. */
#define BURST_NS (20 * NS_PER_US)

struct pacer {
	struct uroce_qp *qp;
	struct timer timer;
	uint64_t next_ns; /* when what it has sent would have left at its rate */
	uint64_t waiting_since;
	/* DCQCN's state. */
	double rate; /* 0: not cut */
	double target;
	double alpha;
	double line_rate;
	uint64_t period_began;
	unsigned int periods; /* since the last cut */
};

static void resume(struct timer *timer)
{
	struct pacer *pacer = container_of(timer, struct pacer, timer);
	struct uroce_qp *qp = pacer->qp;

	qp_count(qp, CNT_STALLED_PACING_NS, qp->transport->now - pacer->waiting_since);
	if (qp_sends(qp))
		requester_schedule(qp);
	if (qp->resp.fetch_next != qp->resp.fetch_head)
		reply_schedule(qp);
}

int pacer_start(struct uroce_qp *qp)
{
	if (qp->pacer != NULL)
		return 0;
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

/* Catches up on the periods that have passed without a notification. */
static void recover(struct pacer *pacer, uint64_t now)
{
	for (; pacer->rate != 0 && now - pacer->period_began >= PERIOD_NS;
	     pacer->period_began += PERIOD_NS) {
		pacer->alpha *= 1 - GAIN;
		if (++pacer->periods > FAST_RECOVERY_PERIODS)
			pacer->target += pacer->line_rate * (pacer->periods > HYPER_INCREASE_PERIODS
								     ? HYPER_STEP
								     : ADDITIVE_STEP);
		pacer->rate = (pacer->rate + pacer->target) / 2;
		if (pacer->rate >= pacer->line_rate)
			pacer->rate = 0;
	}
}

/* 0: none. */
static double rate_of(const struct uroce_qp *qp)
{
	double limit = qp->attr.rate_limit_kbps / 8e6;
	double cut;

	recover(qp->pacer, qp->transport->now);
	cut = qp->pacer->rate;
	return limit != 0 && (cut == 0 || limit < cut) ? limit : cut;
}

uint64_t pacer_kbps(const struct uroce_qp *qp)
{
	return qp->pacer != NULL ? (uint64_t)(rate_of(qp) * 8e6 + 0.5) : qp->attr.rate_limit_kbps;
}

unsigned int pacer_allow(struct uroce_qp *qp, const struct header *header, unsigned int budget)
{
	struct transport *transport = qp->transport;
	struct pacer *pacer = qp->pacer;
	uint32_t usual_length = header->shape >> 16 ?: qp->attr.mtu;
	double rate = rate_of(qp);

	if (rate == 0) {
		if (pacer->timer.deadline == 0)
			pacer_stop(qp);
		return budget;
	}
	if (pacer->next_ns > transport->now) {
		if (pacer->timer.deadline == 0)
			pacer->waiting_since = transport->now;
		timer_set(&transport->wheel, &pacer->timer, pacer->next_ns);
		return 0;
	}
	if (transport->now - pacer->next_ns > BURST_NS)
		pacer->next_ns = transport->now - BURST_NS;
	return (unsigned int)RTE_MIN(
		(double)budget,
		(double)(transport->now - pacer->next_ns) * rate / usual_length + 1);
}

void pacer_charge(struct uroce_qp *qp, uint32_t bytes)
{
	double rate = rate_of(qp);

	if (rate != 0)
		qp->pacer->next_ns += (uint64_t)(bytes / rate + 0.5);
}

void congestion_take_cnp(struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;
	struct pacer *pacer;

	if (transport->counts_optional)
		qp_count_optional(qp, CNT_CC_RX_CNP_PKTS, 1);
	/* A UD QP has many peers, and one rate would punish them all. */
	if (qp->type == UROCE_QP_UD || pacer_start(qp) != 0) {
		qp_count(qp, CNT_RP_CNP_IGNORED, 1);
		return;
	}
	qp_count(qp, CNT_RP_CNP_HANDLED, 1);
	pacer = qp->pacer;
	recover(pacer, transport->now);
	if (pacer->rate == 0) {
		pacer->line_rate =
			(atomic_load(&transport->shared->speed) ?: UNKNOWN_SPEED_MBPS) / 8e3;
		pacer->rate = pacer->line_rate;
		pacer->alpha = 1;
	}
	pacer->target = pacer->rate;
	pacer->rate = RTE_MAX(pacer->rate * (1 - pacer->alpha / 2), pacer->line_rate * LEAST_SHARE);
	pacer->alpha += GAIN * (1 - pacer->alpha);
	pacer->periods = 0;
	pacer->period_began = transport->now;
}

void congestion_take_mark(struct uroce_qp *qp, const struct packet *packet)
{
	struct transport *transport = qp->transport;
	struct header header;
	struct outgoing out;

	qp_count(qp, CNT_NP_ECN_MARKED, 1);
	if (transport->counts_optional)
		qp_count_optional(qp, CNT_CC_RX_CE_PKTS, 1);
	/* Sending fewer ACKs would relieve nothing. */
	if (qp->type == UROCE_QP_UD || packet->bth->opcode == OP_ACK ||
	    transport->now < qp->resp.next_cnp_ns)
		return;
	qp_build_header(qp, &qp->attr, CNP_TRAFFIC_CLASS, &header);
	header_set_mac(&header, neighbour_mac(qp->neighbour));
	if (!header_open(&header, &transport->port, OP_CNP, 0, 0, CNP_PAYLOAD, &out))
		return;
	out.ip[header.bth_offset + offsetof(struct bth, dest_qp)] = BTH_BECN;
	memset(out.payload, 0, CNP_PAYLOAD);
	header_seal(&header, &out);
	qp->resp.next_cnp_ns = transport->now + CNP_INTERVAL_NS;
	qp_count(qp, CNT_SENT_PKTS, 1);
	qp_count(qp, CNT_SENT_BYTES, out.length);
	port_count(&transport->port, CNT_UNICAST_SENT, 1);
	qp_count(qp, CNT_NP_CNP_SENT, 1);
	if (transport->counts_optional)
		qp_count_optional(qp, CNT_CC_TX_CNP_PKTS, 1);
}
