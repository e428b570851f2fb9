/* SPDX-License-Identifier: BSD-3-Clause */
/* DCQCN's rate cuts and recovery. doc/congestion.md explains the parameters. */
#include "transport/congestion/dcqcn.h"

#include <rte_common.h>

#include "base/host.h"

/*
 * By default, steps are fractions of the line rate, and a period is the time that the line takes
 * for PERIOD_BYTES. So a switch's queue behaves the same at any link speed.
 */
#define PERIOD_BYTES 110000
#define SHORTEST_PERIOD_NS (32 * NS_PER_US)
/*
 * The gain and the steps assume the paper's CNPs, which come 50 us apart, while ConnectX sends one
 * every 4 us. The margin is for jitter.
 */
#define CUT_INTERVAL_NS (40 * NS_PER_US)
/* The paper's g: the weight of one period in `alpha`. CC_DEFAULT_G is the nearest in 1024ths. */
#define DEFAULT_GAIN (1.0 / 48)
/* A target above FULL_STEP_SHARE of the line rate takes smaller steps than FULL_STEP. */
#define FULL_STEP (1.0 / 12)
#define FULL_STEP_SHARE 0.1
/* After HYPER_STEPS without a CNP, each step is HYPER_STEP. */
#define HYPER_STEPS 32
#define HYPER_STEP (1.0 / 80)
/* No cut goes below this fraction of the line rate. */
#define LEAST_SHARE (1.0 / 4000)
/* A sender that gets this far above a bottleneck's rate without a CNP takes it to be gone. */
#define BOTTLENECK_OVERSHOOT 2
#define UNKNOWN_SPEED_MBPS 25000
#define MBPS_PER_BYTE_PER_NS 8e3

/* A parameter in Mb/s as a rate, or `fallback` if the parameter is 0. */
static double rate_or(uint32_t mbps, double fallback)
{
	return mbps != 0 ? mbps / MBPS_PER_BYTE_PER_NS : fallback;
}

static double gain(const struct dcqcn *dcqcn)
{
	uint32_t kept = dcqcn->params.rp_dce_tcp_g;

	return kept == CC_DEFAULT_G ? DEFAULT_GAIN : 1 - (double)kept / CC_FIXED_ONE;
}

/* The rate at which pacing stops. */
static double max_rate(const struct dcqcn *dcqcn)
{
	double rate = RTE_MIN(dcqcn->own_rate, dcqcn->line_rate * BOTTLENECK_OVERSHOOT);

	return RTE_MIN(rate, rate_or(dcqcn->params.rp_max_rate, rate));
}

/* The part of its rate that a cut leaves a QP. */
static double cut_factor(const struct dcqcn *dcqcn)
{
	const struct cc_params *params = &dcqcn->params;

	return RTE_MAX(1 - dcqcn->alpha * CC_FIXED_ONE / (1U << params->rp_gd),
		       params->rp_min_dec_fac / 100.0);
}

static bool cut_lowers_target(const struct dcqcn *dcqcn)
{
	return dcqcn->params.rp_clamp_tgt_rate || dcqcn->counted_increases != 0 ||
	       (dcqcn->params.rp_clamp_tgt_rate_ati && dcqcn->timed_increases != 0);
}

static uint64_t period_ns(const struct dcqcn *dcqcn)
{
	if (dcqcn->params.rp_time_reset != 0)
		return dcqcn->params.rp_time_reset * NS_PER_US;
	return RTE_MAX((uint64_t)(PERIOD_BYTES / dcqcn->line_rate),
		       dcqcn->has_bottleneck ? BOTTLENECK_SHORTEST_PERIOD_NS : SHORTEST_PERIOD_NS);
}

/*
 * At 1 Mb/s a default period is nearly a second, and a sender would take minutes to find that the
 * bottleneck has gone. So the periods shorten once it has long sent no CNP.
 */
static uint64_t increase_period_ns(const struct dcqcn *dcqcn)
{
	if (dcqcn->has_bottleneck && dcqcn->params.rp_time_reset == 0 &&
	    dcqcn->period_start - dcqcn->last_cut >= BOTTLENECK_QUIET_NS)
		return RTE_MIN(period_ns(dcqcn), BOTTLENECK_QUIET_PERIOD_NS);
	return period_ns(dcqcn);
}

/* The CNPs that follow a cut this closely report the same congestion. */
static uint64_t cut_interval_ns(const struct dcqcn *dcqcn)
{
	if (dcqcn->params.rp_rate_reduce_monitor_period != 0)
		return dcqcn->params.rp_rate_reduce_monitor_period * NS_PER_US;
	return dcqcn->has_bottleneck ? period_ns(dcqcn) / 2 : CUT_INTERVAL_NS;
}

void dcqcn_cut(struct dcqcn *dcqcn, struct dcqcn_speeds speeds, double limit, uint64_t now)
{
	const struct cc_params *params = &dcqcn->params;
	bool is_first = dcqcn->rate == 0;
	double from;

	if (!is_first && now < dcqcn->next_cut)
		return;
	dcqcn->has_bottleneck = speeds.bottleneck != 0;
	dcqcn->own_rate = rate_or(speeds.own, UNKNOWN_SPEED_MBPS / MBPS_PER_BYTE_PER_NS);
	dcqcn->line_rate = RTE_MIN(dcqcn->own_rate, rate_or(speeds.bottleneck, dcqcn->own_rate));
	from = RTE_MIN(is_first ? max_rate(dcqcn) : dcqcn->rate, dcqcn->line_rate);
	if (limit != 0)
		from = RTE_MIN(from, limit);
	if (is_first)
		dcqcn->alpha = (double)params->rp_initial_alpha_value / CC_FIXED_ONE;
	if (is_first || cut_lowers_target(dcqcn))
		dcqcn->target = from;
	dcqcn->rate = from * cut_factor(dcqcn);
	if (is_first && params->rp_rate_to_set_on_first_cnp != 0) {
		dcqcn->rate = rate_or(params->rp_rate_to_set_on_first_cnp, 0);
		dcqcn->target = dcqcn->rate;
	}
	dcqcn->rate =
		RTE_MAX(dcqcn->rate, rate_or(params->rp_min_rate, dcqcn->line_rate * LEAST_SHARE));
	dcqcn->target = RTE_MAX(dcqcn->target, dcqcn->rate);
	dcqcn->alpha += gain(dcqcn) * (1 - dcqcn->alpha);

	dcqcn->next_cut = now + cut_interval_ns(dcqcn);
	dcqcn->last_cut = now;
	dcqcn->period_start = now;
	dcqcn->alpha_period_start = now;
	dcqcn->alpha_periods = 0;
	dcqcn->timed_increases = 0;
	dcqcn->counted_increases = 0;
	dcqcn->bytes = 0;
}

/*
 * The next increase of the target. The paper's step is constant. But marks are few and random, so
 * senders would keep unequal rates for long. By default a faster sender takes a smaller step. Steps
 * also shrink while CNPs keep coming, or the steps of many senders together would outweigh their
 * cuts.
 */
static double next_step(const struct dcqcn *dcqcn)
{
	const struct cc_params *params = &dcqcn->params;
	unsigned int increases = dcqcn->timed_increases + dcqcn->counted_increases;
	double scale = RTE_MIN(FULL_STEP_SHARE * dcqcn->line_rate / dcqcn->target, 1.0);

	if (increases <= params->rp_threshold)
		return 0;
	if (increases > params->rp_threshold + HYPER_STEPS)
		return rate_or(params->rp_hai_rate, dcqcn->line_rate * HYPER_STEP);
	return rate_or(params->rp_ai_rate,
		       dcqcn->line_rate * (FULL_STEP * scale * scale * (1 - dcqcn->alpha)));
}

static void increase(struct dcqcn *dcqcn)
{
	dcqcn->target += next_step(dcqcn);
	dcqcn->rate = (dcqcn->rate + dcqcn->target) / 2;
	if (dcqcn->rate >= max_rate(dcqcn))
		dcqcn->rate = 0;
}

/* Lowers `alpha` for each of its periods that has ended by `time`. */
static void decay_alpha(struct dcqcn *dcqcn, uint64_t time)
{
	uint64_t length_ns = dcqcn->params.rp_dce_tcp_rtt * NS_PER_US ?: increase_period_ns(dcqcn);
	double factor = 1 - gain(dcqcn);
	uint64_t periods;

	if (time < dcqcn->alpha_period_start + length_ns)
		return;
	periods = (time - dcqcn->alpha_period_start) / length_ns;
	dcqcn->alpha_period_start += periods * length_ns;
	/* `alpha` does not decay for the period that began with the cut. */
	if (dcqcn->alpha_periods++ == 0)
		periods--;
	/* There may be millions of periods, so this multiplies by squares. */
	for (; periods != 0; periods /= 2) {
		if (periods % 2 != 0)
			dcqcn->alpha *= factor;
		factor *= factor;
	}
}

void dcqcn_recover(struct dcqcn *dcqcn, uint64_t now)
{
	if (!dcqcn->params.enable)
		dcqcn->rate = 0;
	if (dcqcn->rate == 0)
		return;
	while (dcqcn->rate != 0) {
		uint64_t length_ns = increase_period_ns(dcqcn);

		if (now - dcqcn->period_start < length_ns)
			break;
		dcqcn->period_start += length_ns;
		decay_alpha(dcqcn, dcqcn->period_start);
		dcqcn->timed_increases++;
		increase(dcqcn);
	}
	decay_alpha(dcqcn, now);
}

void dcqcn_count_sent(struct dcqcn *dcqcn, uint32_t bytes)
{
	uint32_t per_increase = dcqcn->params.rp_byte_reset;

	if (per_increase == 0)
		return;
	for (dcqcn->bytes += bytes; dcqcn->rate != 0 && dcqcn->bytes >= per_increase;
	     dcqcn->bytes -= per_increase) {
		dcqcn->counted_increases++;
		increase(dcqcn);
	}
}
