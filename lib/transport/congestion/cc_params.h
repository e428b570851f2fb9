/* SPDX-License-Identifier: BSD-3-Clause */
/* DCQCN's parameters, with the names of mlx5's cc_params. doc/congestion.md explains each. */
#pragma once

#include "stats/setting.h"
#include "uroce_times.h"

/* Alpha and its gain are given in this many parts of 1. */
#define CC_FIXED_ONE 1024
#define CC_DEFAULT_G 1003
#define CC_MAX_MBPS 1000000
#define CC_MAX_US 10000000

/*
 * ROW(name, min, max, default, help). The order is part of the statistics file's format, so a new
 * row goes last.
 */
#define CC_PARAMS(ROW)                                                                             \
	ROW(enable, 0, 1, 1, "Send CNPs, and slow down for them")                                  \
	ROW(rp_clamp_tgt_rate, 0, 1, 1, "Every cut lowers the target")                             \
	ROW(rp_clamp_tgt_rate_ati, 0, 1, 1, "So does one after a timed increase")                  \
	ROW(rp_time_reset, 0, CC_MAX_US, 0, "Microseconds between increases")                      \
	ROW(rp_byte_reset, 0, INT32_MAX, 0, "Bytes between further increases")                     \
	ROW(rp_threshold, 0, 31, 0, "Increases before the target rises")                           \
	ROW(rp_ai_rate, 0, CC_MAX_MBPS, 0, "The target's step, in Mb/s")                           \
	ROW(rp_max_rate, 0, CC_MAX_MBPS, 0, "Mb/s at which pacing stops")                          \
	ROW(rp_hai_rate, 0, CC_MAX_MBPS, 0, "The step long after a CNP, in Mb/s")                  \
	ROW(rp_min_dec_fac, 0, 100, 50, "Percent that a cut leaves at least")                      \
	ROW(rp_min_rate, 0, CC_MAX_MBPS, 0, "The lowest rate, in Mb/s")                            \
	ROW(rp_rate_to_set_on_first_cnp, 0, CC_MAX_MBPS, 0, "Mb/s after the first CNP")            \
	ROW(rp_dce_tcp_g, 0, CC_FIXED_ONE - 1, CC_DEFAULT_G,                                       \
	    "1024ths of alpha that a period keeps")                                                \
	ROW(rp_dce_tcp_rtt, 0, CC_MAX_US, 0, "Microseconds in alpha's period")                     \
	ROW(rp_rate_reduce_monitor_period, 0, CC_MAX_US, 0, "Microseconds between cuts")           \
	ROW(rp_initial_alpha_value, 0, CC_FIXED_ONE, CC_FIXED_ONE, "The first alpha, in 1024ths")  \
	ROW(rp_gd, 1, 15, 11, "A cut is alpha * 1024 / 2^N")                                       \
	ROW(np_min_time_between_cnps, 0, 4095, CNP_INTERVAL_NS / NS_PER_US,                        \
	    "Microseconds between a QP's CNPs")                                                    \
	ROW(np_cnp_dscp, 0, 63, 48, "The DSCP of CNPs")

#define CC_FIELD(name, ...) uint32_t name;

/* The value of SETTING_CC. */
struct cc_params {
	CC_PARAMS(CC_FIELD)
};

extern const struct cc_params cc_default_params;

/* Reads the parameters, each within its range, and returns their version. */
uint32_t cc_params_load(const struct stats_store *store, struct cc_params *params);
/* Fails as stats_setting_write does. */
int cc_params_store(const struct stats_store *store, uint32_t seen, const struct cc_params *params);
