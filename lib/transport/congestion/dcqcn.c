/* SPDX-License-Identifier: BSD-3-Clause */
/* DCQCN's rate cuts and recovery. doc/congestion.md explains the parameters. */
#include "transport/congestion/dcqcn.h"

#include <rte_common.h>

#include "base/host.h"

/*
 * Steps are fractions of the line rate, and a period is the time that the line takes for
 * PERIOD_BYTES. So a switch's queue behaves the same at any link speed.
 */
#define PERIOD_BYTES 110000
#define SHORTEST_PERIOD_NS (32 * NS_PER_US)
/*
 * The gain and the steps assume the paper's CNPs, which come 50 us apart. ConnectX sends one every
 * 4 us, so those that follow a cut this closely report the same congestion. The margin is for
 * jitter.
 */
#define CUT_INTERVAL_NS (40 * NS_PER_US)
/* The paper's g: the weight of one period in `alpha`. */
#define GAIN (1.0 / 48)
/* A target above FULL_STEP_SHARE of the line rate takes smaller steps than FULL_STEP. */
#define FULL_STEP (1.0 / 12)
#define FULL_STEP_SHARE 0.1
/* After HYPER_PERIODS without a CNP, each step is HYPER_STEP. */
#define HYPER_PERIODS 32
#define HYPER_STEP (1.0 / 80)
/* No cut goes below this fraction of the line rate. */
#define LEAST_SHARE (1.0 / 4000)
#define UNKNOWN_SPEED_MBPS 25000
#define MBPS_PER_BYTE_PER_NS 8e3

void dcqcn_start(struct dcqcn *dcqcn, uint32_t speed_mbps, uint64_t now)
{
	if (speed_mbps == 0)
		speed_mbps = UNKNOWN_SPEED_MBPS;
	dcqcn->line_rate = speed_mbps / MBPS_PER_BYTE_PER_NS;
	dcqcn->period_ns = RTE_MAX((uint64_t)(PERIOD_BYTES / dcqcn->line_rate), SHORTEST_PERIOD_NS);
	dcqcn->rate = dcqcn->line_rate;
	dcqcn->alpha = 1;
	dcqcn->next_cut = now;
	dcqcn->period_start = now;
}

void dcqcn_cut(struct dcqcn *dcqcn, double from, uint64_t now)
{
	if (now < dcqcn->next_cut)
		return;
	dcqcn->next_cut = now + CUT_INTERVAL_NS;
	dcqcn->target = from;
	dcqcn->rate = RTE_MAX(from * (1 - dcqcn->alpha / 2), dcqcn->line_rate * LEAST_SHARE);
	dcqcn->alpha += GAIN * (1 - dcqcn->alpha);
	dcqcn->periods = 0;
	dcqcn->period_start = now;
}

/*
 * The next increase of the target, as a fraction of the line rate. The paper's step is constant.
 * But marks are few and random, so senders would keep unequal rates for long. Here a faster sender
 * takes a smaller step. Steps also shrink while CNPs keep coming, or the steps of many senders
 * together would outweigh their cuts.
 */
static double step_share(const struct dcqcn *dcqcn)
{
	double scale = RTE_MIN(FULL_STEP_SHARE * dcqcn->line_rate / dcqcn->target, 1.0);

	if (dcqcn->periods > HYPER_PERIODS)
		return HYPER_STEP;
	return FULL_STEP * scale * scale * (1 - dcqcn->alpha);
}

void dcqcn_recover(struct dcqcn *dcqcn, uint64_t now)
{
	while (dcqcn->rate != 0 && now - dcqcn->period_start >= dcqcn->period_ns) {
		dcqcn->period_start += dcqcn->period_ns;
		/* `alpha` does not decay for the period that began with the cut. */
		if (dcqcn->periods != 0)
			dcqcn->alpha *= 1 - GAIN;
		dcqcn->periods++;
		dcqcn->target += dcqcn->line_rate * step_share(dcqcn);
		dcqcn->rate = (dcqcn->rate + dcqcn->target) / 2;
		if (dcqcn->rate >= dcqcn->line_rate)
			dcqcn->rate = 0;
	}
}
