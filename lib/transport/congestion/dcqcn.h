/* SPDX-License-Identifier: BSD-3-Clause */
/* A sender's rate under DCQCN (Zhu et al., SIGCOMM 2015). Rates are in bytes a nanosecond. */
#pragma once

#include <stdint.h>

struct dcqcn {
	double rate;   /* 0: not cut */
	double target; /* the rate before the last cut, and its increases since */
	double alpha;  /* how congested the path has lately been, from 0 to 1 */
	double line_rate;
	uint64_t period_ns;
	uint64_t period_start;
	uint64_t next_cut;    /* a CNP before this time changes nothing */
	unsigned int periods; /* since the last cut */
};

/* Prepares for a first cut. `speed_mbps` is the link's speed, or 0 if that is unknown. */
void dcqcn_start(struct dcqcn *dcqcn, uint32_t speed_mbps, uint64_t now);
/* Reacts to a CNP. `from` is the rate that the QP was allowed until now. */
void dcqcn_cut(struct dcqcn *dcqcn, double from, uint64_t now);
/* Raises the rate once for each period that has passed without a CNP. */
void dcqcn_recover(struct dcqcn *dcqcn, uint64_t now);
