/* SPDX-License-Identifier: BSD-3-Clause */
/* A sender's rate under DCQCN (Zhu et al., SIGCOMM 2015). Rates are in bytes a nanosecond. */
#pragma once

#include "transport/congestion/cc_params.h"

struct dcqcn {
	struct cc_params params; /* the caller may change these at any time */
	double rate;		 /* 0: not cut */
	double target;		 /* the rate before the last cut, and its increases since */
	double alpha;		 /* how congested the path has lately been, from 0 to 1 */
	double own_rate;	 /* of our link */
	double line_rate;	 /* the same, or that of the peer's bottleneck if it is lower */
	bool has_bottleneck;	 /* the latest cut was for a uroce device's own */
	uint64_t last_cut;	 /* its time */
	uint64_t next_cut;	 /* a CNP before this time changes nothing */
	uint64_t period_start;	 /* of the increases */
	uint64_t alpha_period_start;
	/* Since the last cut. */
	unsigned int alpha_periods;
	unsigned int timed_increases;
	unsigned int counted_increases; /* by `rp_byte_reset` */
	uint64_t bytes;			/* since the last of those */
};

/* What a sender knows of its path, in Mb/s. Each is 0 if it is unknown. */
struct dcqcn_speeds {
	uint32_t own;
	uint32_t bottleneck;
};

/* Reacts to a CNP. `limit` is the rate that the QP's program allows, or 0 for any. */
void dcqcn_cut(struct dcqcn *dcqcn, struct dcqcn_speeds speeds, double limit, uint64_t now);
/* Raises the rate once for each period that has passed without a CNP. */
void dcqcn_recover(struct dcqcn *dcqcn, uint64_t now);
/* Raises the rate once for each `rp_byte_reset` that has been sent without a CNP. */
void dcqcn_count_sent(struct dcqcn *dcqcn, uint32_t bytes);
