/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/congestion/dcqcn.h"

#include <rte_common.h>

#include "base/host.h"

/*
 * Steps are shares of the line rate, and a period is the time that the line takes for
 * PERIOD_BYTES, so that a switch's queue moves alike on any link.
 */
#define PERIOD_BYTES 110000
#define SHORTEST_PERIOD_NS (32 * NS_PER_US)
#define GAIN (1.0 / 48)
#define FULL_STEP (1.0 / 12)
#define FULL_STEP_SHARE 0.1
#define HYPER_PERIODS 32
#define HYPER_STEP (1.0 / 80)
#define LEAST_SHARE (1.0 / 4000)
#define UNKNOWN_SPEED_MBPS 25000

void dcqcn_start(struct dcqcn *dcqcn, uint32_t speed_mbps, uint64_t now)
{
	dcqcn->line_rate = (speed_mbps ?: UNKNOWN_SPEED_MBPS) / 8e3;
	dcqcn->period_ns = RTE_MAX((uint64_t)(PERIOD_BYTES / dcqcn->line_rate), SHORTEST_PERIOD_NS);
	dcqcn->rate = dcqcn->line_rate;
	dcqcn->alpha = 1;
	dcqcn->period_began = now;
}

void dcqcn_cut(struct dcqcn *dcqcn, double from, uint64_t now)
{
	dcqcn->target = from;
	dcqcn->rate = RTE_MAX(from * (1 - dcqcn->alpha / 2), dcqcn->line_rate * LEAST_SHARE);
	dcqcn->alpha += GAIN * (1 - dcqcn->alpha);
	dcqcn->periods = 0;
	dcqcn->period_began = now;
}

/*
 * The paper's step is constant. But marks are few and random, so with that one, luck keeps senders
 * apart for long: here the faster one takes the smaller step. And steps fade while notifications
 * keep coming, or a crowd's would outweigh its cuts.
 */
static double step_share(const struct dcqcn *dcqcn)
{
	double modesty = RTE_MIN(FULL_STEP_SHARE * dcqcn->line_rate / dcqcn->target, 1.0);

	if (dcqcn->periods > HYPER_PERIODS)
		return HYPER_STEP;
	return FULL_STEP * modesty * modesty * (1 - dcqcn->alpha);
}

void dcqcn_recover(struct dcqcn *dcqcn, uint64_t now)
{
	while (dcqcn->rate != 0 && now - dcqcn->period_began >= dcqcn->period_ns) {
		dcqcn->period_began += dcqcn->period_ns;
		/* The first period is the cut's own. */
		if (dcqcn->periods++ != 0)
			dcqcn->alpha *= 1 - GAIN;
		dcqcn->target += dcqcn->line_rate * step_share(dcqcn);
		dcqcn->rate = (dcqcn->rate + dcqcn->target) / 2;
		if (dcqcn->rate >= dcqcn->line_rate)
			dcqcn->rate = 0;
	}
}
